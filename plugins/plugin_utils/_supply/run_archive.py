"""NVIDIA's .run archive: a shell script, and after it a compressed tar. It is unpacked and never run."""

from __future__ import annotations

import lzma
import re
import shutil
import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from .._errors import CollectionError, missing_package

_HEADER_BYTES = 1 << 16
_MANIFEST_HEADER_LINES = 8
_ZSTD = bytes.fromhex("28b52ffd")
_UNUSED = ("32", "html")
_AGAIN = "Download it again from NVIDIA."


@dataclass(frozen=True)
class Entry:
    """A line of the manifest. Symbolic links exist only there."""

    name: str
    kind: str
    # What stands between the kind and the module: perhaps NATIVE or COMPAT32, a folder, and a link's target.
    words: tuple[str, ...]


@dataclass(frozen=True)
class Unpacked:
    folder: Path
    version: str
    entries: list[Entry]


def _zstandard() -> Any:
    try:
        import zstandard
    except ImportError:
        raise missing_package("zstandard") from None
    return zstandard


def _payload(file: IO[bytes]) -> IO[bytes]:
    skip = re.search(rb"(?m)^skip=(\d+)$", file.read(_HEADER_BYTES))
    if not skip:
        raise ValueError("its script does not say where the files begin")
    file.seek(0)
    for _line in range(int(skip[1]) - 1):
        if not file.readline():
            raise ValueError("it ends before its files begin")
    start = file.tell()
    is_zstd = file.read(len(_ZSTD)) == _ZSTD
    file.seek(start)
    if not is_zstd:
        return file
    stream: IO[bytes] = (
        _zstandard().ZstdDecompressor(max_window_size=1 << 31).stream_reader(file, read_across_frames=True)
    )
    return stream


def _extract(file: IO[bytes], folder: Path) -> None:
    """Plain files alone, so that nothing can lead out of the folder."""
    with tarfile.open(fileobj=_payload(file), mode="r|*") as archive:
        for member in archive:
            name = PurePosixPath(member.name)
            if name.is_absolute() or ".." in name.parts:
                raise ValueError(f"it holds the path {member.name!r}")
            if member.isfile() and name.parts[0] not in _UNUSED and (source := archive.extractfile(member)):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with (folder / name).open("wb") as target:
                    shutil.copyfileobj(source, target)
                (folder / name).chmod(0o755 if member.mode & 0o100 else 0o644)


def parse_manifest(text: str) -> tuple[str, list[Entry]]:
    lines = text.splitlines()
    if len(lines) <= _MANIFEST_HEADER_LINES:
        raise ValueError("its .manifest lists no files")
    rows = [
        [word for word in line.split() if not word.startswith("MODULE:")] for line in lines[_MANIFEST_HEADER_LINES:]
    ]
    return lines[1].strip(), [Entry(row[0].removeprefix("./"), row[2], tuple(row[3:])) for row in rows if len(row) > 2]


def unpack(path: Path, folder: Path, version: str) -> Unpacked:
    try:
        with path.open("rb") as file:
            _extract(file, folder)
        if not (folder / ".manifest").is_file():
            raise ValueError("it has no .manifest")
        found, entries = parse_manifest((folder / ".manifest").read_text(errors="replace"))
    except (ValueError, EOFError, tarfile.TarError, lzma.LZMAError, zlib.error, _zstandard().ZstdError) as error:
        raise CollectionError(f"{path} is not a whole NVIDIA driver archive: {error}.", _AGAIN) from error
    if found != version:
        raise CollectionError(
            f"{path} holds driver {found}, and not {version}.", "Give it the name that NVIDIA gave it."
        )
    return Unpacked(folder, version, entries)
