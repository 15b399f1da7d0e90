"""The kernels that the real driver is built for, and the files of Debian's packages."""

import tempfile
from pathlib import Path

from lab import cache
from lab.archive import private_apt
from lab.shell import run

KERNEL = "6.1.0-47-amd64"
# A stable update gave pci_resize_resource() another argument, which this driver does not know of.
TOO_NEW_KERNEL = "6.1.0-59-amd64"


def unpacked(name, *packages):
    """A folder in the cache with the files of these packages alone."""

    def build(folder):
        with private_apt() as (apt, _), tempfile.TemporaryDirectory() as downloads:
            run(*apt, "download", *packages, cwd=downloads)
            for deb in Path(downloads).iterdir():
                run("dpkg-deb", "--extract", deb, folder)

    return cache.cached(f"real-{name}", build, packages)
