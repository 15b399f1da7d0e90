"""Taking our layer off an rpm-ostree node, so that it cannot stall an upgrade of the OS."""

from __future__ import annotations

from ...module_utils import _paths
from ...module_utils._facts.types import Facts
from .._data import platforms
from .._driver import services
from .._model import files
from .._model.host_operations import ConfigureRuntime, Reboot
from .._model.module_calls import StageDeployment
from .._model.observation import Observation
from .._model.plan import NodePlan
from .._model.step import Disruption, Step, any_does
from .._platforms.registry import life_cycle_of
from .._runtime.providers import PROVIDERS
from . import journal
from .guard import guarded


def release_runtime(facts: Facts) -> list[Step]:
    """A runtime whose config names a program that is gone may start no pod at all."""
    runtime = facts["runtime"]
    if not runtime or runtime["name"] not in PROVIDERS:
        return []
    edit = PROVIDERS[runtime["name"]](runtime, "absent")
    if not edit.changed:
        return []
    restarts = edit.restart_needed and bool(runtime["running"])
    operation = ConfigureRuntime(runtime["name"], state="absent", restart=restarts)
    summary, evicts = f"Take our settings out of {runtime['name']}", restarts and bool(runtime.get("restart_evicts"))
    disruption: Disruption = "runtime" if restarts else "none"
    return [Step("runtime.config", "activate", summary, operation, tuple(edit.diffs), disruption, evicts)]


@guarded
def plan_removal(host: Observation) -> NodePlan:
    facts, platform = host.facts, life_cycle_of(host.facts)
    if not (unlayering := platform.remove_layer(host)):
        notice = f"{platforms.describe(facts)} has no host layer to remove, so it is left as it is."
        return NodePlan(notices=[notice], result="host-only")
    journal.check(host)
    steps = [step for step in unlayering.steps if not step.tidies_up]
    if any_does(steps, StageDeployment):
        links = (_paths.BOOT_UNIT_LINK, _paths.CONTAINER_UNIT_LINK, *services.LINKS.values())
        steps += [
            *release_runtime(facts),
            *files.delete("boot.files", "Disable the units that set the GPUs up", links, facts),
            Step("boot.reboot", "activate", "Reboot", Reboot(into_deployment=True), disruption="reboot"),
        ]
    steps += [*(step for step in unlayering.steps if step.tidies_up), *journal.closing(host)]
    return NodePlan(steps=steps, notices=unlayering.notices, result="removed")
