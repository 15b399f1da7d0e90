"""Going on without the hosts that are blocked."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from .._cluster import nodes
from .._errors import Blocker, CollectionError
from .._model.observation import Observation
from .._model.plan import NodePlan
from .._offering import drain
from .._offering.cluster_state import ClusterState
from .batches import needs_room

_WAYS_ON = "To go on without the blocked hosts, set gpu_skip_blocked: true, or leave them out with --limit."


def can_go_on(plans: dict[str, NodePlan]) -> bool:
    return any(plan.takes_part and not plan.blockers for plan in plans.values())


def notices(plans: dict[str, NodePlan]) -> list[str]:
    return [_WAYS_ON] if any(plan.blockers for plan in plans.values()) and can_go_on(plans) else []


def _left_out(host: Observation, plan: NodePlan) -> NodePlan:
    """Only an OS update that this run has fetched is cleared away."""
    return replace(plan, steps=[step for step in plan.steps if host.os_fetched and step.phase == "finish"], result=None)


def _unready(observed: dict[str, Observation], plans: dict[str, NodePlan], cluster: ClusterState) -> list[str]:
    """The blocked hosts' Nodes that are not Ready, or that an earlier run has left cordoned.

    A host that could not be read has no identity, and may be any such Node with GPUs that is no other host's.
    """
    others = {nodes.name(one): one for one in cluster.nodes if not nodes.is_ready(one) or nodes.cordoned_by_us(one)}
    found, unread = [], sum(bool(plans[name].blockers) for name, host in observed.items() if not host.facts)
    for name, host in observed.items():
        with suppress(CollectionError):
            node_name = nodes.name(cluster.identities.match(host.facts)) if host.facts else ""
            if others.pop(node_name, None) and plans[name].blockers:
                found.append(node_name)
    return [*found, *[name for name, one in others.items() if drain.serves_gpus(one, [])][:unread]]


def without_blocked(
    observed: dict[str, Observation], plans: dict[str, NodePlan], cluster: ClusterState, limit: int
) -> tuple[dict[str, NodePlan], int]:
    """The plans, and how many serving nodes may still change at once."""
    unready = _unready(observed, plans, cluster)
    if len(unready) >= limit:
        full = Blocker(
            f"gpu_max_unavailable allows {limit}, and these Nodes are out of service: {', '.join(unready)}.",
            f"Bring them back, or set it to {len(unready) + 1}.",
        )
        plans = {name: plan.blocked_by(full) if needs_room(plan) else plan for name, plan in plans.items()}
    plans = {name: _left_out(observed[name], plan) if plan.blockers else plan for name, plan in plans.items()}
    return plans, max(1, limit - len(unready))
