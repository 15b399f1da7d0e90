"""Bringing back the files of a driver or toolkit that stays, without which no GPU pod starts."""

from __future__ import annotations

from ...module_utils._versions import OWN_DRIVER
from .._data import pins
from .._errors import Blocker
from .._model.facts import damage
from .._model.observation import Observation
from .._model.requirements import Packages, Requirements
from .._platforms.registry import life_cycle_of


def _lasting(host: Observation, required: Requirements, packages: Packages) -> dict[str, str | None]:
    """The damage that the plan's other steps would leave."""

    def lasts(package: str | None) -> bool:
        if package in pins.TOOLKIT_PACKAGES:
            return not required.toolkit or host.facts["packages"][package] == required.toolkit
        is_same = package != OWN_DRIVER and host.facts["packages"].get(package or "") == packages.driver.version
        return bool(required.kept_driver) or is_same

    return {path: package for path, package in damage(host.facts).items() if lasts(package)}


def add(host: Observation, required: Requirements, packages: Packages) -> Packages:
    """Raises Blocker for a driver that is not ours to install, and for damage that a new deployment would have too."""
    found = _lasting(host, required, packages)
    of_driver = {path: package for path, package in found.items() if package not in pins.TOOLKIT_PACKAGES}
    of_toolkit = {path: package for path, package in found.items() if path not in of_driver}
    if required.method == "container":
        of_driver = {}  # Its next start brings them back.
    if not host.tends("toolkit"):
        of_toolkit = {}
    if of_driver and required.method == "preinstalled":
        raise Blocker(
            f"Its driver is not ours, and no GPU pod can start without a whole {', '.join(of_driver)}.",
            "Repair it with the tool that installed it.",
        )
    if not (of_driver or of_toolkit):
        return packages
    return life_cycle_of(host.facts).repair(host, packages, of_driver, of_toolkit)
