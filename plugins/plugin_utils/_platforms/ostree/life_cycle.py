"""Fedora CoreOS and CentOS Stream CoreOS, where each change is a new deployment and the old one is the way back."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import ClassVar

from ....module_utils._facts.types import Facts
from ....module_utils._types import Json
from ....module_utils._versions import OWN_DRIVER
from ..._data import gpus, platforms
from ..._driver import choice
from ..._errors import Blocker
from ..._model.driver import Driver
from ..._model.facts import ostree_of
from ..._model.module_calls import StageDeployment
from ..._model.observation import Observation
from ..._model.requirements import Packages, Requirements
from ..._model.step import Step, any_does
from ..._model.supply import BuildContainer
from ..._model.target import Target
from ..life_cycle import Damage, LifeCycle, Removal, Unlayering
from . import build_container, from_image, layer, os_update, removal, rpmfusion

_MARK = "gpuready.redeploy"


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


def _lacks_repositories(facts: Facts) -> bool:
    """Those of an ended Fedora have gone, and layers from repositories stall the upgrades of OKD."""
    return platforms.platform_of(facts).family != "fedora" or platforms.release_of(facts) < platforms.FEDORA_MAINTAINED


def _needs_patches(target: Target) -> bool:
    return any(gpus.needs_patches(gpus.support(gpu).last_branch, target.kernel) for gpu in target.gpus)


class Ostree(LifeCycle):
    SPACE: ClassVar[dict[str, int]] = {"/var": 3072}
    SWITCHES_METHODS = True
    COMPILES_ON_HOST = False
    HAS_CONTAINER_IMAGES = True
    ARMING = "Pin the booted deployment"

    def known_driver(self, host: Observation) -> Driver:
        return choice.choose(rpmfusion.known_offers(host), host)

    def owns_driver(self, facts: Facts) -> bool:
        return any(re.fullmatch(rpmfusion.AKMOD, name) for name in facts["packages"])

    def has_driver_in_image(self, facts: Facts) -> bool:
        state = facts["ostree"]
        return bool(state and OWN_DRIVER in facts["packages"] and not layer.requests_like(state["booted"], OWN_DRIVER))

    def kernel_of(self, host: Observation) -> str:
        return layer.kernel_of(host)

    def prefers_prebuilt(self, host: Observation) -> bool:
        """An akmod moves on with each OS update, and Fabric Manager would not."""
        return host.target.has_nvswitches or (_lacks_repositories(host.facts) and not _needs_patches(host.target))

    def has_toolkit_repository(self, host: Observation, method: str) -> bool:
        return method == "packages" or not _lacks_repositories(host.facts)

    def outdates(self, host: Observation, driver: Driver) -> bool:
        return os_update.applies(host)

    def library_home(self, facts: Facts) -> str:
        return ""

    def updates_os(self, method: str) -> bool:
        return method != "container"

    def awaits_update(self, host: Observation) -> bool:
        return os_update.awaits_fetch(host)

    def held_updates(self, host: Observation, method: str | None) -> list[str]:
        return layer.held_updates(ostree_of(host.facts), self.can_update(host, method))

    def as_updated(self, host: Observation) -> Facts:
        return os_update.as_updated(host)

    def question(self, host: Observation, required: Requirements) -> Json | None:
        return None if self.has_driver_in_image(host.facts) else layer.question(host, required)

    def install(self, host: Observation, required: Requirements) -> Packages:
        if self.has_driver_in_image(host.facts):
            from_image.require_the_rest(host, required)
        return layer.plan(host, required, self.can_update(host, required.method))

    def repair(self, host: Observation, packages: Packages, of_driver: Damage, of_toolkit: Damage) -> Packages:
        paths = [*of_driver, *of_toolkit]
        if spoiled := [path for path in paths if path in host.facts.get("damage_in_store", ())]:
            raise Blocker(
                f"rpm-ostree's own copy of {', '.join(spoiled)} is damaged too, and it would put that in each "
                "deployment.",
                "Run uninstall.yml, drop the copy with `rpm-ostree cleanup --rollback` on the node, and run again.",
            )
        if packages.deployment:
            return packages
        layer.check_pending(host)
        others = [step for step in packages.steps if step.phase != "finish"]
        if layer.staged_changes(host, ".*") and layer.UNSTAGE not in others:
            others.insert(0, layer.UNSTAGE)
        return replace(packages, steps=[*others, *_redeploy(host, paths), layer.tidy_up(host)], deployment=True)

    def build_container(self, host: Observation, kernel: str) -> BuildContainer:
        return build_container.of(host, kernel)

    def lacks_build_tools(self, host: Observation, driver: Driver | None) -> bool:
        return False

    def booted(self, facts: Facts) -> str:
        return ostree_of(facts)["booted"]["name"]

    def previous_boot(self, host: Observation) -> str | None:
        name, state = (host.facts["journal"] or {}).get("way_back"), host.facts["ostree"]
        if not (name and state):
            return None
        base = {**state["other_bases"], state["booted"]["name"]: state["booted"]["base"]}.get(name)
        return name if base and (host.settings.update_os or base == state["booted"]["base"]) else None

    def changes_software_by_boot(self, host: Observation) -> bool:
        return self.booted(host.facts) != self.previous_boot(host)

    def failed_deployment(self, facts: Facts, previous: str) -> str | None:
        return None if self.booted(facts) == previous else self.booted(facts)

    def check_reboot(self, host: Observation, purpose: str) -> None:
        """gpu_pending_deployment acts only where a deployment is staged."""
        if foreign := ostree_of(host.facts)["foreign_changes"]:
            raise Blocker(
                f"Someone else's deployment is pending, with {', '.join(foreign)}. The reboot for {purpose} would "
                "activate it.",
                "Let it finish first, or drop it with `rpm-ostree cleanup --pending`.",
            )

    def keeps_staging(self, facts: Facts) -> bool:
        return bool(ostree_of(facts)["pending"])

    def while_staged(self) -> str:
        return "Its OS is not updated meanwhile, and a reboot by hand only discards the staged deployment."

    def tidy_up(self, host: Observation) -> list[Step]:
        return [layer.tidy_up(host)] if layer.needs_tidying(host) else []

    def abandon(self, host: Observation) -> list[Step]:
        return [layer.tidy_up(host)]

    def remove_layer(self, host: Observation) -> Unlayering:
        return removal.remove_layer(host)

    def uninstall(self, host: Observation) -> Removal:
        steps = removal.uninstall(host)
        unlayers = any_does(steps, StageDeployment)
        return Removal(steps, takes_driver=unlayers, reboots=unlayers)
