"""The steps that bring the GPUs up, now and at every boot."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils import _paths
from ...module_utils._facts.types import Facts
from ...module_utils._types import Json
from .._driver import container, services
from .._model import files
from .._model.host_operations import Reboot
from .._model.module_calls import AwaitUnits, InstallPackages, UnloadModules
from .._model.observation import Observation
from .._model.requirements import Packages, Requirements
from .._model.step import Step
from .._platforms.registry import life_cycle_of
from . import cdi_spec, tuning


def _script_path(host: Observation) -> str:
    """A bootable container image has nothing in /usr/local, which on CoreOS is the machine's own."""
    platform = life_cycle_of(host.facts)
    is_for_container = host.is_image and platform.HAS_CONTAINER_IMAGES
    if is_for_container or _paths.IMAGE_BOOT_SCRIPT in host.facts["files"] or not platform.HAS_USR_LOCAL:
        return _paths.IMAGE_BOOT_SCRIPT
    return _paths.BOOT_SCRIPT


def _unit(host: Observation, name: str) -> str:
    """SELinux does not let systemd execute a file in /etc."""
    if _script_path(host) == _paths.BOOT_SCRIPT:
        return files.shipped(name)
    return files.shipped(name).replace(_paths.BOOT_SCRIPT, f"/bin/sh {_paths.IMAGE_BOOT_SCRIPT}")


def _files(host: Observation, units: list[Json]) -> list[Step]:
    """A change that leaves our units alone needs no reload of systemd, and so no drain."""
    script = files.text_file(_script_path(host), files.shipped("gpuready-devices"), "0755")
    others, summary = [script, *cdi_spec.wanted_files(host)], "Enable the units that set the GPUs up at every boot"
    if files.write("boot.files", "activate", summary, units, host.facts):
        (step,) = files.write("boot.files", "activate", summary, [*others, *units], host.facts)
        return [replace(step, disturbs_gpu_pods=True)]
    summary = "Update what sets the GPUs up at every boot"
    return files.write("boot.script", "activate", summary, others, host.facts, keeps_proof=True)


def _are_gpus_up(facts: Facts) -> bool:
    driver, states = facts["driver"], (facts["units"] or {}).values()
    return bool(driver["loaded"]) and not driver["missing_device_nodes"] and "failed" not in states


def install(host: Observation, required: Requirements) -> list[Step]:
    """The steps that write the units and what those read. They start nothing."""
    facts, in_container = host.facts, required.method == "container"
    unit = _unit(host, "gpuready-container-devices.service" if in_container else _paths.BOOT_UNIT)
    links = {services.LINKS[name]: path for name, path in services.units(host, required).items()}
    wanted = [
        files.text_file(_paths.BOOT_UNIT_FILE, unit),
        files.link(_paths.BOOT_UNIT_LINK, _paths.BOOT_UNIT_FILE),
        *(container.unit_files(host) if in_container else []),
        *(files.link(link, path) for link, path in links.items() if link not in facts["files"]),
    ]
    steps = [*services.license_steps(host, required), *_files(host, wanted), *cdi_spec.switch_off(host)]
    return [*steps, *tuning.install(host, required)]


def activate(host: Observation, required: Requirements, packages: Packages, written: list[Step]) -> list[Step]:
    """The steps that put the packages, and the files that `written` has for the units, to work."""
    facts, in_container = host.facts, required.method == "container"
    daemons = [n for n in services.units(host, required) if host.tends("driver") or services.LINKS[n] in facts["files"]]
    if not host.tends("driver") and _paths.PERSISTENCE_OFF in facts["files"]:
        daemons = [name for name in daemons if name != _paths.PERSISTENCE_UNIT]
    units = [*([_paths.CONTAINER_UNIT] if in_container else []), _paths.BOOT_UNIT, *daemons]
    # A driver container compiles at each start.
    check = AwaitUnits(units=units, timeout=host.settings.install_timeout) if in_container else AwaitUnits(units=units)
    if packages.deployment or packages.kernel or required.reboot:
        reboot = Reboot(into_deployment=packages.deployment, into=packages.kernel)
        return [
            Step("boot.reboot", "activate", "Reboot", reboot, disruption="reboot"),
            Step("boot.check", "activate", "Check that the GPUs came up", check),
        ]
    summary = "Load the driver and create the device nodes"
    if required.unload:
        unload = Step("boot.unload", "activate", "Unload the driver that has the GPUs", UnloadModules())
        start = Step("boot.start", "activate", summary, replace(check, start=True))
        return [replace(unload, disturbs_gpu_pods=True), start]

    operations = (step.operation for step in packages.steps)
    has_new_packages = required.toolkit or any(isinstance(one, InstallPackages) and one.files for one in operations)
    is_loaded = facts["driver"]["loaded"] and not facts["driver"]["missing_device_nodes"]
    is_up = is_loaded and all((facts["units"] or {}).get(name) == "active" for name in units)
    if not (written or has_new_packages or (host.tends("driver") and not is_up)):
        return []
    # The unit of a node whose GPUs are up is started only to run its new script.
    is_rerun = _are_gpus_up(facts) and any(step.keeps_proof for step in written)
    return [Step("boot.start", "activate", summary, replace(check, start=True), keeps_proof=is_rerun)]
