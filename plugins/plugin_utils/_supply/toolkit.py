"""The toolkit's packages as files. The pinned key signs the repository's index, which has their checksums."""

from __future__ import annotations

import gzip
import hashlib
import re
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from ...module_utils import _openpgp
from ...module_utils._system import tail, text_of
from .._data import pins
from .._errors import CollectionError
from .._model.supply import DEBIAN_ARCHITECTURES, PackageFile
from .._settings.schema import Settings
from . import download
from .cache import Cache
from .keys import check_key

# A file's path in the repository, the algorithm of its checksum, and that checksum.
_Listed = tuple[str, str, str]
_Get = Callable[[str], bytes]
_ALGORITHMS = ("sha512", "sha256")
_MIRROR = "Do not go on with this mirror. If it is being updated, run again later."


def _base(settings: Settings) -> str:
    return settings.mirror("toolkit_files")


def _verified(settings: Settings, get: _Get, url: str, detached: bool) -> bytes:
    key_url = f"{_base(settings)}/{pins.KEY_FILES['toolkit']}"
    key = text_of(get(key_url))
    check_key(settings, "toolkit", key_url, key)
    with tempfile.TemporaryDirectory(prefix="gpuready-") as folder:
        Path(folder, "keys.gpg").write_bytes(_openpgp.dearmor(key))
        Path(folder, "signed").write_bytes(get(f"{url}.asc" if detached else url))
        if detached:
            Path(folder, "text").write_bytes(get(url))
        argv = ["gpgv", "--homedir", ".", "--keyring", "./keys.gpg"]
        argv += ["signed", "text"] if detached else ["--output", "text", "signed"]
        result = subprocess.run(argv, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
        if result.returncode:
            raise CollectionError(f"{url} is not signed with the toolkit's key:\n{tail(result.stderr, 3)}", _MIRROR)
        return Path(folder, "text").read_bytes()


def _index(get: _Get, base: str, listed: _Listed) -> bytes:
    path, algorithm, expected = listed
    data = get(f"{base}/{path}")
    if algorithm not in _ALGORITHMS or hashlib.new(algorithm, data).hexdigest() != expected:
        raise CollectionError(f"{base}/{path} does not have the checksum that was signed.", _MIRROR)
    return gzip.decompress(data) if path.endswith(".gz") else data


def _locations(document: bytes, pattern: str) -> list[_Listed]:
    pairs = ((e.find("{*}location"), e.find("{*}checksum")) for e in ElementTree.fromstring(document).iterfind(pattern))
    return [
        (place.get("href", ""), checksum.get("type", ""), checksum.text or "")
        for place, checksum in pairs
        if place is not None and checksum is not None
    ]


def _rpms(settings: Settings, get: _Get, base: str) -> list[_Listed]:
    indexes = _locations(
        _verified(settings, get, f"{base}/repodata/repomd.xml", detached=True), "{*}data[@type='primary']"
    )
    return [package for index in indexes for package in _locations(_index(get, base, index), "{*}package")]


def _debs(settings: Settings, get: _Get, base: str) -> list[_Listed]:
    release = text_of(_verified(settings, get, f"{base}/InRelease", detached=False))
    checksum = max(re.findall(r"(?m)^ ([0-9a-f]{64,128}) +\d+ Packages$", release), key=len, default="")
    text = text_of(_index(get, base, ("Packages", f"sha{len(checksum) * 4}", checksum)))
    records = [{k.lower(): v for k, v in re.findall(r"(?m)^(\w+): (\S+)", record)} for record in text.split("\n\n")]
    return [
        (r["filename"].removeprefix("./"), a, r[a]) for r in records for a in _ALGORITHMS if a in r and "filename" in r
    ]


def fetch(settings: Settings, cache: Cache, package_file: PackageFile, path: Path) -> None:
    is_deb, get = package_file.kind == "deb", partial(cache.for_this_run, download.small)
    architecture = DEBIAN_ARCHITECTURES[package_file.machine] if is_deb else package_file.machine
    base = f"{_base(settings)}/stable/{package_file.kind}/{architecture}"
    for place, algorithm, checksum in _debs(settings, get, base) if is_deb else _rpms(settings, get, base):
        if place.rpartition("/")[2] == package_file.filename and algorithm in _ALGORITHMS:
            return download.save_checked(f"{base}/{place}", path, checksum, algorithm)
    raise CollectionError(
        f"{base} has no {package_file.filename}.", "Set gpu_toolkit_version to a version that it has."
    )
