"""The method container: the user's driver image under systemd and podman."""

from __future__ import annotations

import re
from dataclasses import replace

from ...module_utils import _paths
from ...module_utils._facts.types import Facts
from ...module_utils._kernel_module import version_of
from ...module_utils._types import Json
from ...module_utils._versions import branch_of
from .._data import gpus
from .._errors import Blocker
from .._model import files
from .._model.driver import Driver
from .._model.host_operations import PullDriverImage
from .._model.observation import Observation
from .._model.requirements import Requirements
from .._model.step import Step
from .._settings.values import driver_version_in
from . import choice


def in_unit(facts: Facts) -> tuple[str, str] | None:
    """The flavor and the image that the node runs."""
    text = facts["files"].get(_paths.CONTAINER_UNIT_FILE, {}).get("content", "")
    found = re.search(r"(?s)KERNEL_MODULE_TYPE=(\w+).*\s(\S+) --accept-license", text)
    return (found[1], found[2]) if found else None


def image(host: Observation) -> str:
    found = host.settings.driver_image or (in_unit(host.facts) or ("", ""))[1]
    if not found:
        raise Blocker(f"{_paths.CONTAINER_UNIT_FILE} no longer names an image.", "Set gpu_driver_image.")
    return found


def _flavor(host: Observation, branch: int) -> str:
    """The flavor to ask of the image. Not every image can load the firmware that the open modules need."""
    only_open = any(gpus.PROPRIETARY not in gpus.support(gpu).flavors for gpu in host.target.gpus)
    usual = gpus.OPEN if only_open or gpus.PROPRIETARY not in gpus.flavors_of(branch) else gpus.PROPRIETARY
    return host.settings.driver_flavor or (in_unit(host.facts) or (usual,))[0]


def choose(host: Observation) -> Driver:
    facts, name = host.facts, image(host)
    running = version_of(facts["driver"]["loaded"]) if (in_unit(facts) or ("", ""))[1] == name else None
    version = driver_version_in(name.partition("@")[0]) or host.settings.driver_version or running
    if not version:
        raise Blocker(f"The name {name} does not show its driver's version.", "Give it in gpu_driver_version.")
    offer = Driver(branch_of(version), _flavor(host, branch_of(version)), version)
    return choice.choose([offer], host)


def working_driver(host: Observation, is_unproved: bool) -> Driver | None:
    """The image has the last word on what is loaded, unless a run has ended between the new unit and its reboot."""
    driver, loaded = choose(host), host.facts["driver"]["loaded"]
    is_earlier = is_unproved and loaded not in (None, {"version": driver.version, "flavor": driver.flavor})
    if is_earlier or in_unit(host.facts) != (driver.flavor, image(host)):
        return None
    return replace(driver, branch=branch_of(loaded["version"]), **loaded) if loaded else driver


def check(host: Observation) -> None:
    if not host.facts["has_podman"]:
        raise Blocker(
            "It has no /usr/bin/podman to run a driver container with.", "Install podman, or use another method."
        )
    if host.settings.mig_layout:
        raise Blocker("gpu_mig_layout needs a driver on the host, and not a container.", "Use another method.")


def pull(host: Observation, required: Requirements) -> list[Step]:
    step = Step("driver.image", "stage", f"Pull {image(host)}", PullDriverImage(image(host)))
    return [step] if required.supplied else []


def unit_files(host: Observation) -> list[Json]:
    flavor, proxy = choose(host).flavor, host.settings.proxy
    # The images for Fedora read the second variable, and those for Enterprise Linux the first.
    variables = {"KERNEL_MODULE_TYPE": flavor, "OPEN_KERNEL_MODULES_ENABLED": str(flavor == gpus.OPEN).lower()}
    variables |= dict.fromkeys(("http_proxy", "https_proxy"), re.sub(r"[^\w:/.\[\]-]", "", proxy)) if proxy else {}
    options = " ".join(f"--env={name}={value}" for name, value in variables.items())
    unit = files.shipped(_paths.CONTAINER_UNIT).replace("@OPTIONS@", options).replace("@IMAGE@", image(host))
    return [
        files.text_file(_paths.CONTAINER_UNIT_FILE, unit),
        files.link(_paths.CONTAINER_UNIT_LINK, _paths.CONTAINER_UNIT_FILE),
    ]
