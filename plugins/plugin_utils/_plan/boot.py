"""The steps that bring the GPUs up, now and at every boot."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils import _paths
from ...module_utils._facts.types import Facts
from ...module_utils._types import Json
from .._driver import container, services
from .._model import files
from .._model.host_operations import Reboot
from .._model.module_calls import AwaitUnits, InstallPackages
from .._model.observation import Observation
from .._model.requirements import Packages, Requirements
from .._model.step import Step
from . import cdi_spec


def _files(host: Observation, units: list[Json]) -> list[Step]:
    """A change that leaves our units alone needs no reload of systemd, and so no drain."""
    script = files.text_file(_paths.BOOT_SCRIPT, files.shipped("gpuready-devices"), "0755")
    others, summary = [script, *cdi_spec.wanted_files(host)], "Enable the units that set the GPUs up at every boot"
    if files.write("boot.files", "activate", summary, units, host.facts):
        (step,) = files.write("boot.files", "activate", summary, [*others, *units], host.facts)
        return [replace(step, disturbs_gpu_pods=True)]
    summary = "Update what sets the GPUs up at every boot"
    return files.write("boot.script", "activate", summary, others, host.facts, keeps_proof=True)


def _are_gpus_up(facts: Facts) -> bool:
    driver, states = facts["driver"], (facts["units"] or {}).values()
    return bool(driver["loaded"]) and not driver["missing_device_nodes"] and "failed" not in states


def steps(host: Observation, required: Requirements, packages: Packages) -> list[Step]:
    facts, daemons, in_container = host.facts, services.units(host, required), required.method == "container"
    unit = files.shipped("gpuready-container-devices.service" if in_container else _paths.BOOT_UNIT)
    wanted = [
        files.text_file(_paths.BOOT_UNIT_FILE, unit),
        files.link(_paths.BOOT_UNIT_LINK, _paths.BOOT_UNIT_FILE),
        *(container.unit_files(host) if in_container else []),
        *(
            files.link(services.LINKS[n], path)
            for n, path in daemons.items()
            if services.LINKS[n] not in facts["files"]
        ),
    ]
    found = services.license_steps(host, required)
    found += [*_files(host, wanted), *cdi_spec.switch_off(host)]

    units = [*([_paths.CONTAINER_UNIT] if in_container else []), _paths.BOOT_UNIT, *daemons]
    # A driver container compiles at each start.
    check = AwaitUnits(units=units, timeout=host.settings.install_timeout) if in_container else AwaitUnits(units=units)
    is_up = all((facts["units"] or {}).get(name) == "active" for name in units)
    operations = (step.operation for step in packages.steps)
    has_new_packages = required.toolkit or any(isinstance(one, InstallPackages) and one.files for one in operations)
    if packages.deployment or packages.kernel or required.reboot:
        reboot = Reboot(into_deployment=packages.deployment, into=packages.kernel)
        found.append(Step("boot.reboot", "activate", "Reboot", reboot, disruption="reboot"))
        found.append(Step("boot.check", "activate", "Check that the GPUs came up", check))
    elif (
        found
        or has_new_packages
        or not is_up
        or not facts["driver"]["loaded"]
        or facts["driver"]["missing_device_nodes"]
    ):
        # The unit of a node whose GPUs are up is started only to run its new script.
        is_rerun = _are_gpus_up(facts) and any(step.keeps_proof for step in found)
        summary = "Load the driver and create the device nodes"
        found.append(Step("boot.start", "activate", summary, replace(check, start=True), keeps_proof=is_rerun))
    return found
