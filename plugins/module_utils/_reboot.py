"""Starting a reboot."""

from __future__ import annotations

import signal
from typing import Any

from . import _initramfs
from ._errors import NodeError
from ._ostree import previous, staged, status, zincati
from ._system import failure, is_ostree, run, running_kernel


def _command(into_deployment: bool, into: str | None) -> list[str]:
    if not is_ostree():
        _initramfs.check_next_boot(into or running_kernel())
        if into:
            run(["grubby", f"--set-default=/boot/vmlinuz-{into}"])
        return ["systemctl", "reboot"]
    if into:
        # An update that Zincati has staged meanwhile is built on the deployment that failed.
        zincati.pause()
        previous.make_next(into)
        return ["rpm-ostree", "rollback", "--reboot"]
    state = status.read()
    foreign = staged.unrecorded(state)
    if foreign:
        raise NodeError(f"A reboot would now activate someone else's deployment, with {', '.join(foreign.values())}.")
    if into_deployment and state.pending is None:
        raise NodeError("The deployment that was staged has gone: another program dropped it. Run again.")
    if into_deployment and state.pending and state.pending.staged:
        # This unlocks the deployment and reboots. From 2024.6 the status does not tell whether it is locked. The
        # checksum that the command can compare is the base's, which says less than the comparison above.
        return ["rpm-ostree", "finalize-deployment", "--allow-missing-checksum", "--allow-unlocked"]
    return ["systemctl", "reboot"]


def start(into_deployment: bool, into: str | None) -> dict[str, Any]:
    """A refusal is returned and not raised, so that the caller can tell it from the connection dying."""
    try:
        argv = _command(into_deployment, into)
        result = run(argv, check=False)
        if result.rc not in (0, -signal.SIGTERM):
            raise failure(argv, result)
    except NodeError as error:
        return {"changed": False, "refused": str(error)}
    return {"changed": True}
