"""The nodes under /dev/dri that nvidia_drm adds for each GPU, and their entries in /sys."""

import os
import shutil
import stat
from pathlib import Path

from labnode import kernel

_MAJOR, _VIDEO_GROUP = 226, 39


def _entries(gpu):
    return kernel.STATE / "sys/bus/pci/devices" / gpu["address"] / "drm"


def nodes_of(gpu):
    return [f"/dev/dri/{entry.name}" for entry in sorted(_entries(gpu).glob("*"))]


def add_nodes(state):
    """As udev leaves them: open to a group, and not to others."""
    Path("/dev/dri").mkdir(exist_ok=True)
    for gpu in kernel.gpus(state, "nvidia"):
        for name, minor in (("card", gpu["minor"]), ("renderD", 128 + gpu["minor"])):
            (_entries(gpu) / f"{name}{minor}").mkdir(parents=True)
            node = Path(f"/dev/dri/{name}{minor}")
            os.mknod(node, stat.S_IFCHR, os.makedev(_MAJOR, minor))
            os.chown(node, 0, _VIDEO_GROUP)
            node.chmod(0o660)


def remove_nodes(state):
    shutil.rmtree("/dev/dri", ignore_errors=True)
    for gpu in kernel.gpus(state):
        shutil.rmtree(_entries(gpu), ignore_errors=True)
