"""Fabric Manager, packaged from NVIDIA's archive. That serves every OS, and has every data-centre version."""

from __future__ import annotations

import json
import lzma
import re
import tarfile
import tempfile
from pathlib import Path

from ...module_utils._paths import FABRIC_UNIT
from ...module_utils._rpm_writer import File
from .._errors import CollectionError
from .._model.supply import PackageFile
from .._settings.schema import Settings
from . import download, packaging
from .user_space import UNIT_DIR

_PLATFORMS = {"x86_64": "linux-x86_64", "aarch64": "linux-sbsa"}
_SHARE = "/usr/share/nvidia/nvswitch"
_PLACES = {"bin": "/usr/bin", "etc": _SHARE, "share/nvidia/nvswitch": _SHARE, "systemd": UNIT_DIR}
_ESSENTIAL = ("/usr/bin/nv-fabricmanager", f"{UNIT_DIR}/{FABRIC_UNIT}")
_FIX = "It exists only for data-centre releases: set gpu_driver_version to one. Or check $https_proxy and gpu_mirrors."


def _fetch(settings: Settings, package_file: PackageFile, path: Path) -> str:
    base = settings.mirror("driver_redist")
    index = f"{base}/redistrib_{package_file.version}.json"
    try:
        entry = json.loads(download.small(index))["fabricmanager"][_PLATFORMS[package_file.machine]]
        url, checksum = f"{base}/{entry['relative_path']}", entry["sha256"]
    except CollectionError as error:
        raise CollectionError(
            f"Its NVSwitches need Fabric Manager {package_file.version}. {error.cause}", _FIX
        ) from None
    except (ValueError, KeyError, TypeError):
        raise CollectionError(f"{index} names no Fabric Manager for {package_file.machine}.", _FIX) from None
    download.save_checked(url, path, settings.checksums.get(url.rpartition("/")[2], checksum))
    return url


def _files(path: Path) -> list[File]:
    files = {}
    with tarfile.open(path) as archive:
        for member in archive:
            found = re.fullmatch(r"(?:\./)?[^/]+/(.+)/(\w[^/]*)", member.name)
            if member.isfile() and found and found[1] in _PLACES and (content := archive.extractfile(member)):
                place = f"{_PLACES[found[1]]}/{found[2]}"
                files[place] = File(place, 0o755 if found[1] == "bin" else 0o644, content.read())
    if missing := [place for place in _ESSENTIAL if place not in files]:
        raise tarfile.ReadError(f"it has nothing for {', '.join(missing)}")
    return list(files.values())


def make(settings: Settings, package_file: PackageFile, path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".work-") as folder:
        url = _fetch(settings, package_file, Path(folder, "archive"))
        try:
            files = _files(Path(folder, "archive"))
        except (tarfile.TarError, lzma.LZMAError, EOFError) as error:
            raise CollectionError(f"{url} cannot be used: {error}.", "Install Fabric Manager yourself.") from error
    packaging.write(package_file, f"NVIDIA Fabric Manager {package_file.version}", files, path)
