"""The lock that keeps two runs from working on one node. It is a lease, by the node's own clock."""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress
from typing import Any

from ._errors import NodeError
from ._formats import USE_NEWER, is_newer
from ._journal import store
from ._paths import LOCK
from ._system import boot_id, exclusively, read_text, write_atomic

_FORMAT = 1
_PIDS = range(1, 2**31)


def _read() -> dict[str, Any] | None:
    """A file that a full disk or a power cut has damaged locks nothing."""
    try:
        lock = json.loads((read_text(LOCK) or "").lstrip("\ufeff"))
        if is_newer(lock, _FORMAT):
            raise NodeError(f"{LOCK} has format {lock['format']}. {USE_NEWER} If that run has ended, remove the file.")
        run, seconds_left = {**lock["run"]}, int(float(lock["expires"]) - time.time())
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
        return None
    if not (isinstance(run.get("id"), str) and run["id"]):
        return None
    if not (isinstance(run.get("pid"), int) and run["pid"] in _PIDS):
        run.pop("table", None)  # Nobody can tell then that the run has died, so the lease must expire.
    return {"run": run, "seconds_left": seconds_left}


def holder() -> dict[str, Any] | None:
    lock = _read()
    return lock if lock and lock["seconds_left"] > 0 else None


def take(run: dict[str, Any], seconds: int, as_read: dict[str, Any] | None) -> dict[str, Any]:
    """The first call gives `as_read`, what the plan rests on. Later ones renew the lease, unless another has had it."""
    with exclusively(os.path.dirname(LOCK)):
        lock = holder() if as_read else _read()
        owner = lock["run"]["id"] if lock else None
        if owner not in ((run["id"], None, as_read["dead_run"]) if as_read else (run["id"],)):
            return {"changed": False, "taken": False, "holder": lock}
        if as_read and (as_read["boot_id"], as_read["runs"]) != (boot_id(), store.read()["runs"]):
            return {"changed": False, "taken": False, "holder": None}
        lease = {"format": _FORMAT, "run": run, "expires": int(time.time()) + seconds + 1}
        write_atomic(LOCK, json.dumps(lease).encode())
    return {"changed": True, "taken": True}


def release(run: dict[str, Any]) -> dict[str, Any]:
    with exclusively(os.path.dirname(LOCK)):
        lock = _read()
        if lock and lock["run"]["id"] == run["id"]:
            os.unlink(LOCK)
    with suppress(OSError):
        os.rmdir(os.path.dirname(LOCK))
    return {"changed": True}
