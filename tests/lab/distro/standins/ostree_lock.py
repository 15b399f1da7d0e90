"""rpm-ostree runs one transaction at a time."""

import fcntl
import json
import os
import signal
import time
from contextlib import contextmanager
from pathlib import Path

from . import cli

_LOCK = Path("/run/rpm-ostree/lock")
_CURRENT = _LOCK.with_name("transaction.json")
REBOOTING = _LOCK.with_name("rebooting")
_DELAY = Path("/etc/lab/transaction-seconds")
_FROM_CLEANUP = (
    "cleanup: Invoking cleanup: GDBus.Error:org.gtk.GDBus.UnmappedGError.Quark._g_2dio_2derror_2dquark.Code26: "
)


def current():
    """The running transaction as {method, title, pid}, or None."""
    try:
        running = json.loads(_CURRENT.read_text())
    except (OSError, ValueError):
        return None
    return running if Path("/proc", str(running["pid"]), "fd").exists() else None


@contextmanager
def transaction(method, title):
    _LOCK.parent.mkdir(exist_ok=True)
    if REBOOTING.exists():
        raise cli.Error("Reboot initiated, cannot start new transaction")
    with _LOCK.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            prefix = _FROM_CLEANUP if method == "Cleanup" else ""
            raise cli.Error(
                f"{prefix}Transaction in progress: {(current() or {}).get('title', '')}\n"
                " You can cancel the current transaction with `rpm-ostree cancel`"
            ) from None
        signal.signal(signal.SIGTERM, _cancelled)
        _CURRENT.write_text(json.dumps({"method": method, "title": title, "pid": os.getpid()}))
        try:
            time.sleep(float(_DELAY.read_text()) if _DELAY.exists() else 0)
            yield
        finally:
            _CURRENT.unlink()


def _cancelled(*_):
    raise cli.Error("Operation was cancelled")


def cancel(_sysroot, _options):
    running = current()
    if not running:
        print("No active transaction.")
        return
    print(f"Cancelling transaction: {running['title']}")
    os.kill(running["pid"], signal.SIGTERM)
    while current() == running:
        time.sleep(0.05)
    print("Cancelled.")
