"""Taking our layer off an rpm-ostree node, so that it cannot stall an upgrade of the OS."""

from __future__ import annotations

from ...module_utils import _paths
from ...module_utils._facts.types import DeploymentFacts, Facts
from ...module_utils._versions import OWN_DRIVER
from .._data import platforms
from .._model.facts import ostree_of
from .._model.host_operations import ConfigureRuntime, Reboot
from .._model.module_calls import StageDeployment
from .._model.observation import Observation
from .._model.plan import NodePlan
from .._model.step import Disruption, Step
from .._model.supply import FABRIC_MANAGER
from .._runtime.providers import PROVIDERS
from . import files, journal, ostree, services, traces
from .guard import guarded

_EVERYTHING = f"{ostree.DRIVER_REQUESTS}|{ostree.TOOLKIT_REQUESTS}|{FABRIC_MANAGER}"
_BY_REPOSITORY = {"rpmfusion-updates": ostree.DRIVER_REQUESTS, "toolkit": ostree.TOOLKIT_REQUESTS}


def our_requests(host: Observation, deployment: DeploymentFacts) -> list[str]:
    """The journal names our requests. Without it, they bear our name or come from our repositories or files."""
    facts = host.facts
    journaled = (facts["journal"] or {}).get("requests", [])
    found = [request for request in ostree.requests_like(deployment, _EVERYTHING) if request in journaled]
    if not traces.lacks_record(facts):
        return found
    patterns = [pattern for name, pattern in _BY_REPOSITORY.items() if traces.has_repository(facts, name)]
    found += ostree.requests_like(deployment, "|".join(["gpuready-.*", *patterns]))
    if ostree.requests_like(deployment, OWN_DRIVER) or _paths.CONTAINER_UNIT_FILE in facts["files"]:
        found += ostree.requests_like({**deployment, "packages": []}, ostree.TOOLKIT_REQUESTS)
    return [request for request in ostree.requests_like(deployment, ".*") if request in found]


def unlayer(host: Observation, requests: list[str], arguments: list[str]) -> Step:
    operation = StageDeployment(
        state="absent",
        packages=requests,
        kernel_arguments=arguments,
        pending=host.settings.pending_deployment,
        timeout=host.settings.install_timeout,
    )
    diff = {
        "before_header": "booted deployment",
        "after_header": "next deployment",
        "before": "".join(f"{request}\n" for request in (*requests, *arguments)),
        "after": "",
    }
    summary = f"Stage a locked deployment without {', '.join([*requests, *arguments])}"
    return Step("driver.unlayer", "stage", summary, operation, diffs=(diff,))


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


def layered(host: Observation) -> list[str]:
    """Our requests in the booted deployment and in the next."""
    deployments = (ostree_of(host.facts)["booted"], ostree.base_of(host))
    return list(dict.fromkeys(request for deployment in deployments for request in our_requests(host, deployment)))


def _steps(host: Observation) -> list[Step]:
    journal.check(host)
    facts, requests = host.facts, layered(host)
    # Only once the node is drained: until then a run can stop, and the booted layer must still resolve.
    repositories = files.delete("driver.repositories", "Remove our repositories", _paths.WATCHED_PATTERNS, facts)
    if not requests:
        return [*repositories, *([ostree.tidy_up(host)] if ostree.needs_tidying(host) else [])]
    ostree.check_pending(host)
    links = (_paths.BOOT_UNIT_LINK, _paths.CONTAINER_UNIT_LINK, *services.LINKS.values())
    return [
        *ostree.drop_unwanted_update(host),
        unlayer(host, requests, []),
        *repositories,
        *release_runtime(facts),
        *files.delete("boot.files", "Disable the units that set the GPUs up", links, facts),
        Step("boot.reboot", "activate", "Reboot", Reboot(into_deployment=True), disruption="reboot"),
        ostree.tidy_up(host),
    ]


def _notices(host: Observation) -> list[str]:
    base = ostree.base_of(host)
    others = [request for request in ostree.requests_like(base, ".*") if request not in our_requests(host, base)]
    return [f"These layers are not ours and stay, and can stall an upgrade too: {', '.join(others)}."] if others else []


@guarded
def plan_removal(host: Observation) -> NodePlan:
    """The kernel arguments stay, so that nouveau does not take the card in the meantime."""
    if not host.facts["os"]["immutable"]:
        notice = f"{platforms.describe(host.facts)} has no host layer to remove, so it is left as it is."
        return NodePlan(notices=[notice], result="host-only")
    return NodePlan(steps=[*_steps(host), *journal.closing(host)], notices=_notices(host), result="removed")
