"""The steps that concern a host as a member of the cluster: drain, labels, proof and release."""

from __future__ import annotations

from ...module_utils._types import Json
from .._cluster import nodes, operands, pods, tolerations
from .._cluster.profiles import PROFILES
from .._errors import Refusal
from .._model.node_operations import Drain, LabelForOperator, LabelForPlugin, StopPlugin
from .._model.observation import Observation
from .._model.plan import NodePlan
from .._model.step import any_does
from .._operator import dra
from . import node_object, operator_mig, other_plugin, outage, proving, runtime, takeover
from .cluster_state import ClusterState

_RUNTIME_NAMES = {"cri-o": "crio"}


def _check_runtime(node: Observation, member: Json) -> None:
    reported = member["status"]["nodeInfo"].get("containerRuntimeVersion", "")
    name, found = reported.partition(":")[0], node.facts["runtime"]["name"]
    if _RUNTIME_NAMES.get(name, name) != found:
        raise Refusal(
            f"Its kubelet uses {reported}, but what runs on the host is {found}.", "Check kubelet's CRI socket."
        )


def _check_rivals(node: Observation, member: Json, running: list[Json]) -> None:
    is_theirs = operands.is_served(member) and not operands.is_given(member)
    if is_theirs and not node.settings.uses_operator and not node.settings.takeover:
        raise Refusal(
            "The GPU Operator's device plugin serves it, and two would hand out the same GPUs.",
            "Keep that plugin with gpu_cluster_mode: operator, or replace it with gpu_takeover: true.",
        )
    rivals = [pod for pod in pods.other_device_plugins(running, node.settings.namespace) if not operands.role(pod)]
    if rivals:
        raise Refusal(
            f"Another NVIDIA device plugin or DRA driver runs on it ({pods.names(rivals)}).",
            "Remove it first: two would hand out the same GPUs.",
        )


def join(node: Observation, plan: NodePlan, cluster: ClusterState) -> None:
    """Add to a host's plan. Raises Refusal."""
    member = cluster.identities.match(node.facts)
    plan.node_name, plan.standing = nodes.name(member), outage.standing(node, member, cluster)
    running = cluster.pods.get(plan.node_name, [])
    if plan.profile:
        _check_runtime(node, member)
    if plan.gets_plugin:
        dra.check_node(cluster.operator, running)
        _check_rivals(node, member, running)
        operator_mig.check_without_operator(node)
        tolerations.check(member, node.settings)
    if plan.takes_over:
        takeover.check_stoppable(node, set(map(operands.role, running)))
    changes_plugin = node_object.changes_plugin(node, plan, member, cluster)
    opening, closing = outage.steps(node, plan, member, running, changes_plugin)
    marks = node_object.steps(node, plan, member, cluster)
    proof = proving.steps(node, plan, member, any_does(marks, LabelForPlugin | LabelForOperator), cluster)
    before = [step for step in marks if step.does(StopPlugin)]
    after = [step for step in marks if not step.does(StopPlugin)]
    changes, rest = ([s for s in plan.steps if (s.phase == "prove") == late] for late in (False, True))
    pulls = proving.fetch_images(node, plan, member, any_does(opening, Drain))
    plan.steps = [*pulls, *opening, *before, *changes, *after, *proof, *rest, *closing]
    # Last, so that the user sees the plan that needs the consent.
    outage.check_consent(node, plan, running)


def _leave_the_plugin_to_the_user(node: Observation, plan: NodePlan, profile: str) -> None:
    other_plugin.check(node, profile)
    strategy = PROFILES[profile].strategy
    plan.notices.append(f"A device plugin here needs DEVICE_LIST_STRATEGY={strategy}; see docs/cluster.md.")
    plan.result = "host-only"


def stay_out(node: Observation, plan: NodePlan) -> None:
    """Like join, for a run without a cluster."""
    if plan.takes_over:
        takeover.check_stoppable(node, set())
    if plan.takes_over and runtime.operator_toolkit(node.facts):
        raise Refusal("A host-only run cannot stop the operator's toolkit.", "Give a kubeconfig with gpu_kubeconfig.")
    if plan.profile:
        _leave_the_plugin_to_the_user(node, plan, plan.profile)
    outage.go_without_cluster(node, plan)
