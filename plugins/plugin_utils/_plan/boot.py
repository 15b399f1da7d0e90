"""The steps that bring the GPUs up, now and at every boot."""

from __future__ import annotations

from ...module_utils import _paths
from ...module_utils._types import Json
from .._model.observation import Observation
from .._model.step import Call, Step
from . import cdi_spec, container, files, services
from .provider import Needs, Packages

_START_SECONDS = 300


def _files(node: Observation, units: list[Json]) -> list[Step]:
    """A change that leaves our units alone needs no reload of systemd, and so no drain."""
    script = files.text_file(_paths.BOOT_SCRIPT, files.shipped("gpuready-devices"), "0755")
    others, summary = [script, *cdi_spec.wanted_files(node)], "Enable the units that set the GPUs up at every boot"
    if files.write("boot.files", "activate", summary, units, node.facts):
        return files.write("boot.files", "activate", summary, [*others, *units], node.facts)
    return files.write("boot.script", "activate", "Update what sets the GPUs up at every boot", others, node.facts)


def steps(node: Observation, lacks: Needs, packages: Packages) -> list[Step]:
    facts, daemons, in_container = node.facts, services.units(node, lacks), lacks.method == "container"
    unit = files.shipped("gpuready-container-devices.service" if in_container else _paths.BOOT_UNIT)
    wanted = [
        files.text_file(_paths.BOOT_UNIT_FILE, unit),
        files.link(_paths.BOOT_UNIT_LINK, _paths.BOOT_UNIT_FILE),
        *(container.unit_files(node) if in_container else []),
        *(
            files.link(services.LINKS[n], path)
            for n, path in daemons.items()
            if services.LINKS[n] not in facts["files"]
        ),
    ]
    found = services.license_steps(node, lacks)
    found += [*_files(node, wanted), *cdi_spec.switch_off(node)]

    units = [*([_paths.CONTAINER_UNIT] if in_container else []), _paths.BOOT_UNIT, *daemons]
    # A driver container compiles at each start.
    args = {"units": units, "timeout": node.settings.install_timeout if in_container else _START_SECONDS}
    is_up = all((facts["units"] or {}).get(name) == "active" for name in units)
    has_new_packages = lacks.toolkit or any(step.id == "driver.files" for step in packages.steps)
    if packages.deployment or packages.kernel or lacks.reboot:
        call = Call("reboot", {"into_deployment": packages.deployment, "into": packages.kernel})
        found.append(Step("boot.reboot", "activate", "Reboot", call, disruption="reboot"))
        found.append(Step("boot.check", "activate", "Check that the GPUs came up", Call("gpu_units", args)))
    elif (
        found
        or has_new_packages
        or not is_up
        or not facts["driver"]["loaded"]
        or facts["driver"]["missing_device_nodes"]
    ):
        call = Call("gpu_units", {**args, "start": True})
        found.append(Step("boot.start", "activate", "Load the driver and create the device nodes", call))
    return found
