"""The steps that take a Node out of service and give it back."""

from __future__ import annotations

from ...module_utils._types import Json
from .._cluster import drain, nodes, openshift, pods, shield
from .._data import platforms
from .._errors import Refusal
from .._model.node_operations import AwaitMachineConfig, Drain, PauseRemediation, ResumeRemediation, Uncordon
from .._model.observation import Observation
from .._model.plan import NodePlan, Standing
from .._model.step import Step
from .._waiting import NotYet
from . import journal
from .cluster_state import ClusterState

UNDRAINED = "It is not drained, as gpu_skip_drain allows."


def standing(node: Observation, member: Json, cluster: ClusterState) -> Standing:
    running = cluster.pods.get(nodes.name(member), [])
    serves_gpus = drain.serves_gpus(member, running)
    return Standing(
        platform=platforms.describe(node.facts),
        is_idle=not (serves_gpus or pods.evictable(running)),
        serves_gpus=serves_gpus,
        is_unproved=bool(journal.way_back(node)),
        is_control_plane=nodes.is_control_plane(member),
        cordoned_by_us=nodes.cordoned_by_us(member),
        labels=nodes.labels(member),
        offered=nodes.offered_gpus(member),
        has_our_taint=nodes.has_our_taint(member),
        healers=tuple(cluster.healers.get(nodes.name(member), [])),
        pool=cluster.pools.get(nodes.name(member)),
    )


def ends_pods(plan: NodePlan) -> bool:
    return plan.reboots or plan.takes_over or any(step.evicts for step in plan.steps)


def _machine_config(plan: NodePlan, member: Json, goes_out: bool) -> list[Step]:
    if not (plan.has("activate") and openshift.is_managed(member)):
        return []
    try:
        openshift.require_done(member)
    except NotYet as state:
        plan.notices.append(f"The machine-config-operator is not done with it, so its plan may change: {state}")
    summary = "Check that the machine-config-operator is done with it"
    pool, needs_room = plan.standing.pool, False
    if goes_out and pool and pool.filled_by:
        summary, needs_room = f"{summary}, and wait for room in the pool {pool.name}", True
    return [Step("drain.machine-config", "activate", summary, AwaitMachineConfig(needs_room))]


def _shield(node: Observation, plan: NodePlan) -> Step:
    healers = plan.standing.healers if ends_pods(plan) else ()
    for healer in (healer for healer in healers if not healer["path"] and not node.settings.ignore_healers):
        raise Refusal(
            f"It must be away for a while, and {healer['title']} may replace it for that. This run cannot pause it.",
            f"{healer['fix']} Then set gpu_ignore_healers: true.",
        )
    paused = [healer for healer in healers if healer["path"]]
    summary = f"Keep {' and '.join(['autoscalers', *(healer['title'] for healer in paused)])} from removing it"
    return Step("drain.shield", "activate", summary, PauseRemediation(paused))


def _drain(node: Observation, member: Json, running: list[Json], only_gpu_pods: bool) -> Step:
    jobs, leaving = drain.sort(running, node.settings, only_gpu_pods)
    summary = f"Cordon {nodes.name(member)}" + (f", wait for {pods.names(jobs)}," if jobs else "")
    summary += f" and evict {'its GPU pods' if only_gpu_pods else 'its pods'}: {pods.names(leaving) or 'none so far'}"
    return Step("drain.node", "activate", summary, Drain(only_gpu_pods))


def steps(
    node: Observation, plan: NodePlan, member: Json, running: list[Json], changes_plugin: bool
) -> tuple[list[Step], list[Step]]:
    """Those before the node's change, and those after its proof.

    With `changes_plugin`, another plugin names the devices differently, so kubelet would hand out those in use.
    """
    troubles_jobs = changes_plugin or any(s.disturbs_gpu_pods or s.disruption == "runtime" for s in plan.steps)
    # A GPU pod can still arrive between the plan and the node's turn.
    has_jobs = bool(nodes.offered_gpus(member, "capacity")) or any(map(pods.holds_gpu, running))
    goes_out = ends_pods(plan) or (troubles_jobs and has_jobs)
    drains = goes_out and not node.settings.skip_drain
    opening = [*_machine_config(plan, member, goes_out), *([_shield(node, plan)] if goes_out else [])]
    if drains:
        opening.append(_drain(node, member, running, only_gpu_pods=not ends_pods(plan)))
    elif goes_out:
        plan.notices.append(UNDRAINED)

    closing = []
    # Someone else's cordon may be gone by the node's turn, and then there will be one of ours.
    if nodes.cordoned_by_us(member) or drains:
        closing.append(Step("release.node", "prove", f"Lift our cordon from {nodes.name(member)}", Uncordon()))
    if member["spec"].get("unschedulable") and not nodes.cordoned_by_us(member):
        plan.notices.append("Someone else has cordoned it, and it stays cordoned.")
    if goes_out or shield.is_up(member):
        summary = "Give it back to autoscalers and health checks"
        closing.append(Step("release.shield", "prove", summary, ResumeRemediation()))
    return opening, closing


def check_consent(node: Observation, plan: NodePlan, running: list[Json]) -> None:
    for step in plan.steps:
        if isinstance(step.operation, Drain):
            _, leaving = drain.sort(running, node.settings, step.operation.only_gpu_pods)
            drain.check_consent(node.settings, plan.standing.serves_gpus, running, leaving)


def go_without_cluster(node: Observation, plan: NodePlan) -> None:
    plan.standing = Standing(platforms.describe(node.facts), is_idle=not node.facts["kubelet_running"])
    if ends_pods(plan) and node.facts["kubelet_running"]:
        if not node.settings.skip_drain:
            raise Refusal(
                f"It must {'reboot' if plan.reboots else 'restart its containers'}, its kubelet is running, and a "
                "host-only run cannot drain it.",
                "Give a kubeconfig with gpu_kubeconfig, or drain it yourself and set gpu_skip_drain: true.",
            )
        plan.notices.append(UNDRAINED)
