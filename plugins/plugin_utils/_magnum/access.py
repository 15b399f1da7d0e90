"""From a Magnum cluster to its Kubernetes API."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._types import Json
from .._cluster.api import Api, ApiError
from .._errors import CollectionError
from .._settings.schema import Settings
from . import hosts, kubeconfig
from .cloud import Cloud
from .model import Cluster


def with_kubeconfig(cloud: Cloud, cluster: Cluster, settings: Settings, check_mode: bool) -> Settings:
    """$KUBECONFIG does not count, since it is as likely to be another cluster's."""
    if settings.kubeconfig:
        return settings
    return replace(settings, kubeconfig=kubeconfig.obtain(cloud, cluster, settings.cache_dir, check_mode))


def k8s_nodes(api: Api, cloud: Cloud, cluster: Cluster, settings: Settings) -> list[Json]:
    """List the Magnum cluster's Nodes."""
    if hosts.comes_from_nodes(cluster, settings):
        kubeconfig.check_belongs(api, cloud, cluster)
    try:
        return list(api.items("/api/v1/nodes"))
    except ApiError as error:
        if error.status:
            raise
        fix = "Run this where that address can be reached, or give a kubeconfig that leads through a tunnel."
        raise CollectionError(error.cause, fix) from None
