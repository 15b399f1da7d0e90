"""The steps that concern a host as a member of the cluster: drain, labels, proof and release."""

from __future__ import annotations

from ...module_utils._types import Json
from .._cluster import nodes, operands, pods, tolerations
from .._cluster.profiles import PROFILES
from .._errors import Blocker
from .._model.facts import runtime_of
from .._model.node_operations import Drain, LabelForOperator, LabelForPlugin, StopPlugin
from .._model.observation import Observation
from .._model.plan import NodePlan
from .._model.step import any_does
from .._operator import dra
from . import node_object, operator_mig, other_plugin, outage, proving, runtime, takeover
from .cluster_state import ClusterState

_RUNTIME_NAMES = {"cri-o": "crio"}


def _check_runtime(host: Observation, k8s_node: Json) -> None:
    reported = k8s_node["status"]["nodeInfo"].get("containerRuntimeVersion", "")
    name, found = reported.partition(":")[0], runtime_of(host.facts)["name"]
    if _RUNTIME_NAMES.get(name, name) != found:
        raise Blocker(
            f"Its kubelet uses {reported}, but what runs on the host is {found}.", "Check kubelet's CRI socket."
        )


def _check_rivals(host: Observation, k8s_node: Json, running: list[Json]) -> None:
    is_theirs = operands.is_served(k8s_node) and not operands.is_given(k8s_node)
    if is_theirs and not host.settings.uses_operator and not host.settings.takeover:
        raise Blocker(
            "The GPU Operator's device plugin serves it, and two would hand out the same GPUs.",
            "Keep that plugin with gpu_cluster_mode: operator, or replace it with gpu_takeover: true.",
        )
    rivals = [pod for pod in pods.other_device_plugins(running, host.settings.namespace) if not operands.role(pod)]
    if rivals:
        raise Blocker(
            f"Another NVIDIA device plugin or DRA driver runs on it ({pods.names(rivals)}).",
            "Remove it first: two would hand out the same GPUs.",
        )


def join(host: Observation, plan: NodePlan, cluster: ClusterState) -> None:
    """Add to a host's plan. Raises Blocker."""
    k8s_node = cluster.identities.match(host.facts)
    plan.node_name, plan.snapshot = nodes.name(k8s_node), outage.snapshot(host, k8s_node, cluster)
    running = cluster.pods.get(plan.node_name, [])
    if plan.profile:
        _check_runtime(host, k8s_node)
    if plan.gets_plugin:
        dra.check_node(cluster.operator, running)
        _check_rivals(host, k8s_node, running)
        operator_mig.check_without_operator(host)
        tolerations.check(k8s_node, host.settings)
    if plan.takes_over:
        takeover.check_stoppable(host, set(map(operands.role, running)))
    changes_plugin = node_object.changes_plugin(host, plan, k8s_node, cluster)
    opening, closing = outage.steps(host, plan, k8s_node, running, changes_plugin)
    marks = node_object.steps(host, plan, k8s_node, cluster)
    proof = proving.steps(host, plan, k8s_node, any_does(marks, LabelForPlugin | LabelForOperator), cluster)
    before = [step for step in marks if step.does(StopPlugin)]
    after = [step for step in marks if not step.does(StopPlugin)]
    changes, rest = ([s for s in plan.steps if (s.phase == "prove") == late] for late in (False, True))
    pulls = proving.fetch_images(host, plan, k8s_node, any_does(opening, Drain))
    plan.steps = [*pulls, *opening, *before, *changes, *after, *proof, *rest, *closing]
    # Last, so that the user sees the plan that needs the consent.
    outage.check_consent(host, plan, running)


def _leave_the_plugin_to_the_user(host: Observation, plan: NodePlan, profile: str) -> None:
    other_plugin.check(host, profile)
    strategy = PROFILES[profile].strategy
    plan.notices.append(f"A device plugin here needs DEVICE_LIST_STRATEGY={strategy}; see docs/cluster.md.")
    plan.result = "host-only"


def stay_out(host: Observation, plan: NodePlan) -> None:
    """Complete a host's plan in a run without a cluster."""
    if plan.takes_over:
        takeover.check_stoppable(host, set())
    if plan.takes_over and runtime.operator_toolkit(host.facts):
        raise Blocker("A host-only run cannot stop the operator's toolkit.", "Give a kubeconfig with gpu_kubeconfig.")
    if plan.profile:
        _leave_the_plugin_to_the_user(host, plan, plan.profile)
    outage.go_without_cluster(host, plan)
