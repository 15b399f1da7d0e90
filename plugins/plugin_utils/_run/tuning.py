"""Carrying out the operations that tune the driver, and taking them back."""

from __future__ import annotations

from ...module_utils import _paths
from .._driver import module_options
from .._errors import CollectionError
from .._model import files
from .._model.host_operations import SetPowerLimit
from .._model.observation import Observation
from .remote import Remote
from .store import Record


def check_options(remote: Remote, host: Observation) -> None:
    remote.observe()
    module_options.check_names(host)
    if unmet := module_options.unmet(host):
        raise CollectionError(
            f"After the reboot, {', and '.join(unmet)}.",
            "Look for the same option in its other files under modprobe.d, and in /proc/cmdline.",
        )


def set_power_limit(remote: Remote, watts: int | str | None) -> None:
    remote.shell(files.shipped("gpuready-power"), str(watts or "default"))


def stop_persistence(remote: Remote) -> None:
    """Without the reload, systemd would not know of our drop-in until the next boot."""
    script = 'systemctl daemon-reload; ! systemctl --quiet is-active "$1" || systemctl stop "$1"'
    remote.shell(script, _paths.PERSISTENCE_UNIT)


def follow_restore(remote: Remote, record: Record, restored: list[str]) -> None:
    """Bring the running driver in line with the files that a rollback has put back."""
    facts = record.host.facts
    if _paths.PERSISTENCE_OFF in restored and _paths.PERSISTENCE_OFF in facts["files"]:
        stop_persistence(remote)
    if facts["driver"]["loaded"] and (record.outcome.has_begun(SetPowerLimit) or _paths.POWER_LIMIT in restored):
        set_power_limit(remote, facts["files"].get(_paths.POWER_LIMIT, {}).get("content", "").strip())
