"""Starting the units that make a node's GPUs usable, and checking that they did."""

from __future__ import annotations

import os
import time
from typing import Any

from . import _build_log
from ._errors import NodeError
from ._facts.driver import missing_device_nodes
from ._facts.tree import Tree
from ._paths import BOOT_UNIT, CONTAINER_ROOT, CONTAINER_UNIT, CONTAINER_UNIT_FILE, PERSISTENCE_OFF, VGPU_UNIT
from ._system import run, tail


def _has_container() -> bool:
    return os.path.exists(CONTAINER_UNIT_FILE)


def _journal(unit: str) -> str:
    return run(["journalctl", "--boot", "--no-pager", "--lines=1000", "--unit", unit], check=False).out


def _evidence(unit: str) -> str:
    journal = f"{_build_log.errors(_journal(CONTAINER_UNIT))}\n" if _has_container() else ""
    journal += tail(_journal(unit))
    kernel = run(["journalctl", "--boot", "--no-pager", "--dmesg"], check=False).out
    driver = "\n".join(line for line in kernel.splitlines() if "NVRM" in line)
    return f"{journal}\n{tail(driver, 8)}".strip()


def _start(unit: str, timeout: int) -> None:
    # A reload can revoke running pods' device access, so only when systemd has not noticed the unit without one.
    # One that had failed before a rollback removed it comes back as `error`, and not as `not-found`.
    state = run(["systemctl", "show", "--property=LoadState", "--property=DropInPaths", unit], check=False).out
    if "=loaded" not in state or (PERSISTENCE_OFF in state and not os.path.exists(PERSISTENCE_OFF)):
        run(["systemctl", "daemon-reload"])
    # The boot unit is active once it has run, and nvidia-gridd reads its token only as it starts. The other daemons
    # must not be interrupted under running jobs.
    run(["systemctl", "restart" if unit in (BOOT_UNIT, VGPU_UNIT) else "start", unit], timeout=timeout, check=False)


def _await_active(unit: str, deadline: float) -> None:
    while (state := run(["systemctl", "is-active", unit], check=False).out.strip()) != "active":
        if state == "failed" or time.monotonic() > deadline:
            raise NodeError(f"{unit} is {state}:\n{_evidence(unit)}")
        time.sleep(0.5)


def ensure(units: list[str], start: bool, timeout: int) -> dict[str, Any]:
    deadline = time.monotonic() + timeout
    for unit in units:
        if start:
            _start(unit, timeout)
        _await_active(unit, deadline)
    missing = missing_device_nodes(Tree())
    if missing:
        raise NodeError(f"{BOOT_UNIT} ran, but {', '.join(missing)} did not appear:\n{_evidence(BOOT_UNIT)}")
    listing = run(
        [*(["chroot", CONTAINER_ROOT] if _has_container() else []), "nvidia-smi", "-L"], timeout=timeout, check=False
    )
    if listing.rc:
        raise NodeError(f"nvidia-smi cannot reach the GPU:\n{tail(listing.out + listing.err)}\n{_evidence(BOOT_UNIT)}")
    return {"changed": start, "gpus": listing.out.splitlines()}
