"""A part of Debian's archive: its own signed indexes, whole, and the packages that one system lacks."""

import shlex
import shutil
from pathlib import Path
from urllib.parse import unquote

from lab import cache
from lab.archive import KEYRING, private_apt
from lab.distro.bookworm import COMPONENTS
from lab.shell import run

PATH = "/srv/debian"
# As on a stock system, the components with the driver are not enabled.
SOURCES = f"""\
Types: deb
URIs: copy:{PATH}
Suites: bookworm
Components: main
Targets: Packages
Signed-By: {KEYRING}
"""


def _copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def _build(top, status, wanted):
    with private_apt(status) as (apt, lists):
        for name in ("InRelease", *(f"{component}/binary-amd64/Packages" for component in COMPONENTS)):
            (fetched,) = lists.glob(f"*_bookworm_{name.replace('/', '_')}")
            _copy(fetched, top / "dists/bookworm" / name)
        install = (*apt, "install", "--download-only", "--reinstall", *wanted)
        rows = [shlex.split(line) for line in run(*install, "--print-uris", "-qq").splitlines()]
        run(*install)
        for url, name, *_ in rows:
            _copy(lists.with_name("archives") / name, top / "pool" / unquote(url).rpartition("/pool/")[2])


def mirror(status, *wanted):
    """For the system with this dpkg database to install these."""
    return cache.cached("real-mirror", lambda top: _build(top, status, wanted), status, wanted, Path(__file__))
