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
from .._errors import Refusal
from .._model.supply import Parcel
from .._settings.schema import Settings
from . import download, packaging
from .user_space import UNIT_DIR

_PLATFORMS = {"x86_64": "linux-x86_64", "aarch64": "linux-sbsa"}
_SHARE = "/usr/share/nvidia/nvswitch"
_PLACES = {"bin": "/usr/bin", "etc": _SHARE, "share/nvidia/nvswitch": _SHARE, "systemd": UNIT_DIR}
_ESSENTIAL = ("/usr/bin/nv-fabricmanager", f"{UNIT_DIR}/{FABRIC_UNIT}")
_FIX = "It exists only for data-centre releases: set gpu_driver_version to one. Or check $https_proxy and gpu_mirrors."


def _fetch(settings: Settings, parcel: Parcel, path: Path) -> str:
    base = settings.mirror("driver_redist")
    index = f"{base}/redistrib_{parcel.version}.json"
    try:
        entry = json.loads(download.small(index))["fabricmanager"][_PLATFORMS[parcel.machine]]
        url, checksum = f"{base}/{entry['relative_path']}", entry["sha256"]
    except Refusal as refusal:
        raise Refusal(f"Its NVSwitches need Fabric Manager {parcel.version}. {refusal.cause}", _FIX) from None
    except (ValueError, KeyError, TypeError):
        raise Refusal(f"{index} names no Fabric Manager for {parcel.machine}.", _FIX) from None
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


def make(settings: Settings, parcel: Parcel, path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".work-") as folder:
        url = _fetch(settings, parcel, Path(folder, "archive"))
        try:
            files = _files(Path(folder, "archive"))
        except (tarfile.TarError, lzma.LZMAError, EOFError) as error:
            raise Refusal(f"{url} cannot be used: {error}.", "Install Fabric Manager yourself.") from error
    packaging.write(parcel, f"NVIDIA Fabric Manager {parcel.version}", files, path)
