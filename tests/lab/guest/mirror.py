"""The lab's mirror with a suite for guests: Debian's own DKMS and next kernel, and the driver's stand-in."""

import shutil

from lab import archive
from lab.distro import debs, module_source, nonfree, signing
from lab.distro.bookworm import COMPONENTS, MIRROR
from lab.guest.root import FLAVOR, SUITE
from lab.layout import STANDINS
from lab.shell import run, write

KEY = "guest-key.asc"
OLDER_DRIVER, DRIVER = "550.127.08", "550.163.01"
_RELEASES = [f"{OLDER_DRIVER}-1", f"{module_source.REFUSED}-1", f"{DRIVER}-2"]


def download(folder, root):
    status = (root / "var/lib/dpkg/status").read_text()
    with archive.private_apt(status, archive.source(SUITE, ["main"])) as (apt, lists):
        run(*apt, "install", "--download-only", "dkms", "pciutils", f"linux-image-{FLAVOR}")
        for deb in lists.with_name("archives").glob("*.deb"):
            # apt writes the colon of an epoch as %3a, which a URL would not keep.
            shutil.copy(deb, folder / deb.name.replace("%3a", "."))


def build(folder, common, downloads):
    run("cp", "--archive", "--link", "--no-target-directory", common, folder)
    top, pool = folder / "hosts" / MIRROR, f"pool/{SUITE}"
    shutil.copytree(downloads, top / pool / "main")
    for component, packages in nonfree.packages(STANDINS / "nvidia", _RELEASES).items():
        for deb in packages:
            debs.build(deb, top / pool / component)
    with signing.keys([SUITE]) as keys:
        debs.publish_suite(top, SUITE, COMPONENTS, keys[SUITE], pool, Origin="Debian", Label="Debian")
        write(folder / KEY, keys[SUITE].public)
