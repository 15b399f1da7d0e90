"""What a node's sources have that is newer than its driver and its toolkit."""

from __future__ import annotations

import re
from dataclasses import replace

from ...module_utils._types import Json
from ...module_utils._versions import DKMS_PACKAGES, branch_of, version_key
from .._data import gpus, pins
from .._driver import choice
from .._model.driver import Driver
from .._model.observation import Observation
from .._model.requirements import Requirements
from .._model.status import Newer
from .._plan import method, versions
from .._platforms.ostree.rpmfusion import AKMOD
from .._platforms.registry import life_cycle_of


def question(host: Observation) -> Json | None:
    """The arguments for repository_survey: those of a fresh node with the same method."""
    platform, driver = life_cycle_of(host.facts), versions.installed_driver(host.facts)
    came_by = method.present(host.facts)
    if not (driver and came_by and platform.COMPILES) or host.settings.bundle:
        return None
    as_files = came_by == "prebuilt" or not platform.has_toolkit_repository(host, came_by)
    kept = None if came_by == "packages" else driver
    required = Requirements(kept, pins.TOOLKIT_VERSION, reboot=False, method=came_by, toolkit_as_files=as_files)
    return platform.question(replace(host, settings=replace(host.settings, update_os=False)), required)


def _answers(host: Observation) -> list[Json]:
    return [answer for kind in ("repositories", "own") for answer in host.survey.get(kind, {}).values()]


def _listed(host: Observation, pattern: str) -> set[str]:
    packages = (package for answer in _answers(host) for package in answer["packages"] or [])
    return {package["version"] for package in packages if re.fullmatch(pattern, package["name"])}


def _fits(host: Observation, version: str) -> bool:
    offers = (Driver(branch_of(version), flavor) for flavor in gpus.flavors_of(branch_of(version)))
    return any(not choice.misfit(offer, host.target) for offer in offers)


def _later(found: set[str], present: str | None) -> list[str]:
    return sorted((one for one in found if present and version_key(one) > version_key(present)), key=version_key)


def of(host: Observation) -> Newer:
    """What comes from the controller is as new as this collection's pins."""
    came_by, driver = method.present(host.facts), versions.installed_driver(host.facts)
    drivers = set(pins.DRIVER_VERSIONS) if came_by == "prebuilt" else _listed(host, f"{DKMS_PACKAGES}|{AKMOD}")
    listed = _listed(host, pins.TOOLKIT_PACKAGES[0])
    toolkits = {one for one in listed if re.fullmatch(r"[\d.]+", one)} or {pins.TOOLKIT_VERSION}

    # A release is in only some of the repositories that are asked, so an error counts only if none has it.
    is_missing = (came_by == "packages" and not drivers) or not (listed or drivers)
    errors = [answer["error"] for answer in _answers(host) if answer["error"] and is_missing]
    later = _later(drivers, driver.version if driver else None)
    return {
        "driver": list({branch_of(one): one for one in later if _fits(host, one)}.values()),
        "toolkit": next(reversed(_later(toolkits, versions.installed_toolkit(host.facts))), None),
        "error": next(iter(errors), None),
    }
