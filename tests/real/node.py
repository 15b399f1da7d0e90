"""Gives the lab's running node `debian` Debian's real archive, and the real modinfo and depmod.

The rest of kmod is diverted, so that modprobe stays the stand-in and nothing speaks to the host's kernel.
"""

import subprocess

from lab.api import Lab
from lab.archive import KEYRING
from real.archive import KERNEL
from real.mirror import PATH, SOURCES, mirror

NODE = "debian"

_DIVERTED = ("/sbin/modprobe", "/sbin/insmod", "/sbin/rmmod", "/sbin/lsmod", "/bin/lsmod")
_WANTED = (
    f"linux-headers-{KERNEL} gcc make nvidia-kernel-dkms nvidia-smi nvidia-modprobe nvidia-persistenced "
    "nvidia-cuda-mps libcuda1 libnvidia-nvvm4 libnvidia-encode1 libnvcuvid1 kmod"
)


def _send(lab, folder, name, target):
    lab.exec(NODE, "mkdir", "-p", target)
    with subprocess.Popen(["tar", "-chC", folder, name], stdout=subprocess.PIPE) as tar:
        subprocess.run(lab.ssh_command(NODE, "tar", "-xC", target), stdin=tar.stdout, check=True)


def convert(lab):
    _send(lab, mirror(lab.exec(NODE, "cat", "/var/lib/dpkg/status").stdout, *_WANTED.split()), ".", PATH)
    _send(lab, KEYRING.parent, KEYRING.name, KEYRING.parent)
    lab.exec(NODE, "tee", "/etc/apt/sources.list.d/debian.sources", input=SOURCES)
    for path in _DIVERTED:
        lab.exec(NODE, "dpkg-divert", "--no-rename", "--divert", f"{path}.real", "--add", path)
    lab.exec(NODE, "sh", "-c", f"dpkg --install {PATH}/pool/main/k/kmod/kmod_*.deb")
    # It is empty only in the lab, and purging any package with a unit removes such folders.
    lab.exec(NODE, "rmdir", "/etc/systemd/system/timers.target.wants")


def copy_package(lab, name, tree):
    """Fills the folder with the files that dpkg has installed for a package."""
    listing = f"dpkg --listfiles {name} | tar --create --no-recursion --files-from=-"
    with subprocess.Popen(lab.ssh_command(NODE, "sh", "-c", listing), stdout=subprocess.PIPE) as tar:
        subprocess.run(["tar", "-xC", tree], stdin=tar.stdout, check=True)
    return tree


if __name__ == "__main__":
    convert(Lab())
