"""The operator's mode for Dynamic Resource Allocation, in which a GPUCluster takes the ClusterPolicy's place.

Its kubelet plugin hands out the GPUs of every node, whatever the node's labels say. A device plugin would hand them out
again, and a ClusterPolicy beside the GPUCluster stops the operator.
"""

from __future__ import annotations

from ...module_utils._types import Json
from .._cluster import nodes, operands, pods
from .._cluster.api import Api, ApiError
from .._cluster.documents import get
from .._errors import CollectionError
from .model import OperatorState

_VERSION = "/apis/nvidia.com/v1alpha1"
_PLUGIN_SELECTOR = "app=nvidia-dra-driver-kubelet-plugin"


def find(api: Api) -> str | None:
    """Names what shows that the mode is on."""
    # That version has served NVIDIADriver for longer.
    if all(kind["name"] != "gpuclusters" for kind in get(api.find(_VERSION), "resources") or []):
        return None
    try:
        return next((f"the GPUCluster {nodes.name(one)}" for one in api.items(f"{_VERSION}/gpuclusters")), None)
    except ApiError as error:
        if error.status != 403:
            raise
    return pods.names(list(api.items("/api/v1/pods", labelSelector=_PLUGIN_SELECTOR))) or None


def refuse(evidence: str | None) -> None:
    if evidence:
        raise CollectionError(
            f"The GPU Operator hands out GPUs by DRA ({evidence}), which this collection does not support. "
            "A device plugin would hand out the same GPUs again.",
            "Set gpu_cluster_mode: host-only to prepare only the hosts, or delete the GPUCluster and wait for its pods "
            "to go.",
        )


def check_node(found: OperatorState, running: list[Json]) -> None:
    """Refuse a device plugin for a node that has a DRA driver.

    The kubelet plugin outlives the GPUCluster for as long as a pod holds a claim.
    """
    refuse(found.dra or pods.names(operands.among(running, "dra-driver")))


def check_values(values: Json) -> None:
    if get(values, "gpuCluster", "deployCR"):
        raise CollectionError(
            "gpu_operator_values asks for a GPUCluster, but this collection does not support the operator's DRA mode.",
            "Remove gpuCluster.deployCR from it.",
        )
