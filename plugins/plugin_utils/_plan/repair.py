"""Bringing back the files of a driver or toolkit that stays, without which no GPU pod starts."""

from __future__ import annotations

import os
from dataclasses import replace

from ...module_utils._facts.types import Facts
from ...module_utils._versions import OWN_DRIVER
from .._data import pins, platforms
from .._errors import Blocker
from .._model.module_calls import InstallPackages, StageDeployment
from .._model.observation import Observation
from .._model.step import Step
from . import ostree
from .provider import Packages, Requirements

_MARK = "gpuready.redeploy"
_TOOLKIT_REPOSITORY = "gpuready-toolkit"


def damage(facts: Facts) -> dict[str, str | None]:
    """Facts that were saved for a bundle may not tell."""
    return dict(facts.get("damage") or {})


def half_installed(facts: Facts) -> set[str]:
    """The packages whose unpacking was cut off. They count as ours, and must be installed again."""
    return set(facts.get("half_installed") or ())


def _lasting(host: Observation, required: Requirements, packages: Packages) -> dict[str, str | None]:
    """The damage that the plan's other steps would leave."""

    def lasts(package: str | None) -> bool:
        if package in pins.TOOLKIT_PACKAGES:
            return not required.toolkit or host.facts["packages"][package] == required.toolkit
        is_same = package != OWN_DRIVER and host.facts["packages"].get(package or "") == packages.driver.version
        return bool(required.kept_driver) or is_same

    return {path: package for path, package in damage(host.facts).items() if lasts(package)}


def _redeploy(host: Observation, paths: list[str]) -> list[Step]:
    """A change of kernel arguments has rpm-ostree assemble the same packages anew, from its own cache."""
    settings = host.settings
    mark = StageDeployment(
        kernel_arguments=[_MARK], pending=settings.pending_deployment, timeout=settings.install_timeout
    )
    summary = f"Stage the same deployment anew, to bring back {', '.join(paths)}"
    unmark = replace(mark, state="absent")
    return [
        Step("driver.repair", "stage", summary, mark),
        Step("driver.repair-mark", "stage", f"Take the kernel argument {_MARK} out of it again", unmark),
    ]


def _reinstall(host: Observation, part: str, found: dict[str, str | None]) -> list[Step]:
    """The CUDA repository has the toolkit too, under a key that it does not name, and dnf's reinstall heeds no cost."""
    names = sorted(set(filter(None, found.values())))
    ours = [os.path.basename(path).removesuffix(".repo") for path in host.facts["files"] if path.endswith(".repo")]
    is_apart = part == "toolkit" and _TOOLKIT_REPOSITORY in ours
    if not names:
        return []
    operation = InstallPackages(
        packages=names,
        reinstall=True,
        enablerepo=[_TOOLKIT_REPOSITORY] if is_apart else ours,
        disablerepo=["*"] if is_apart or platforms.platform_of(host.facts).vault else [],
        timeout=host.settings.install_timeout,
    )
    summary = f"Install {', '.join(names)} again, to bring back {', '.join(found)}"
    return [Step(f"{part}.repair", "activate", summary, operation, disturbs_gpu_pods=True)]


def add(host: Observation, required: Requirements, packages: Packages) -> Packages:
    """Raises Blocker for a driver that is not ours to install, and for damage that a new deployment would have too."""
    found = _lasting(host, required, packages)
    of_driver = {path: package for path, package in found.items() if package not in pins.TOOLKIT_PACKAGES}
    of_toolkit = {path: package for path, package in found.items() if path not in of_driver}
    if required.method == "container":
        of_driver = {}  # Its next start brings them back.
    if of_driver and required.method == "preinstalled":
        raise Blocker(
            f"Its driver is not ours, and no GPU pod can start without a whole {', '.join(of_driver)}.",
            "Repair it with the tool that installed it.",
        )
    if spoiled := [path for path in (*of_driver, *of_toolkit) if path in host.facts.get("damage_in_store", ())]:
        raise Blocker(
            f"rpm-ostree's own copy of {', '.join(spoiled)} is damaged too, and it would put that in each deployment.",
            "Run uninstall.yml, drop the copy with `rpm-ostree cleanup --rollback` on the node, and run again.",
        )
    if not (of_driver or of_toolkit) or packages.deployment:
        return packages
    if not host.facts["os"]["immutable"]:
        steps = [*_reinstall(host, "driver", of_driver), *_reinstall(host, "toolkit", of_toolkit)]
        return replace(packages, steps=[*packages.steps, *steps])
    ostree.check_pending(host)
    others = [step for step in packages.steps if step.phase != "finish"]
    steps = [*_redeploy(host, [*of_driver, *of_toolkit]), ostree.tidy_up(host)]
    return replace(packages, steps=[*others, *steps], deployment=True)
