"""What a program that loads NVIDIA's libraries would see from where it runs, be that a node or a pod."""

import os
import stat
import subprocess
from pathlib import Path

from labnode import kernel, mig, selinux

LIBRARY_DIRS = ("usr/lib64", "usr/lib/x86_64-linux-gnu")
# The toolkit looks there, and so does the loader. The device plugin does not, for the NVML under its driver root.
DEBIAN_DIR = "usr/lib/x86_64-linux-gnu/nvidia/current"
# The newest CUDA of each driver branch.
CUDA = {470: (11, 4), 535: (12, 2), 545: (12, 3), 550: (12, 4), 570: (12, 8), 580: (13, 0), 590: (13, 1), 595: (13, 2)}


class Error(Exception):
    """The text is NVML's for the return code."""


NOT_FOUND = "ERROR_LIBRARY_NOT_FOUND"
NOT_LOADED = "Driver Not Loaded"
MISMATCH = "Driver/library version mismatch"
NO_PERMISSION = "Insufficient Permissions"


def find_library(name, root="/"):
    """Look under a driver root, or for "/" where the dynamic loader does."""
    folders = [Path(root, folder) for folder in LIBRARY_DIRS]
    if root == "/" or not name.endswith(".so.1"):
        folders.append(Path(root, DEBIAN_DIR))
    if root == "/":
        folders[:0] = map(Path, filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")))
    return next(((folder / name).resolve() for folder in folders if (folder / name).exists()), None)


def library_version(path):
    """None for a file that could not be loaded."""
    last_line = path.read_text(errors="replace").strip().rpartition("\n")[2] if path else ""
    key, _, version = last_line.partition("=")
    return version if key == "version" else None


def cuda_version(driver):
    return CUDA[max(branch for branch in CUDA if branch <= kernel.branch(driver))]


def is_device(path, major, minor):
    try:
        status = os.stat(path)
    except OSError:
        return False
    return stat.S_ISCHR(status.st_mode) and status.st_rdev == os.makedev(major, minor)


def can_open(path, major, minor, access=os.R_OK | os.W_OK):
    if not is_device(path, major, minor):
        return False
    if not kernel.IS_REAL:
        # access() asks the device cgroup too, and unlike open() never reaches a driver of the lab's host.
        return os.access(path, access) and path not in selinux.denied()
    try:
        # It stays open, as under NVML, and keeps the module in use.
        os.open(path, os.O_RDWR if access & os.W_OK else os.O_RDONLY)
    except OSError:
        return False
    return True


def has_capability(state, minor):
    return can_open(mig.capability_node(minor), state["majors"]["nvidia-caps"], minor, os.R_OK)


def may_monitor_mig(state):
    """Without this, a GPU in MIG mode does not tell its memory. On a node, NVML has the device made for it."""
    return os.path.exists("/usr/bin/nvidia-modprobe") or has_capability(state, kernel.CAPABILITY_MINORS["mig/monitor"])


def _reachable_instances(state, gpu):
    return [
        instance
        for instance in gpu.get("instances", [])
        if may_monitor_mig(state) or all(has_capability(state, minor) for minor in instance["capabilities"])
    ]


def license_status(state):
    return state["daemons"].get("gridd", "Unlicensed")


def reachable_gpus(state):
    cards = [{**gpu, "instances": _reachable_instances(state, gpu)} for gpu in kernel.gpus(state, "nvidia")]
    cards = [gpu for gpu in cards if not gpu.get("failed")]
    return [gpu for gpu in cards if can_open(f"/dev/nvidia{gpu['minor']}", kernel.NVIDIA_MAJOR, gpu["minor"])]


def init(root="/"):
    """Return the driver's version and the GPUs in reach."""
    version = library_version(find_library("libnvidia-ml.so.1", root) or find_library("libnvidia-ml.so.1"))
    if not version:
        raise Error(NOT_FOUND)
    state = kernel.read()
    if not kernel.driver_version(state) or not is_device("/dev/nvidiactl", kernel.NVIDIA_MAJOR, 255):
        raise Error(NOT_LOADED)
    if not can_open("/dev/nvidiactl", kernel.NVIDIA_MAJOR, 255):
        raise Error(NO_PERMISSION)
    if version != kernel.driver_version(state):
        raise Error(MISMATCH)
    return version, reachable_gpus(state)


def wake_driver():
    """Load the module and create the control and GPU nodes, but not the UVM nodes, where nvidia-modprobe is."""
    if os.path.exists("/usr/bin/nvidia-modprobe"):
        minors = [255, *(gpu["minor"] for gpu in kernel.gpus(kernel.read()))]
        subprocess.run(["/usr/bin/nvidia-modprobe", *(f"-c={minor}" for minor in minors)], check=False)
