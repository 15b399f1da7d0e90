"""The steps that bring the GPUs up, now and at every boot."""

from __future__ import annotations

from ...module_utils import _paths
from . import container, files, services
from .model import Call, Observation, Step
from .provider import Needs, Packages

_START_SECONDS = 300


def steps(node: Observation, lacks: Needs, packages: Packages) -> list[Step]:
    facts, daemons, in_container = node.facts, services.units(node, lacks), lacks.method == "container"
    unit = files.shipped("gpuready-container-devices.service" if in_container else _paths.BOOT_UNIT)
    wanted = [
        files.text_file(_paths.BOOT_SCRIPT, files.shipped("gpuready-devices"), "0755"),
        files.text_file(_paths.BOOT_UNIT_FILE, unit),
        files.text_file(_paths.CDI_REFRESH_DROP_IN, files.shipped("gpuready-cdi-refresh.conf")),
        files.link(_paths.BOOT_UNIT_LINK, _paths.BOOT_UNIT_FILE),
        *(container.unit_files(node) if in_container else []),
        *(
            files.link(services.LINKS[n], path)
            for n, path in daemons.items()
            if services.LINKS[n] not in facts["files"]
        ),
    ]
    found = services.license_steps(node, lacks)
    found += files.write("boot.files", "activate", "Enable the units that set the GPUs up at every boot", wanted, facts)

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
