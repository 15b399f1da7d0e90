"""What the lab needs of the machine that it runs on, and its one process there."""

import contextlib
import os
import platform
import shutil
import signal
import sys
import time
from pathlib import Path

from lab.shell import LabError

PROGRAMS = (
    "apt-get chroot createrepo_c dpkg-deb gcc gpg ip mke2fs mmdebstrap modifyrepo_c nsenter openssl "
    "pivot_root rpmbuild ssh unshare xz zstd"
)


def check():
    if platform.system() != "Linux" or platform.machine() != "x86_64":
        raise LabError(f"the lab needs Linux on x86_64, and this is {platform.system()} on {platform.machine()}")
    if os.geteuid():
        raise LabError("the lab needs root, to make namespaces and mounts: run it with sudo")
    if sys.version_info < (3, 12):
        raise LabError("the lab needs Python 3.12 or later: run it with build/venv/bin/python")
    if missing := [name for name in PROGRAMS.split() if not shutil.which(name)]:
        raise LabError(f"the lab needs {', '.join(missing)}: run tools/setup")


def _status(pid):
    """State, parent and start time, or Nones."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None, None, None
    return fields[0], int(fields[1]), fields[19]


def identify(pid):
    """Process ids are used again, so a process is its id, its start time and the host's boot."""
    return [pid, _status(pid)[2], Path("/proc/sys/kernel/random/boot_id").read_text().strip()]


def alive(identity):
    return identify(identity[0]) == identity and _status(identity[0])[0] not in (None, "Z")


def end(identity):
    """Kill the child of this `unshare`, which exits once the kernel has ended the child's PID namespace."""
    deadline = time.monotonic() + 60
    while alive(identity):
        for entry in Path("/proc").glob("[0-9]*"):
            if _status(entry.name)[1] == identity[0]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(entry.name), signal.SIGKILL)
        if time.monotonic() > deadline:
            raise LabError(f"the lab's process {identity[0]} did not end")
        time.sleep(0.1)
