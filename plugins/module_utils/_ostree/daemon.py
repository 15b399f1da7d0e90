"""rpm-ostreed, whose environment and limits every scriptlet inherits."""

from __future__ import annotations

import resource
from contextlib import suppress

from .._system import run

# An akmod is compiled with one job for each thread, and 128 threads need 8192. systemd gives a service 1024.
OPEN_FILES = 65536


def pid() -> int | None:
    """It is started by any command, and ends after an idle minute."""
    shown = run(["systemctl", "show", "--property=MainPID", "rpm-ostreed.service"], check=False).out
    return int(shown.partition("=")[2].strip() or 0) or None


def allow_open_files() -> None:
    """Raise the running daemon's limit of open files.

    A drop-in would need a reload, which can revoke running pods' device access.
    """
    if running := pid():
        with suppress(ProcessLookupError):
            soft, hard = resource.prlimit(running, resource.RLIMIT_NOFILE)
            if soft < min(OPEN_FILES, hard):
                resource.prlimit(running, resource.RLIMIT_NOFILE, (min(OPEN_FILES, hard), hard))
