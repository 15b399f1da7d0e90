"""One node's status, from its facts, its variables and the cluster."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress

from ...module_utils._types import Json
from .._cluster import nodes
from .._data import advisories, gpus, platforms
from .._driver import choice
from .._errors import CollectionError
from .._model.observation import Observation
from .._model.plan import NodePlan
from .._model.report import driver_entry
from .._model.status import Concern, NodeStatus
from .._offering import usage
from .._plan import versions
from .._platforms.registry import life_cycle_of
from .._settings.load import toolkit_cves
from . import drift, newer
from .cluster import Cluster


def _blank(host: Observation) -> NodeStatus:
    return {
        "host": host.name, "node": None, "os": None, "kernel": None, "gpus": {}, "usage": None, "installed": None,
        "driver": None, "driver_method": None, "toolkit": None, "proved_at": None, "drift": [], "reboot_owed": None,
        "held_updates": [], "cordoned_by_us": False, "cves": {"driver": [], "toolkit": []}, "end_of_life": None,
        "newer": None, "concerns": [], "result": "ok", "blockers": [], "notices": [],
    }  # fmt: skip


def _reboot_owed(host: Observation) -> str | None:
    state, staged = host.facts["driver"], (host.facts["journal"] or {}).get("staged")
    loaded, installed = state["loaded"], state["installed"]
    if staged:
        return f"A run with gpu_reboot: never has staged {staged.partition(', gpu_update_os')[0]}."
    if loaded and installed and loaded["version"] != installed["version"]:
        return f"Driver {loaded['version']} is loaded, and {installed['version']} is installed."
    return None


def _add_host(status: NodeStatus, host: Observation, plan: NodePlan) -> None:
    facts, settings = host.facts, host.settings
    driver, toolkit = versions.installed_driver(facts), versions.installed_toolkit(facts)
    # Until a reboot, the one that runs is the one that can be attacked.
    running = {module["version"] for module in (facts["driver"]["loaded"], facts["driver"]["installed"]) if module}
    status["os"], status["kernel"] = platforms.describe(facts), facts["kernel"]
    status["gpus"] = dict(Counter(map(gpus.short_name, host.target.gpus)))
    status["installed"] = {"driver": driver_entry(driver), "toolkit": toolkit}
    status["driver"], status["driver_method"], status["toolkit"] = driver_entry(plan.driver), plan.method, plan.toolkit
    status["drift"], status["reboot_owed"] = drift.on_host(host, plan), _reboot_owed(host)
    status["cves"] = {
        "driver": sorted({cve for version in running for cve in choice.driver_cves(settings, version)}),
        "toolkit": toolkit_cves(settings, toolkit) if toolkit else [],
    }
    if driver:
        status["end_of_life"] = advisories.ENDS.get(driver.branch)
    if driver and not advisories.is_assessed(driver.branch):
        status["notices"].append(
            f"NVIDIA's bulletins no longer cover branch {driver.branch}, so it may have more CVEs."
        )
    if lock := facts["lock"]:
        status["notices"].append(f"A run of {lock['run'].get('by')} has its lock, so it may be changing now.")
    with suppress(CollectionError):  # The plan has the same blocker.
        status["held_updates"] = life_cycle_of(facts).held_updates(host, plan.method) if platforms.find(facts) else []
    if settings.status_newer and not plan.blockers:
        status["newer"] = newer.of(host)


def _is_proved(host: Observation, k8s_node: Json) -> bool:
    """On this boot, and with these versions."""
    with suppress(CollectionError):
        return nodes.proof_key(host.facts, {}).items() <= (nodes.proof(k8s_node) or {}).items()
    return False


def _add_node(status: NodeStatus, host: Observation, plan: NodePlan, k8s_node: Json, cluster: Cluster) -> None:
    name, offered = nodes.name(k8s_node), usage.offered(k8s_node)
    in_use = cluster.in_use.get(name, Counter())
    status["node"], status["cordoned_by_us"] = name, nodes.cordoned_by_us(k8s_node)
    status["usage"] = {
        resource: {"offered": offered.get(resource, 0), "in_use": in_use[resource]}
        for resource in sorted({*offered, *in_use})
    }
    status["drift"] += drift.in_cluster(host, plan, k8s_node)
    status["drift"] += ["A run has cordoned it."] if status["cordoned_by_us"] else []
    if not plan.blockers and _is_proved(host, k8s_node):
        status["proved_at"] = nodes.proof_time(k8s_node)


def assess(host: Observation, cluster: Cluster) -> NodeStatus:
    status = _blank(host)
    if host.problems:
        status["blockers"] = [{"cause": error.cause, "fix": error.fix} for error in host.problems]
        return {**status, "concerns": ["unreachable"], "result": "unreachable"}
    if not host.has_gpu and host.is_prepared:
        gone = "We have set it up for a GPU, and its PCI bus no longer has one."
        return {**status, "drift": [gone], "concerns": ["drift"], "result": "drift"}
    if not host.has_gpu:
        return {**status, "result": "no-gpu"}

    plan = drift.plan(host)
    _add_host(status, host, plan)
    try:
        if cluster.identities:
            _add_node(status, host, plan, cluster.identities.match(host.facts), cluster)
    except CollectionError as error:
        status["drift"].append(error.cause)
    has: dict[Concern, object] = {
        "unreachable": cluster.problem,
        "drift": status["drift"],
        "cve": any(status["cves"].values()),
        "unproved": not status["proved_at"] and host.settings.cluster_mode != "host-only",
    }
    status["concerns"] = [concern for concern, value in has.items() if value]
    status["result"] = next(iter(status["concerns"]), "ok")
    return status
