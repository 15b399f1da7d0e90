"""Nodes as hosts of an inventory."""

from __future__ import annotations

from ...module_utils._types import Json
from .._cluster import nodes
from .._inventory import GPU_NODES, POD_CONNECTION, group_name
from .._settings.schema import Settings

_ROLE = "node-role.kubernetes.io/"


def addresses(node: Json) -> list[str]:
    """Its addresses, the external ones first."""
    listed = node["status"].get("addresses", [])
    return [one["address"] for kind in ("ExternalIP", "InternalIP") for one in listed if one["type"] == kind]


def is_linux(node: Json) -> bool:
    return nodes.info(node, "operatingSystem") == "linux"


def description(node: Json) -> Json:
    return {
        "k8s_node_name": nodes.name(node),
        "k8s_labels": nodes.labels(node),
        "k8s_addresses": addresses(node),
        "k8s_node_info": node["status"].get("nodeInfo", {}),
        "k8s_ready": nodes.is_ready(node),
    }


def access(settings: Settings) -> Json:
    """The variables that make a run use the cluster that the hosts came from."""
    named = {"gpu_kubeconfig": settings.kubeconfig, "gpu_kube_context": settings.kube_context}
    return {name: value for name, value in named.items() if value}


def host_of(node: Json, settings: Settings, is_candidate: bool) -> Json:
    roles = [key.removeprefix(_ROLE) for key in nodes.labels(node) if key.startswith(_ROLE)]
    return {
        "name": nodes.name(node),
        "groups": [
            "k8s_nodes",
            *(group_name("k8s_role", role) for role in roles),
            *([GPU_NODES] if is_candidate else []),
        ],
        "variables": {"ansible_connection": POD_CONNECTION, **access(settings), **description(node)},
    }


def workers(k8s_nodes: list[Json]) -> list[Json]:
    """A compact cluster's control plane has the role of a worker too."""
    return [node for node in k8s_nodes if not nodes.is_control_plane(node) or f"{_ROLE}worker" in nodes.labels(node)]
