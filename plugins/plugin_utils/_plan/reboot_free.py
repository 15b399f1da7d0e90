"""Doing without a reboot, on a Node that a healer could replace for one."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from .._cluster import nodes
from .._errors import CollectionError
from .._model.observation import Observation
from .._model.plan import NodePlan
from .._offering.cluster_state import ClusterState


def _needs_reboot(plan: NodePlan) -> bool:
    """Now, or once gpu_reboot allows it."""
    return plan.reboots or bool(plan.owed)


def _is_at_risk(host: Observation, cluster: ClusterState) -> bool:
    with suppress(CollectionError):  # A host without a Node is blocked later.
        healers = cluster.healers.get(nodes.name(cluster.identities.match(host.facts)), [])
        return not host.settings.ignore_healers and any(not healer["path"] for healer in healers)
    return False


def replan(
    observed: dict[str, Observation],
    plans: dict[str, NodePlan],
    cluster: ClusterState,
    planner: Callable[[Observation], NodePlan],
) -> tuple[dict[str, Observation], dict[str, NodePlan]]:
    """Both anew, with another plan for each such host that has one."""
    observed, plans = dict(observed), dict(plans)
    for name, host in observed.items():
        if _needs_reboot(plans[name]) and plans[name].installs and _is_at_risk(host, cluster):
            careful = replace(host, avoids_reboot=True)
            plan = planner(careful)
            if not (_needs_reboot(plan) or plan.blockers):
                observed[name], plans[name] = careful, plan
    return observed, plans
