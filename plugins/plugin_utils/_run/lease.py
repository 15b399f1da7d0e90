"""The controller's side of a node's lock."""

from __future__ import annotations

import getpass
import hashlib
import multiprocessing
import os
import socket
import time
from contextlib import suppress
from pathlib import Path

from ansible import constants

from ...module_utils._facts.types import Facts
from ...module_utils._paths import LOCK
from ...module_utils._types import Json
from .._errors import CollectionError
from .remote import Remote
from .store import Record

_RENEWAL_SECONDS = 60


def _playbook_pid() -> int:
    parent = multiprocessing.parent_process()
    return (parent and parent.pid) or os.getpid()


def _process_table() -> str:
    """Names the set of processes that we can see. Empty where the system does not tell."""
    with suppress(OSError):
        clues = Path("/proc/sys/kernel/random/boot_id").read_text() + os.readlink("/proc/self/ns/pid")
        return hashlib.sha256(clues.encode()).hexdigest()[:16]
    return ""


def this_run() -> Json:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = str(os.getuid())
    # That folder's name is new for each ansible-playbook.
    name = hashlib.sha256(f"{socket.gethostname()}{constants.DEFAULT_LOCAL_TMP}".encode()).hexdigest()[:16]
    return {"id": name, "by": f"{user}@{socket.gethostname()}", "pid": _playbook_pid(), "table": _process_table()}


def _has_ended(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def is_orphan() -> bool:
    """A task's worker outlives an ansible-playbook that is killed."""
    parent = multiprocessing.parent_process()
    return bool(parent) and os.getppid() != _playbook_pid()


def _is_dead(run: Json) -> bool:
    return bool(run.get("table")) and run["table"] == _process_table() and _has_ended(run["pid"])


def _in_use(lock: Json) -> CollectionError:
    return CollectionError(
        f"Another run is working on it: process {lock['run'].get('pid')} of {lock['run'].get('by')}.",
        f"Let it end. If it is dead, its lock expires in {max(lock['seconds_left'], 0)} s, or remove {LOCK} there.",
    )


def check(facts: Facts) -> None:
    lock = facts["lock"]
    if lock and lock["run"]["id"] != this_run()["id"] and not _is_dead(lock["run"]):
        raise _in_use(lock)


def hold(remote: Remote, record: Record) -> None:
    """Take the lock, or renew it if that is due."""
    outcome, facts, seconds = record.outcome, record.before.facts, record.host.settings.lease_seconds
    if outcome.locked_at and time.time() - outcome.locked_at < min(_RENEWAL_SECONDS, seconds / 4):
        return
    as_read = {
        "boot_id": facts["boot_id"],
        "runs": (facts["journal"] or {}).get("runs", 0),
        "dead_run": facts["lock"] and facts["lock"]["run"]["id"],
    }
    args = {"run": this_run(), "seconds": seconds, "as_read": None if outcome.locked_at else as_read}
    answer = remote.module("host_journal", {"action": "lock", **args})
    if not answer["taken"]:
        outcome.is_locked_out = True
        changed = CollectionError("It has rebooted, or another run has worked on it, since it was read.", "Run again.")
        raise _in_use(answer["holder"]) if answer["holder"] else changed
    outcome.locked_at = time.time()


def release(remote: Remote, record: Record) -> None:
    remote.module("host_journal", {"action": "unlock", "run": this_run()})
    record.outcome.locked_at = None
