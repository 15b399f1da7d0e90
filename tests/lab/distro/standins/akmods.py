"""Stand-in for akmods-ostree-post, which an akmod's %post runs in rpm-ostree's sandbox."""

import resource
import subprocess
from pathlib import Path

from . import cli, kmod

# The GPUs that RPM Fusion's build knows to have no open module: Maxwell, Pascal and Volta.
_PROPRIETARY_ONLY = range(0x1340, 0x1DF7)
_THREADS = Path("/etc/lab/threads")
# A build with 128 jobs is known to work with 8192.
_FILES_PER_THREAD = 64


def main(argv):
    series, source = argv
    version = Path(source).read_text().strip().removeprefix("version=")
    suffix = ".ko" if int(cli.platform()["releasever"]) >= 42 else ".ko.xz"
    for top in sorted(Path("/lib/modules").iterdir()):
        kernel = top.name
        print(f"Building {source} for kernel {kernel}")
        if not kmod.has_headers(kernel):
            raise cli.Error(
                f"ERROR: Files needed for building modules against kernel\n{kernel} could not be found as the "
                f"following\ndirectories are missing:\n/usr/src/kernels/{kernel}/\n/lib/modules/{kernel}/build/"
            )
        if _lacks_open_files():
            raise cli.Error("Too many open files")
        if kmod.build_fails():
            raise cli.Error(kmod.COMPILER_ERROR)
        kmod.build_nvidia(top / "extra" / series, kernel, version, open_flavor=_is_open(version), suffix=suffix)
        kmod.write_dependencies(top)


def _lacks_open_files():
    threads = int(_THREADS.read_text()) if _THREADS.exists() else 1
    return threads * _FILES_PER_THREAD > resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def _is_open(version):
    branch = int(version.split(".")[0])
    if branch >= 515 and _defined("_with_kmod_nvidia_open"):
        return True
    if branch < 575 or _defined("_without_kmod_nvidia_detect"):
        return False
    for device in Path("/sys/bus/pci/devices").glob("*"):
        vendor, number = (int((device / name).read_text(), 16) for name in ("vendor", "device"))
        if vendor == 0x10DE and number in _PROPRIETARY_ONLY:
            return False
    return True


def _defined(macro):
    return subprocess.check_output(["rpm", "--eval", f"%{{?{macro}:1}}"], text=True).strip() == "1"
