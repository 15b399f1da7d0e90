"""Rebooting a node, and waiting for one that is away."""

from __future__ import annotations

import re

from .._errors import CollectionError
from .._model.facts import ostree_of
from .._model.observation import Observation
from .._waiting import NotYet, Progress, TimedOut, wait_for
from .remote import Remote

_BOOT_ID = 'echo "gpuready:$(cat /proc/sys/kernel/random/boot_id)"'


class HostLost(CollectionError):
    """It has stayed away beyond the deadline."""


def _boot_id(remote: Remote) -> str:
    remote.reconnect()
    try:
        found = re.search(r"gpuready:(\S+)", remote.shell(_BOOT_ID))
    except CollectionError as error:
        raise NotYet(error.cause) from error
    if not found:
        raise NotYet("it is going down.")
    return found[1]


def await_return(remote: Remote, host: Observation, progress: Progress) -> None:
    """Wait for the host after a lost connection. Raises CollectionError if the node has rebooted meanwhile."""
    try:
        boot_id = wait_for("its connection", host.settings.reboot_timeout, lambda: _boot_id(remote), progress)
    except TimedOut as timed_out:
        raise HostLost(timed_out.cause, "Look at its console and its network, and run again.") from None
    if boot_id != host.facts["boot_id"]:
        host.facts = {**host.facts, "boot_id": boot_id}
        raise CollectionError(
            "It went down in the middle of this step, and has booted again.", "Find out why, and run again."
        )


def _check_deployment(remote: Remote, host: Observation, progress: Progress) -> None:
    """OSTree finishes a deployment during the shutdown. If that fails, the old one boots, and works as before."""

    def probe() -> str:
        state = remote.module("gpu_facts", {})["ansible_facts"]["gpu_node"]["ostree"]
        if not state:
            raise NotYet("`rpm-ostree status --json` gives no answer.")
        return str(state["booted"]["name"])

    if wait_for("rpm-ostree", host.settings.reboot_timeout, probe, progress) == ostree_of(host.facts)["booted"]["name"]:
        raise CollectionError(
            "It has booted its old deployment again, and not the new one.",
            "See `journalctl --unit=ostree-finalize-staged` on it. One cause is a full /boot.",
        )


def reboot(
    remote: Remote, host: Observation, progress: Progress, into_deployment: bool = False, into: str | None = None
) -> None:
    """Of the node's facts, only the boot id is current afterwards."""
    before, lost = host.facts["boot_id"], ""
    if before not in remote.shell(_BOOT_ID):
        raise CollectionError(
            "Something else has rebooted it since it was read, so its plan may be out of date.", "Run again."
        )
    args = {"action": "reboot", "into_deployment": into_deployment, "into": into}
    try:
        refused = remote.module("host_boot", args).get("refused")
    except CollectionError as error:
        # The shutdown usually takes the connection before the module can answer.
        refused, lost = None, f" Asking it to reboot gave: {error.cause}"
    if refused:
        raise CollectionError(refused)
    answers: list[str | None] = []

    def probe() -> str:
        answers.append(None)
        answers[-1] = boot_id = _boot_id(remote)
        if boot_id == before:
            raise NotYet(f"it has not gone down.{lost}")
        return boot_id

    try:
        host.facts = {**host.facts, "boot_id": wait_for("the reboot", host.settings.reboot_timeout, probe, progress)}
    except TimedOut as timed_out:
        fix = "Look at its console. If it is only slow, raise gpu_reboot_timeout."
        raise (CollectionError if answers[-1] else HostLost)(timed_out.cause, fix) from None
    host.reboots += 1
    if host.facts["ostree"] and (into_deployment or into):
        _check_deployment(remote, host, progress)
