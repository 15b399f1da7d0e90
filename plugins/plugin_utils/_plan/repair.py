"""Bringing back the files of a driver or toolkit that stays, without which no GPU pod starts."""

from __future__ import annotations

import os
from dataclasses import replace

from ...module_utils._versions import OWN_DRIVER
from .._data import pins, platforms
from .._errors import Refusal
from . import ostree
from .model import Call, Json, Observation, Step
from .provider import Needs, Packages

_MARK = "gpuready.redeploy"


def damage(facts: Json) -> dict[str, str | None]:
    """Facts that were saved for a bundle may not tell."""
    return dict(facts.get("damage") or {})


def _lasting(node: Observation, lacks: Needs, packages: Packages) -> dict[str, str | None]:
    """The damage that the plan's other steps would leave."""

    def lasts(package: str | None) -> bool:
        if package in pins.TOOLKIT_PACKAGES:
            return not lacks.toolkit or node.facts["packages"][package] == lacks.toolkit
        is_same = package != OWN_DRIVER and node.facts["packages"].get(package) == packages.driver.version
        return bool(lacks.driver) or is_same

    return {path: package for path, package in damage(node.facts).items() if lasts(package)}


def _redeploy(node: Observation, summary: str) -> list[Step]:
    """A change of kernel arguments has rpm-ostree assemble the same packages anew, from its own cache."""
    settings = node.settings
    args = {"kernel_arguments": [_MARK], "pending": settings.pending_deployment, "timeout": settings.install_timeout}
    args |= {"lock_finalization": True, "resume_zincati": False}
    unmark = Call("rpm_ostree", {**args, "state": "absent"})
    return [
        Step("driver.repair", "stage", f"Stage the same deployment anew, {summary}", Call("rpm_ostree", args)),
        Step("driver.repair-mark", "stage", f"Take the kernel argument {_MARK} out of it again", unmark),
    ]


def _reinstall(node: Observation, names: list[str], summary: str) -> Step:
    ours = [os.path.basename(path).removesuffix(".repo") for path in node.facts["files"] if path.endswith(".repo")]
    args = {
        "packages": names,
        "reinstall": True,
        "enablerepo": ours,
        "disablerepo": ["*"] if platforms.platform_of(node.facts).vault else [],
        "timeout": node.settings.install_timeout,
    }
    return Step("driver.repair", "activate", f"Install {', '.join(names)} again, {summary}", Call("os_packages", args))


def add(node: Observation, lacks: Needs, packages: Packages) -> Packages:
    """Raises Refusal for a driver that is not ours to install."""
    found = _lasting(node, lacks, packages)
    of_driver = {path: package for path, package in found.items() if package not in pins.TOOLKIT_PACKAGES}
    if lacks.method == "container":
        found = {path: package for path, package in found.items() if path not in of_driver}  # Its next start does.
    elif of_driver and lacks.method == "preinstalled":
        raise Refusal(
            f"Its driver is not ours, and no GPU pod can start without a whole {', '.join(of_driver)}.",
            "Repair it with the tool that installed it.",
        )
    if not found or packages.deployment:
        return packages
    summary = f"to bring back {', '.join(found)}"
    if not node.facts["os"]["immutable"]:
        step = _reinstall(node, sorted(set(filter(None, found.values()))), summary)
        return replace(packages, steps=[*packages.steps, step])
    ostree.check_pending(node)
    others = [step for step in packages.steps if step.id != "driver.tidy"]
    return replace(packages, steps=[*others, *_redeploy(node, summary), ostree.tidy_up(node)], deployment=True)
