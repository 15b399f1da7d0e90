"""NVIDIA's own .run archive, which Debian 13's source package of the driver holds as it was published."""

import shlex
import shutil
import tarfile
from pathlib import Path

from lab import cache
from lab.archive import private_apt, source
from lab.shell import run

DRIVER = "550.163.01"
NAME = f"NVIDIA-Linux-x86_64-{DRIVER}.run"

_PACKAGE = "nvidia-graphics-drivers"
_TARBALL = f"{_PACKAGE}_{DRIVER}.orig-amd64.tar.gz"


def _fetch(folder):
    """Only this architecture's part of the package, by the checksum in Debian's signed index."""
    with private_apt(line=source("trixie", ["non-free-firmware"], "deb-src")) as (apt, lists):
        rows = [shlex.split(line) for line in run(*apt, "source", "--print-uris", "-qq", _PACKAGE).splitlines()]
        offered = {name: (url, checksum) for url, name, _, checksum in rows}
        assert _TARBALL in offered, f"Debian 13 has moved to another driver: {', '.join(offered)}"
        (url, checksum), tarball = offered[_TARBALL], lists.with_name(_TARBALL)
        run("/usr/lib/apt/apt-helper", *apt[1:3], "download-file", url, tarball, checksum)
        with tarfile.open(tarball) as archive, (folder / NAME).open("wb") as target:
            member = next(member for member in archive if Path(member.name).name == NAME)
            shutil.copyfileobj(archive.extractfile(member), target)


def run_file():
    return cache.cached("real-run", _fetch, NAME) / NAME
