"""The handler `nvidia` on CDI nodes, where the cluster has a RuntimeClass that names it.

The scheduler does not know which nodes have a handler, and a pod that names a missing one never starts.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from .._cluster.profiles import PROFILES
from .._model.module_calls import ChangeFiles
from .._model.observation import Observation
from .._model.plan import NodePlan
from .._offering.cluster_state import ClusterState

_LACKS = "Pods that name the RuntimeClass nvidia cannot start on it"


def _disrupts(plan: NodePlan) -> bool:
    """Whether it restarts something, or writes our units as a first run does."""
    return any(step.disruption != "none" or (step.disturbs_gpu_pods and step.does(ChangeFiles)) for step in plan.steps)


def _with_handler(host: Observation, plan: NodePlan, planner: Callable[[Observation], NodePlan]) -> NodePlan:
    """The runtime must restart for it, which is no reason to take a node out of service."""
    wanted = planner(replace(host, settings=replace(host.settings, nvidia_handler=True)))
    if wanted.blockers:
        return plan.noting(f"{_LACKS}. {wanted.blockers[0].cause}")
    if _disrupts(plan):
        return wanted
    if _disrupts(wanted):
        return plan.noting(f"{_LACKS} until a run restarts its runtime. gpu_nvidia_handler: true does that now.")
    return plan


def replan(
    observed: dict[str, Observation],
    plans: dict[str, NodePlan],
    cluster: ClusterState,
    planner: Callable[[Observation], NodePlan],
) -> dict[str, NodePlan]:
    """New plans for the CDI nodes, if the class exists or this run creates it."""
    profiles = {host: PROFILES[plan.profile] for host, plan in plans.items() if plan.profile and not plan.blockers}
    if cluster.host_only or not (cluster.has_runtime_class or any(profile.handler for profile in profiles.values())):
        return {}
    hosts = [host for host, profile in profiles.items() if profile.uses_cdi]
    return {host: _with_handler(observed[host], plans[host], planner) for host in hosts}
