"""The steps that divide a host's GPUs into MIG instances. Only a boot changes them, when nothing holds the GPUs."""

from __future__ import annotations

from ...module_utils import _paths
from ...module_utils._facts.types import Facts
from .._data import gpus, mig
from .._errors import Blocker
from .._model import files
from .._model.driver import Driver
from .._model.host_operations import SwitchMig
from .._model.module_calls import ChangeFiles
from .._model.observation import Observation
from .._model.requirements import Requirements
from .._model.step import Step
from .._platforms.registry import life_cycle_of

_OURS = (_paths.MIG_UNIT_LINK, _paths.MIG_UNIT_FILE, _paths.MIG_SCRIPT, _paths.MIG_LAYOUT)
_UNSET = "Unset gpu_mig_layout for this host."


def describe(instances: list[str]) -> str:
    return " and ".join(f"{instances.count(name)} of {name}" for name in sorted(set(instances))) or "no instance"


def check(host: Observation) -> None:
    """Raises Blocker if the GPUs cannot have the layout. It needs no driver."""
    layout, cards = host.settings.mig_layout, host.target.gpus
    if not layout or not cards:
        return
    for gpu in cards:
        if gpu["vgpu"]:
            raise Blocker(f"{gpus.full_name(gpu)} is a vGPU, whose MIG layout is the hypervisor's to set.", _UNSET)
        if not mig.shapes(gpu):
            raise Blocker(
                f"gpu_mig_layout is set, but {gpus.full_name(gpu)} is none of the GPUs with MIG: "
                f"{', '.join(mig.MODELS)}.",
                f"{_UNSET} gpu_time_slices and gpu_mps_slices can share any GPU.",
            )
    models = sorted(set(map(gpus.full_name, cards)))
    if len(models) > 1:
        raise Blocker(f"One MIG layout cannot serve both {' and '.join(models)}.", _UNSET)
    shapes = mig.shapes(cards[0])
    choices = ", ".join(f"{name} (up to {len(shape.starts)})" for name, shape in shapes.items())
    if unknown := [name for name in layout if name not in shapes]:
        raise Blocker(f"{models[0]} has no MIG profile {', '.join(unknown)}.", f"Choose from {choices}.")
    if not mig.place(cards[0], layout):
        asked = " and ".join(f"{count} of {name}" for name, count in layout.items())
        sizes = ", ".join(f"{name} takes {shape.size}" for name, shape in shapes.items())
        raise Blocker(
            f"{asked} do not fit on {models[0]}. Of its {max(s.size for s in shapes.values())} memory slices, {sizes}.",
            f"Ask for fewer, from {choices}.",
        )


def check_driver(host: Observation, driver: Driver) -> None:
    for gpu in host.target.gpus:
        for name, shape in mig.shapes(gpu).items():
            if name in host.settings.mig_layout and driver.branch < shape.first_branch:
                raise Blocker(
                    f"The MIG profile {name} needs driver branch {shape.first_branch}, and this is {driver}.",
                    "Choose another profile, or a later branch with gpu_driver_branch.",
                )


def notices(host: Observation) -> list[str]:
    is_theirs = not host.settings.mig_layout and _paths.MIG_LAYOUT not in host.facts["files"]
    if is_theirs and any(gpu["enabled"] for gpu in host.facts.get("mig") or []):
        offer = "" if host.settings.uses_operator else " Pods get its instances only with gpu_mig_layout."
        return [f"Somebody else has turned MIG on, and it stays on.{offer}"]
    return []


def is_in_place(facts: Facts, instances: list[str]) -> bool:
    """Whether every GPU has these instances, now and after a reset. With none, whether MIG is off."""
    wanted = {"enabled": bool(instances), "pending": bool(instances), "instances": sorted(instances)}
    states = facts.get("mig") or []
    return bool(states) and all(state == wanted for state in states)


def _files(host: Observation, placed: list[tuple[str, int]]) -> list[Step]:
    """Write the layout and its unit along with the driver, so that a boot that the driver needs anyway brings the
    layout.
    """
    wanted = [
        files.text_file(_paths.MIG_LAYOUT, ",".join(f"{name}:{start}" for name, start in placed) + "\n"),
        files.text_file(_paths.MIG_SCRIPT, files.shipped("gpuready-mig"), "0755"),
        files.text_file(_paths.MIG_UNIT_FILE, files.shipped(_paths.MIG_UNIT)),
        files.link(_paths.MIG_UNIT_LINK, _paths.MIG_UNIT_FILE),
    ]
    summary = "Enable the unit that makes the MIG instances at every boot" if placed else "Empty the MIG layout"
    return files.write("driver.mig", "activate", summary, wanted, host.facts)


def around(host: Observation, required: Requirements, booting: list[Step]) -> list[Step]:
    """`booting` are the steps that bring the driver up. Raises Blocker."""
    check(host)
    facts, layout = host.facts, host.settings.mig_layout
    if not layout and _paths.MIG_LAYOUT not in facts["files"]:
        return booting
    gpu = host.target.gpus[0]
    placed = mig.place(gpu, layout) or []
    instances = [name for name, _start in placed]
    reloads = not required.kept_driver or required.reboot
    switches = bool(mig.shapes(gpu)) and (reloads or not is_in_place(facts, instances))
    found = [*(_files(host, placed) if layout or switches else []), *booting]
    if switches:
        if not reloads and not required.toolkit:
            life_cycle_of(facts).check_reboot(host, "MIG")
        summary = f"Reboot to give each GPU {describe(instances)}" if layout else "Reboot to turn MIG off"
        summary += ", unless that is so by then" if reloads else ""
        found.append(Step("boot.mig", "activate", summary, SwitchMig(instances), disruption="reboot", evicts=True))
    if not layout:
        # Last, and the layout last of all: it tells a later run that the mode is ours to turn off.
        deletion = ChangeFiles([{"path": path} for path in _OURS])
        found.append(Step("boot.mig-unit", "activate", "Remove the unit that makes MIG instances", deletion))
    return found
