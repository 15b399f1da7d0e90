"""What magnum.yml does before and after the main job."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from ...module_utils._types import Json
from .._cluster.api import Api
from .._errors import CollectionError
from .._inventory import GPU_NODES
from .._offering.interface import Counts
from .._operator import dra
from .._operator.model import Installation
from .._run.store import Record
from .._settings.schema import Settings
from .._waiting import NotYet, Progress, wait_for
from . import access, chart_operator, hosts
from .cloud import Cloud, CloudError
from .model import Cluster, no_gpus, require_complete

_POLL_SECONDS = 5
# An API server may lag behind Magnum's word, as its load balancer comes up.
_API_SECONDS = 60


@dataclass
class Found:
    uuid: str
    # The node_count of each node group that counts.
    sizes: dict[str, int]
    # Empty if there is nothing for the main job to do.
    hosts: list[Json] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    # Of the nodes that the cluster's own operator serves.
    proofs: list[Record] = field(default_factory=list)


def _await_cluster(cloud: Cloud, settings: Settings, progress: Progress) -> Cluster:
    uuid = cloud.uuid_of(str(settings.magnum_cluster))
    states: list[str] = []

    def probe() -> Cluster:
        try:
            cluster = cloud.cluster(uuid)
            require_complete(cluster)
        except (CloudError, NotYet) as state:
            if isinstance(state, CloudError) and not state.is_passing:
                raise
            states.append(state.cause if isinstance(state, CloudError) else str(state))
            if states[-1:] != states[-2:-1]:
                progress(f"waiting for Magnum: {states[-1]}")
            raise NotYet(states[-1]) from None
        return cluster

    def unhurried() -> Cluster:
        """Each look is several requests to a service that others need too."""
        if states:
            time.sleep(_POLL_SECONDS)
        return probe()

    return wait_for("Magnum", settings.magnum_timeout, unhurried, progress, "Raise gpu_magnum_timeout, and run again.")


def _serving_operator(api: Api, cluster: Cluster, settings: Settings, found: Found) -> Installation | None:
    """One that is already there, and to which the nodes are left.

    On Fedora CoreOS an operator cannot do the hosts' part, so the planner decides how to get on with it.
    """
    operator = chart_operator.find(api, settings)
    if not operator:
        return None
    found.notices.append(f"The cluster already has GPU Operator {operator.version}, in {operator.namespace}.")
    if settings.uses_operator or settings.takeover or cluster.distro.startswith("fedora"):
        return None
    dra.refuse(dra.find(api))
    return operator


def _offers(offered: dict[str, Counts]) -> list[str]:
    return [
        f"{name} offers {', '.join(f'{count} {kind}' for kind, count in counts.items())}."
        for name, counts in offered.items()
    ]


def _sizes(cluster: Cluster, settings: Settings) -> dict[str, int]:
    return {group["name"]: group["node_count"] for group in cluster.workers(settings.magnum_node_groups)}


def check_not_grown(settings: Settings, uuid: str, sizes: dict[str, int]) -> None:
    """Magnum accepts a resize some seconds before its status shows it, so a run may have started too soon."""
    cluster = Cloud(settings.magnum_cloud).cluster(uuid)
    if grown := [name for name, size in _sizes(cluster, settings).items() if size > sizes.get(name, 0)]:
        raise CollectionError(
            f"Magnum has added nodes to {', '.join(grown)} since this run began.", "Run again for those."
        )


def find_hosts(settings: Settings, check_mode: bool, progress: Progress) -> Found:
    if not settings.magnum_cluster:
        raise CollectionError("No cluster is named.", "Pass its name or UUID with -e gpu_magnum_cluster=NAME.")
    cloud = Cloud(settings.magnum_cloud)
    cluster = _await_cluster(cloud, settings, progress)
    groups, found = cluster.workers(settings.magnum_node_groups), Found(cluster.uuid, _sizes(cluster, settings))
    for group in (group for group in groups if str(group["status"]).endswith("_FAILED")):
        found.notices.append(f"The node group {group['name']} is {group['status']}: {group['status_reason']}")
    if not any(group["node_count"] or group["node_addresses"] for group in groups):
        raise no_gpus(cluster.title, f"its node groups are empty ({', '.join(group['name'] for group in groups)}).")

    api, k8s_nodes = None, []
    if settings.cluster_mode != "host-only" or hosts.comes_from_nodes(cluster, settings):
        settings = access.with_kubeconfig(cloud, cluster, settings, check_mode)
        api = Api(settings, min(_API_SECONDS, settings.api_timeout), progress)
        k8s_nodes = access.k8s_nodes(api, cloud, cluster, settings)
    everyone = hosts.of_cluster(cluster, k8s_nodes, settings, trusts_new_keys=True)
    workers = [host for host in everyone if GPU_NODES in host["groups"]]
    if api and (operator := _serving_operator(api, cluster, settings, found)):
        among = [host["name"] for host in workers] if settings.magnum_node_groups else None
        offered = chart_operator.await_gpus(api, settings, operator, among, progress)
        if not offered:
            raise no_gpus(cluster.title, f"its GPU Operator in {operator.namespace} has found none.")
        found.notices += [*_offers(offered), "The nodes are left to that operator, and nothing was changed."]
        if settings.cluster_mode != "host-only":
            found.proofs = chart_operator.prove(api, settings, operator, offered, check_mode, progress)
        return found
    found.hosts = workers
    for group in groups:
        count = sum(host["variables"]["magnum_node_group"] == group["name"] for host in found.hosts)
        if count < group["node_count"]:
            found.notices.append(f"Only {count} of the {group['node_count']} nodes of {group['name']} were found.")
    if not found.hosts:
        raise CollectionError(
            f"Magnum has no address for a worker of {cluster.title}, and no Node is labelled as one.",
            "Run again when they have joined, or use the inventory plugin gpuready.k8s.nodes.",
        )
    return found
