"""A Magnum cluster's machines as hosts of an inventory."""

from __future__ import annotations

import ipaddress
import re
import shlex
from collections.abc import Iterator

from ...module_utils._types import Json
from .._cluster import nodes
from .._inventory import GPU_NODES, POD_CONNECTION, group_name
from .._pod import hosts as k8s
from .._settings.schema import Settings
from .model import Cluster

# By the start of the image's os_distro.
_USERS = {
    "fedora-coreos": "core",
    "fedora-atomic": "fedora",
    "coreos": "core",
    "flatcar": "core",
    "ubuntu": "ubuntu",
    "debian": "debian",
    "rocky": "rocky",
}
_GROUP_LABELS = (nodes.HEAT_GROUP_LABEL, nodes.CAPI_GROUP_LABEL, nodes.CAPI_HELM_GROUP_LABEL)
# Labels configure add-ons, and some hold their passwords.
_SECRET = re.compile(r"passw|secret|token|credential|key$|://[^/]*@", re.IGNORECASE)


def uses_pods(cluster: Cluster, settings: Settings) -> bool:
    """The security groups of the Cluster API drivers admit no SSH. Who names a jump host has seen to that."""
    if settings.magnum_connection != "auto":
        return settings.magnum_connection == "pod"
    return not cluster.record["keypair"] or (cluster.is_cluster_api and not settings.magnum_jump_host)


def comes_from_nodes(cluster: Cluster, settings: Settings) -> bool:
    """The Cluster API drivers report no addresses, and the pod connection needs names."""
    return uses_pods(cluster, settings) or cluster.is_cluster_api


def _group_of(node: Json, cluster: Cluster) -> Json | None:
    labels = nodes.labels(node)
    named = [labels[key] for key in _GROUP_LABELS if key in labels]
    # magnum-capi-helm makes a DNS label of the name.
    by_name = {re.sub(r"[^a-z0-9]+", "-", group["name"].lower()).strip("-"): group for group in cluster.groups}
    by_name |= {group["name"]: group for group in cluster.groups}
    masters = [group for group in cluster.groups if group["role"] == "master" and nodes.is_control_plane(node)]
    return next(iter([*(by_name[name] for name in named if name in by_name), *masters]), None)


def _machines(cluster: Cluster, k8s_nodes: list[Json], settings: Settings) -> Iterator[tuple[Json, str, Json | None]]:
    """Each one's node group, address and Node."""
    if comes_from_nodes(cluster, settings):
        for node in filter(k8s.is_linux, k8s_nodes):
            address = next(iter(k8s.addresses(node)), "")
            if (group := _group_of(node, cluster)) and (address or uses_pods(cluster, settings)):
                yield group, address, node
        return
    # A Node that is Ready wins over a stale one with the same address.
    by_address = {address: node for node in sorted(k8s_nodes, key=nodes.is_ready) for address in k8s.addresses(node)}
    for group in cluster.groups:
        yield from ((group, address, by_address.get(address)) for address in group["node_addresses"] or [] if address)


def _is_private(address: str) -> bool:
    try:
        return not ipaddress.ip_address(address).is_global
    except ValueError:
        return False


def _ssh(cluster: Cluster, address: str, node: Json | None, settings: Settings, trusts_new_keys: bool) -> Json:
    options = []
    if settings.magnum_jump_host and _is_private(address):
        options.append(f"ProxyJump={settings.magnum_jump_host}")
    if trusts_new_keys:
        # Addresses come back with other machines, so the key is filed under the instance.
        machine = re.sub(r"[^\w.-]", "-", (node and nodes.info(node, "systemUUID")) or address)
        options += ["StrictHostKeyChecking=accept-new", f"HostKeyAlias={machine}.{cluster.uuid}"]
    found = {
        "ansible_host": address,
        "ansible_user": next((user for start, user in _USERS.items() if cluster.distro.startswith(start)), None),
        "ansible_ssh_common_args": shlex.join(word for option in options for word in ("-o", option)),
    }
    return {name: value for name, value in found.items() if value}


def _description(cluster: Cluster, group: Json) -> Json:
    labels = (group.get("labels") or {}).items()
    return {
        "magnum_cluster": cluster.record["name"],
        "magnum_cluster_id": cluster.uuid,
        "magnum_cluster_status": cluster.record["status"],
        "magnum_distro": cluster.distro,
        "magnum_node_group": group["name"],
        "magnum_role": group["role"],
        "magnum_flavor": group["flavor_id"],
        "magnum_image": group["image_id"],
        "magnum_labels": {
            key: value for key, value in labels if not (_SECRET.search(key) or _SECRET.search(str(value)))
        },
    }


def of_cluster(
    cluster: Cluster, k8s_nodes: list[Json], settings: Settings, trusts_new_keys: bool = False
) -> list[Json]:
    """A host has its Node's name if that is known, and else its address."""
    workers, found = cluster.workers(settings.magnum_node_groups), []
    for group, address, node in _machines(cluster, k8s_nodes, settings):
        variables = {**_description(cluster, group), **k8s.access(settings), **(k8s.description(node) if node else {})}
        if uses_pods(cluster, settings):
            variables["ansible_connection"] = POD_CONNECTION
        else:
            variables |= _ssh(cluster, address, node, settings, trusts_new_keys)
        if (
            node
            and cluster.is_cluster_api
            and cluster.has_healing_off(nodes.CAPI_HELM_GROUP_LABEL in nodes.labels(node))
        ):
            # Its Machine is in a cluster that we cannot see, and would count as having a health check.
            variables["gpu_ignore_healers"] = True
        groups = ["magnum", group_name("magnum_group", group["name"]), group_name("magnum_role", group["role"])]
        groups += [GPU_NODES] if group in workers else []
        found.append({"name": nodes.name(node) if node else address, "groups": groups, "variables": variables})
    return found
