"""The systems whose packages are changed in place, and where the journal is the way back."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from typing import ClassVar

from ....module_utils._facts.types import Facts
from ....module_utils._paths import KERNEL_PIN
from ....module_utils._types import Json
from ....module_utils._versions import OWN_DRIVER, branch_of
from ..._data import platforms
from ..._driver import choice, prebuilt
from ..._model.driver import Driver
from ..._model.facts import half_installed, mutable_of
from ..._model.module_calls import InstallPackages
from ..._model.observation import Observation
from ..._model.requirements import Packages, Requirements
from ..._model.step import Step
from ..._model.supply import BuildContainer
from ..life_cycle import Damage, LifeCycle
from . import install, kernels, traces
from .catalog import Catalog
from .distribution import Distribution

_TOOLKIT_REPOSITORY = "gpuready-toolkit"
_LAGS = "Its mirror has no driver for its GPUs or of that branch, so the driver comes by the method prebuilt."


def _reinstall(host: Observation, part: str, found: Damage) -> list[Step]:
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


class Mutable(LifeCycle):
    SPACE: ClassVar[dict[str, int]] = {"/var": 1536, "/usr": 2048}
    SWITCHES_METHODS = False
    COMPILES_ON_HOST = True
    ARMING = "Note the running kernel"

    def __init__(self, distribution: Distribution) -> None:
        self._distribution = distribution

    def _lags_behind(self, host: Observation, offers: list[Driver]) -> bool:
        """Whether only prebuilt serves the GPUs in the wanted branch. No offer at all is a fault of the mirror."""
        settings = host.settings
        branch = branch_of(settings.driver_version) if settings.driver_version else settings.driver_branch
        fitting = [
            offer for offer in offers if branch in (None, offer.branch) and not choice.misfit(offer, host.target)
        ]
        if fitting or not offers or not self._distribution.LAGS_BEHIND:
            return False
        return settings.driver_method == "auto" and prebuilt.can_serve(host)

    def known_driver(self, host: Observation) -> Driver:
        offers = self._distribution.known_offers(host.facts)
        return prebuilt.choose(host) if self._lags_behind(host, offers) else choice.choose_steady(offers, host)

    def owns_driver(self, facts: Facts) -> bool:
        return any(re.fullmatch(self._distribution.PACKAGES, name) for name in facts["packages"])

    def kernel_of(self, host: Observation) -> str:
        return host.target.kernel

    def prefers_prebuilt(self, host: Observation) -> bool:
        """Only the survey tells. Its answer for the method packages also has all that a build needs."""
        found = host.survey.get("own", {}).get("manager", {}).get("packages") or []
        return self._lags_behind(host, self._distribution.offers(found))

    def has_toolkit_repository(self, host: Observation, method: str) -> bool:
        return self._distribution.HAS_TOOLKIT_REPOSITORY

    def outdates(self, host: Observation, driver: Driver) -> bool:
        """Whether dpkg was cut off in one of the driver's packages.

        One that we would not install again must not count, or each run would reboot.
        """
        for name in half_installed(host.facts):
            family = self._distribution.family(host, driver)
            if name in (OWN_DRIVER, *family.helpers) or re.fullmatch(family.names, name):
                return True
        return False

    def library_home(self, facts: Facts) -> str:
        return self._distribution.library_home(facts)

    def updates_os(self, method: str) -> bool:
        return self._distribution.UPDATES_KERNEL and method == "packages"

    def rebuild_initramfs(self, host: Observation, step_id: str, newer_than: str) -> list[Step]:
        return install.rebuild_initramfs(host, step_id, newer_than)

    def held_updates(self, host: Observation, method: str | None) -> list[str]:
        guard = self._distribution.GUARD_NOTICES if KERNEL_PIN in host.facts["files"] else ()
        return [*kernels.notices(host.facts, method, self.can_update(host, method)), *guard]

    def question(self, host: Observation, required: Requirements) -> Json | None:
        return Catalog(self._distribution, host, required).question()

    def install(self, host: Observation, required: Requirements) -> Packages:
        mutable_of(host.facts)  # A missing package manager is the cause of all else that could fail here.
        self._distribution.check(host, required)
        packages = install.plan(Catalog(self._distribution, host, required), self.can_update(host, required.method))
        if required.method == "prebuilt" and not required.kept_driver and self.prefers_prebuilt(host):
            return replace(packages, notices=[_LAGS, *packages.notices])
        return packages

    def repair(self, host: Observation, packages: Packages, of_driver: Damage, of_toolkit: Damage) -> Packages:
        steps = [*_reinstall(host, "driver", of_driver), *_reinstall(host, "toolkit", of_toolkit)]
        return replace(packages, steps=[*packages.steps, *steps])

    def build_container(self, host: Observation, kernel: str) -> BuildContainer:
        return self._distribution.build_container(host, kernel)

    def lacks_build_tools(self, host: Observation, driver: Driver | None) -> bool:
        return Catalog(self._distribution, host, Requirements(driver, None, reboot=False, compiles_here=True)).is_needed

    def booted(self, facts: Facts) -> str:
        return facts["kernel"]

    def previous_boot(self, host: Observation) -> str | None:
        kernel = (host.facts["journal"] or {}).get("way_back")
        return kernel if host.settings.update_os or kernel == host.facts["kernel"] else None

    def unrecorded_packages(self, host: Observation) -> list[str]:
        return traces.packages(self._distribution, host)
