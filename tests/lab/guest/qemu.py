"""Debian 13's QEMU, whatever the host is. Under Debian 12's, a guest's kernel has crashed as it started."""

import os

from lab import archive, cache
from lab.shell import LabError, run

VARIABLE = "GPUREADY_LAB_ACCELERATOR"
_ACCELERATORS = {"tcg": ("tcg,tb-size=768", "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+cx16,-svm"), "kvm": ("kvm", "host")}
_PACKAGES = "qemu-system-x86,qemu-utils"


def accelerator():
    """KVM is never taken unasked, since it hangs on some hosts that have /dev/kvm."""
    name = os.environ.get(VARIABLE) or "tcg"
    if name not in _ACCELERATORS:
        raise LabError(f"{VARIABLE} is {name}; choose from {', '.join(_ACCELERATORS)}")
    return name


def _extract(folder):
    options = ("--mode=root", "--variant=extract", f"--include={_PACKAGES}", '--aptopt=Acquire::Retries "3"')
    run("unshare", "--mount", "mmdebstrap", *options, "trixie", folder, archive.source("trixie", ["main"]))


def prepare():
    """The folder with its files and its libraries."""
    return cache.cached("qemu", _extract, _PACKAGES)


def program(tree, name):
    libraries = tree / "usr/lib/x86_64-linux-gnu"
    return [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries, tree / "usr/bin" / name]


def command(tree, console, *disks):
    """To be run in the folder of its files, whose names are thus free of commas. A reboot ends it."""
    accel, processor = _ACCELERATORS[accelerator()]
    drives = (f"if=virtio,cache=unsafe,format={name.rpartition('.')[2]},file={name}" for name in disks)
    return [
        *program(tree, "qemu-system-x86_64"),
        *(word for name in ("qemu", "seabios") for word in ("-L", tree / "usr/share" / name)),
        *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"),
        *("-accel", accel, "-cpu", processor, "-smp", "2", "-m", "3072", "-device", "virtio-rng-pci"),
        *("-chardev", f"file,id=console,append=on,path={console}", "-serial", "chardev:console"),
        *(word for drive in drives for word in ("-drive", drive)),
    ]
