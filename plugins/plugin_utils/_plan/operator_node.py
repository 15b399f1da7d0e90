"""The labels that give a Node to the GPU Operator."""

from __future__ import annotations

import re

from ...module_utils._types import Json
from .._cluster import nodes, operands
from .._cluster.operands import DEPLOY
from .._data import operator as releases
from .._errors import Refusal
from .._model.observation import Observation
from .._model.plan import NodePlan
from .._operator import values
from .._operator.policy import sharing_of
from . import operator_mig
from .cluster_state import ClusterState

Labels = dict[str, str | None]


def will_have_feature_discovery(node: Observation, member: Json, cluster: ClusterState) -> bool:
    brought = values.brings_feature_discovery(node.settings, cluster.operator, cluster.has_feature_discovery)
    return brought or nodes.has_feature_discovery(member)


def _features(node: Observation, plan: NodePlan, member: Json, cluster: ClusterState) -> Labels:
    """The operator finds its nodes by these. OLM brings no Node Feature Discovery, and another may skip this node."""
    if values.brings_feature_discovery(node.settings, cluster.operator, cluster.has_feature_discovery):
        return {}
    if nodes.has_feature_discovery(member):
        return {} if operands.has_gpu_feature(member) else {nodes.GPU_FEATURE_LABELS[0]: "true"}
    if "driver" in plan.delegated:
        raise Refusal(
            "The operator builds this node's driver by the labels of Node Feature Discovery, which does not run there.",
            "Install the Node Feature Discovery Operator and create its NodeFeatureDiscovery object.",
        )
    system = node.facts["os"]
    found = {
        operands.OS_ID: system["id"],
        operands.OS_VERSION: system["version"],
        operands.KERNEL: node.facts["kernel"],
    }
    valid = {key: re.sub(r"[^\w.-]", "_", value)[:63].strip("_.-") for key, value in found.items()}
    return {nodes.GPU_FEATURE_LABELS[0]: "true", **valid}


def _switch(member: Json, operand: str, is_on: bool) -> Labels:
    """The operator turns on what has no label, and pauses an operand by giving its label another value."""
    key = DEPLOY + operand
    return {key: "false"} if not is_on else {key: "true"} if nodes.labels(member).get(key) == "false" else {}


def labels(node: Observation, plan: NodePlan, member: Json, cluster: ClusterState) -> Labels:
    """None removes one. They go in one request, since the operator clears them for as long as the node is held."""
    found = cluster.operator
    wanted: Labels = {
        nodes.PROFILE_LABEL: operands.SERVED,
        operands.HOLD: None,
        **_switch(member, operands.DRIVER, "driver" in plan.delegated),
        **_switch(member, operands.TOOLKIT, "toolkit" in plan.delegated),
        **_features(node, plan, member, cluster),
        **operator_mig.labels(node, plan, member),
    }
    if found.target and not found.is_adopted and not releases.has(found.target.version, "exporter-switch"):
        wanted |= _switch(member, "dcgm-exporter", node.settings.dcgm_exporter)
    elif node.settings.dcgm_exporter:
        wanted |= _switch(member, "dcgm-exporter", True)
    sharing = sharing_of(node.settings).sharing_name
    if sharing or nodes.labels(member).get(operands.SHARING_LABEL) in found.sharing:
        wanted[operands.SHARING_LABEL] = sharing
    return wanted
