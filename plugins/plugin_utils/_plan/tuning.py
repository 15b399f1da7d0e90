"""The steps for gpu_module_options, gpu_power_limit and gpu_persistence."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils import _paths
from .._driver import module_options
from .._errors import Blocker
from .._model import files
from .._model.host_operations import CheckModuleOptions, SetPowerLimit, StopPersistence
from .._model.module_calls import ChangeFiles
from .._model.observation import Observation
from .._model.requirements import Requirements
from .._model.step import Step
from .._platforms.registry import life_cycle_of

_NEVER = "# Written by gpuready.k8s, since gpu_persistence is false.\n[Unit]\nConditionPathExists=!/\n"
_POWER_FILES = (_paths.POWER_UNIT_LINK, _paths.POWER_UNIT_FILE, _paths.POWER_SCRIPT, _paths.POWER_LIMIT)


def refuse_for(host: Observation, owner: str) -> None:
    settings = host.settings
    given = {"module_options": settings.module_options, "power_limit": settings.power_limit}
    for name in (name for name, value in {**given, "persistence": not settings.persistence}.items() if value):
        raise Blocker(f"gpu_{name} is set, and {owner} loads its driver.", "Unset it for this host, and tune it there.")


def _options_file(host: Observation) -> list[Step]:
    if not (content := module_options.content(host, is_final=False)):
        return files.delete("boot.options", "Remove the modules' options", (_paths.MODULE_OPTIONS,), host.facts)
    wanted = [files.text_file(_paths.MODULE_OPTIONS, content)]
    return files.write("boot.options", "activate", "Write the modules' options", wanted, host.facts)


def _persistence_file(host: Observation) -> list[Step]:
    """udev and the driver's packages start the unit too, so removing its link would not do."""
    if host.settings.persistence:
        steps = files.delete("boot.persistence", "Let nvidia-persistenced run", (_paths.PERSISTENCE_OFF,), host.facts)
    else:
        wanted = [files.text_file(_paths.PERSISTENCE_OFF, _NEVER)]
        steps = files.write("boot.persistence", "activate", "Disable nvidia-persistenced", wanted, host.facts)
    return [replace(step, disturbs_gpu_pods=True) for step in steps]


def _power_files(host: Observation) -> list[Step]:
    if not (watts := host.settings.power_limit):
        return files.delete(
            "boot.power-unit", "Stop limiting power at boot", _POWER_FILES, host.facts, keeps_proof=True
        )
    wanted = [
        files.text_file(_paths.POWER_SCRIPT, files.shipped("gpuready-power")),
        files.text_file(_paths.POWER_UNIT_FILE, files.shipped("gpuready-power.service")),
        files.link(_paths.POWER_UNIT_LINK, _paths.POWER_UNIT_FILE),
        files.text_file(_paths.POWER_LIMIT, f"{watts}\n"),
    ]
    return files.write("boot.power-unit", "activate", "Set that at every boot", wanted, host.facts, keeps_proof=True)


def install(host: Observation, required: Requirements) -> list[Step]:
    """The files that must be there before the driver comes up."""
    if required.method == "container":
        refuse_for(host, "a container")
    steps, platform = _options_file(host), life_cycle_of(host.facts)
    if module_options.need_reboot(host):
        if required.kept_driver:
            module_options.check_names(host)
        if required.kept_driver and not required.toolkit:
            platform.check_reboot(host, "gpu_module_options")
    if module_options.need_reboot(host) or (host.is_image and module_options.content(host, is_final=True) and steps):
        steps += platform.rebuild_initramfs(host, "boot.initramfs", _paths.MODULE_OPTIONS)
    return [*steps, *_persistence_file(host), *(_power_files(host) if host.is_image else [])]


def _after_options(host: Observation, required: Requirements) -> list[Step]:
    steps = []
    if host.settings.module_options and (required.reboot or not required.kept_driver):
        steps.append(Step("boot.options-check", "activate", "Check the modules' options", CheckModuleOptions()))
    if module_options.is_marked(host):
        content = module_options.content(host, is_final=True)
        entry = files.text_file(_paths.MODULE_OPTIONS, content) if content else {"path": _paths.MODULE_OPTIONS}
        steps.append(
            Step("boot.options-loaded", "activate", "Note that the options are in effect", ChangeFiles([entry]))
        )
    return steps


def activate(host: Observation, required: Requirements, has_booting: bool) -> list[Step]:
    """Once the driver is up. A limit is set before it is recorded, so that a run that is cut off does both again."""
    steps, recording, watts = _after_options(host, required), _power_files(host), host.settings.power_limit
    may_run = (host.facts["units"] or {}).get(_paths.PERSISTENCE_UNIT) == "active" or not required.kept_driver
    if may_run and not host.settings.persistence:
        steps.append(Step("boot.persistence-stop", "activate", "Stop nvidia-persistenced", StopPersistence()))
    if recording or (watts and has_booting):
        summary = f"Limit each GPU to {watts} W" if watts else "Give each GPU its default power limit"
        steps.append(Step("boot.power", "activate", summary, SetPowerLimit(watts), keeps_proof=True))
    return [*steps, *recording]
