"""Nodes that a driver container or the GPU Operator's toolkit serves, and those that are to stay so."""

from __future__ import annotations

from ...module_utils._facts.types import Facts
from ...module_utils._paths import CONTAINER_UNIT_FILE, UNIT_OFF_NAME
from .._data import pins, platforms
from .._errors import Blocker
from .._model import files
from .._model.observation import Observation
from .._model.step import Step
from . import runtime

_OFF = "# Written by gpuready.k8s: the driver is on the host now. Delete this file to let the unit start again.\n"
_PARTS = {"nothing": (), "toolkit": ("toolkit",), "driver-and-toolkit": ("driver", "toolkit")}


def delegated(host: Observation) -> tuple[str, ...]:
    """The parts that the operator installs in our place."""
    if host.settings.uses_operator and platforms.is_rhcos(host.facts):
        return ("driver", "toolkit")
    return _PARTS[host.settings.operator_manages]


def check_delegation(host: Observation) -> None:
    facts = host.facts
    on_host = {
        "driver": facts["driver"]["installed"] or CONTAINER_UNIT_FILE in facts["files"],
        "toolkit": pins.TOOLKIT_PACKAGES[0] in (facts["packages"] or {}),
    }
    for part in (part for part in delegated(host) if on_host[part]):
        raise Blocker(
            f"The operator is to manage its {part}, but the host has one of its own, and the two would clash.",
            "Remove the host's first, or unset gpu_operator_manages.",
        )


def has_driver_container(facts: Facts) -> bool:
    """Whether someone else's driver container runs on it."""
    return bool(facts["driver"]["in_container"]) and CONTAINER_UNIT_FILE not in facts["files"]


def incumbents(host: Observation) -> list[str]:
    """What ours would replace. Raises Blocker unless the user has allowed that."""
    present = {
        "driver": has_driver_container(host.facts) and "a driver container",
        "toolkit": runtime.operator_toolkit(host.facts) and "the operator's toolkit",
    }
    found = [str(name) for part, name in present.items() if name and part not in delegated(host)]
    if found and not host.settings.takeover:
        raise Blocker(
            f"It is served by {' and '.join(found)}, and ours would clash with that.",
            "To drain it and replace that, set gpu_takeover: true. To keep what the operator runs, set "
            "gpu_cluster_mode: operator and gpu_operator_manages.",
        )
    return found


def check_stoppable(host: Observation, operands: set[str | None]) -> None:
    """`operands` are the roles of the operator's pods on the node. What we cannot stop would come back."""
    driver = host.facts["driver"]
    if has_driver_container(host.facts) and not driver["container_units"] and "driver" not in operands:
        raise Blocker(
            "A driver container has its root in /run/nvidia/driver, but neither a systemd unit in /etc nor an operator "
            "that this run can reach starts it.",
            "Keep it from starting again, reboot the node, and run again.",
        )


def steps(host: Observation) -> list[Step]:
    """The operator's pods are stopped by the node's labels. A unit is only kept from starting at the coming reboot."""
    units = host.facts["driver"]["container_units"]
    # A drop-in leaves the unit's own file alone, which the machine-config-operator may manage.
    never = f"{_OFF}[Unit]\nConditionPathExists=!/\n"
    drop_ins = [files.text_file(f"/etc/systemd/system/{unit}.d/{UNIT_OFF_NAME}", never) for unit in units]
    summary = f"Keep {', '.join(units)} from starting again"
    return files.write("boot.takeover", "activate", summary, drop_ins, host.facts)
