"""The objects that we keep in the cluster for the operator, besides what Helm or OLM makes."""

from __future__ import annotations

from ...module_utils._types import Json
from .._cluster import manifests
from .._settings.schema import Settings
from . import olm
from .model import SHARING_CONFIG, Installation, OperatorState
from .policy import Fleet, sharing_configs
from .values import controller_tolerations


def wanted(settings: Settings, fleet: Fleet, found: OperatorState, target: Installation) -> list[Json]:
    """The objects that the operator needs from us, in the order in which they must be created."""
    objects = manifests.basics(settings, found.on_openshift)
    if configs := sharing_configs(fleet, found):
        metadata = {"name": SHARING_CONFIG, "namespace": target.namespace, "labels": manifests.MANAGED}
        objects.append({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": configs})
    if target.source == "olm" and found.catalog and target.version in found.catalog.channels:
        objects += olm.manifests(target, found.catalog, controller_tolerations(settings))
    return objects
