"""Booting a node into its MIG layout."""

from __future__ import annotations

from ...module_utils._facts.types import Facts, MigState
from ...module_utils._paths import BOOT_UNIT, MIG_UNIT
from ...module_utils._system import tail
from .._errors import CollectionError
from .._model.module_calls import AwaitUnits
from .._model.observation import Observation
from .._plan.mig import describe, is_in_place
from .._waiting import NotYet, Progress, wait_for
from .reboot import reboot
from .remote import Remote


def _boot(remote: Remote, host: Observation, progress: Progress) -> None:
    """The units may well fail, while the mode waits for another boot."""

    def probe() -> None:
        state = remote.shell('systemctl is-active "$1"; true', BOOT_UNIT).strip()
        if state not in ("active", "failed"):
            raise NotYet(f"it is {state}.")

    reboot(remote, host, progress)
    wait_for(BOOT_UNIT, host.settings.reboot_timeout, probe, progress)
    remote.observe()


def _describe(gpu: MigState) -> str:
    return describe(gpu["instances"]) if gpu["enabled"] else "MIG off"


def turn_off(remote: Remote) -> None:
    """It takes effect at the next boot at the latest. Destroying instances fails where there are none."""
    remote.shell("nvidia-smi mig -dci; nvidia-smi mig -dgi; nvidia-smi -mig 0")


def switch(remote: Remote, host: Observation, progress: Progress, instances: list[str], planned: Facts) -> None:
    remote.observe()
    # Otherwise a device plugin may have started before the instances were there.
    is_fresh = host.facts["boot_id"] != planned["boot_id"] or not planned["driver"]["loaded"]
    if not (is_fresh and is_in_place(host.facts, instances)):
        _boot(remote, host, progress)
    # Ampere cannot be reset in most virtual machines, and takes its new mode at the boot after it was asked.
    if any(gpu["enabled"] != gpu["pending"] for gpu in host.facts["mig"] or []):
        _boot(remote, host, progress)
    if not is_in_place(host.facts, instances):
        found = "; ".join(map(_describe, host.facts["mig"] or [])) or "an unreadable MIG state"
        journal = remote.shell('journalctl --boot --no-pager --lines=15 --unit "$1"; true', MIG_UNIT)
        raise CollectionError(
            f"After the reboot its GPUs have {found}:\n{tail(journal)}".strip(),
            "See `nvidia-smi mig -lgip` on the node. If the mode stays pending, power the machine off and on.",
        )
    remote.call(AwaitUnits(units=[BOOT_UNIT]))
