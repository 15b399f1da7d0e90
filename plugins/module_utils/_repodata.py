"""Finding packages in an RPM repository's metadata, without adding the repository to the node."""

from __future__ import annotations

import bz2
import gzip
import lzma
import re
import shutil
import subprocess
import tempfile
import zlib
from contextlib import contextmanager
from typing import IO, Any, Iterator

from . import _http
from ._errors import NodeError
from ._system import text_of, which

_PRIMARY = re.compile(r"""<data\s+type=["']primary["'].*?<location[^>]*?href=["']([^"']+)""", re.DOTALL)
_CHUNK = 1 << 20
_OPENERS: dict[str, Any] = {"gz": gzip.open, "xz": lzma.open, "bz2": bz2.open}


def scan(stream: IO[bytes], names: str) -> list[dict[str, str]]:
    """The packages whose names match a regular expression. Fedora's index is some 150 MB: too slow to parse as XML."""
    head = re.compile(rf"<name>({names})</name>\s*<arch>(\w+)</arch>\s*<version ([^>]*)>".encode())
    found = []
    rest = b""
    while chunk := stream.read(_CHUNK):
        whole, _, rest = (rest + chunk).rpartition(b"</package>")
        for match in head.finditer(whole):
            name, *_, arch, attributes = (text_of(group or b"") for group in match.groups())
            fields = dict(re.findall(r'(\w+)="([^"]*)"', attributes))
            found.append(
                {
                    "name": name,
                    "epoch": fields["epoch"],
                    "version": fields["ver"],
                    "release": fields["rel"],
                    "arch": arch,
                }
            )
    return found


@contextmanager
def _decompressed(file: IO[bytes], suffix: str) -> Iterator[IO[bytes]]:
    if suffix in _OPENERS:
        with _OPENERS[suffix](file) as stream:
            yield stream
    elif suffix == "zst":
        program = which("zstd")
        if not program:
            raise NodeError("its metadata is compressed with zstd, and the node has no zstd program")
        with subprocess.Popen([program, "-dcq"], stdin=file, stdout=subprocess.PIPE) as process:
            if process.stdout:
                yield process.stdout
        if process.returncode:
            raise NodeError("zstd could not decompress its metadata")
    else:
        yield file


def packages(baseurl: str, names: str, proxy: str | None) -> list[dict[str, str]]:
    base = baseurl.rstrip("/")
    primary = _PRIMARY.search(_http.text(f"{base}/repodata/repomd.xml", proxy))
    if not primary:
        raise NodeError(f"{base}/repodata/repomd.xml is not a repository's index")
    with tempfile.TemporaryFile(dir="/var/tmp") as file:
        with _http.fetch(f"{base}/{primary.group(1)}", proxy) as response:
            shutil.copyfileobj(response, file)
        file.flush()
        file.seek(0)
        try:
            with _decompressed(file, primary.group(1).rpartition(".")[2]) as stream:
                return scan(stream, names)
        except (OSError, EOFError, KeyError, lzma.LZMAError, zlib.error) as error:
            raise NodeError(f"{base}/{primary.group(1)} is damaged: {error}") from error
