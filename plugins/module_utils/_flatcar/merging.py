"""Making the running system follow the links in /etc/extensions."""

from __future__ import annotations

import glob
import os
from contextlib import suppress
from typing import Any, Collection

from .. import _host_files, _kernel_module, _paths, _unloading
from .._errors import NodeError
from .._system import read_text, run, running_kernel, write_atomic
from . import downloads

_SECONDS = 300


def _refresh() -> None:
    run(["systemd-sysext", "refresh"], timeout=_SECONDS)
    run(["ldconfig"], timeout=_SECONDS)
    run(["systemd-sysusers"])  # The persistence daemon has an account of its own.
    run(["systemctl", "daemon-reload"], timeout=_SECONDS)
    with suppress(FileNotFoundError):
        os.unlink(_paths.MERGE_UNDER_WAY)


def merge() -> dict[str, Any]:
    """A driver's extension takes over from the driver that nvidia.service compiles, even from one under way."""
    if os.path.exists(_paths.REBOOT_REQUIRED):
        raise NodeError("An update of Flatcar has been installed meanwhile. Drain and reboot the node, and run again.")
    write_atomic(_paths.MERGE_UNDER_WAY, b"")
    if glob.glob(_paths.DRIVER_EXTENSION_LINKS):
        if run(["systemctl", "is-active", _paths.OWN_BUILD_UNIT], check=False).out.strip() == "activating":
            run(["systemctl", "stop", _paths.OWN_BUILD_UNIT], timeout=_SECONDS)
        if _paths.OWN_BUILD_DIR in (read_text(_paths.OWN_BUILD_LIBRARIES) or ""):
            _host_files.ensure([{"path": _paths.OWN_BUILD_LIBRARIES}], check_mode=False)
    _refresh()
    return {"changed": True}


def follow_restore(noted: Collection[str], is_rollback: bool) -> None:
    """After the journal has put these files back."""
    if not any(path.startswith(f"{_paths.EXTENSION_LINKS}/") for path in noted):
        return
    if _kernel_module.installed(running_kernel()) and not glob.glob(_paths.DRIVER_EXTENSION_LINKS):
        _unloading.unload_driver()
    _refresh()
    downloads.drop_unused()
    if _paths.OWN_BUILD_LIBRARIES in noted:
        # After an update of the OS it compiles anew, for minutes.
        waiting = [] if is_rollback else ["--no-block"]
        run(["systemctl", "restart", *waiting, _paths.OWN_BUILD_UNIT], timeout=_SECONDS, check=False)
