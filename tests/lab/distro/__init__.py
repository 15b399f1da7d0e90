"""The lab's package world: signed repositories, and what makes a Debian root pass for each platform.

RPM, dnf, dpkg, apt, make and GnuPG are real. rpm-ostree, akmods, yum, dkms, depmod and the tools for the initramfs and
the boot loader are stand-ins (`standins/`). The packages have the real names and dependencies but next to no content.

Switches, as files on a node:

    /etc/lab/build-fails           akmods and DKMS builds end with a compiler error
    /etc/lab/build-fails-silently  they report success and install no module
    /etc/lab/bad-driver            the modules of the version in it build, but do not load
    /etc/lab/refused-driver        the kernel refuses those of the version in it, wherever they were built
    /run/lab/stall-transaction     a transaction stops for good after this many packages, and empties the file
    /etc/lab/transaction-seconds   every rpm-ostree transaction first waits this many seconds

To stage an OS update with a new kernel as Zincati does, run this with `PLATFORMS[name].update.version`, which the
node also has in /etc/lab/os-update:

    rpm-ostree deploy --bypass-driver --lock-finalization VERSION

To upgrade a node of OKD as the machine-config-operator does, run this in a shell on it, and reboot:

    eval rpm-ostree rebase "$(cat /etc/lab/os-rebase)"

A command that the real program has and its stand-in lacks exits with 99 and says so.
"""

from .boot import Boot, prepare_boot
from .install import install_platform
from .mirror import build_mirror
from .platforms import PLATFORMS

# python3-dnf is the library alone, so only a node with the layer `dnf` has the command.
NODE_APT_PACKAGES = ["rpm", "python3-dnf", "gnupg", "zstd", "xz-utils", "cpio", "ca-certificates"]

__all__ = ["NODE_APT_PACKAGES", "PLATFORMS", "Boot", "build_mirror", "install_platform", "prepare_boot"]
