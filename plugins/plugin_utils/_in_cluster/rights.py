"""What the runner's service account may do: that which preparing a new node in the mode device-plugin takes."""

from __future__ import annotations

from ...module_utils._types import Json
from .._cluster import admission, autoscaler, daemon_sets
from .._cluster.profiles import PROFILES
from .._settings.schema import Settings

NAME = "gpuready-runner"
_APPLY = "get create patch"


def _rule(verbs: str, resources: str, group: str = "", names: list[str] | None = None) -> Json:
    rule = {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}
    return {**rule, "resourceNames": names} if names else rule


_PRIVILEGED = [admission.OPENSHIFT, admission.MAGNUM]


def rules(settings: Settings, own_namespace: str) -> dict[str | None, list[Json]]:
    """The RBAC rules by namespace, with None for the whole cluster."""
    handlers = sorted({profile.handler for profile in PROFILES.values() if profile.handler})
    return {
        None: [
            _rule("get list patch", "nodes"),
            _rule("list", "pods"),
            _rule("list", "configmaps", names=[autoscaler.STATUS]),
            _rule("create", "pods/eviction"),
            _rule("get patch", "namespaces", names=[settings.namespace]),
            _rule(_APPLY, "runtimeclasses", "node.k8s.io", handlers),
            _rule("list", "clusterpolicies gpuclusters", "nvidia.com"),
            _rule("list", "machineconfigpools", "machineconfiguration.openshift.io"),
            # The healers, whose namespaces differ between clusters.
            _rule("get", "machines", "machine.openshift.io"),
            _rule("get list patch", "machinehealthchecks", "machine.openshift.io"),
            _rule("get patch", "machines", "cluster.x-k8s.io"),
        ],
        "kube-system": [_rule("get patch", "daemonsets", "apps", ["magnum-auto-healer"])],
        settings.namespace: [
            _rule("get create delete", "pods"),
            _rule("get", "pods/log"),
            _rule("list", "events"),
            _rule(_APPLY, "configmaps"),
            _rule(_APPLY, "daemonsets", "apps"),
            _rule(_APPLY, "serviceaccounts", names=[daemon_sets.ACCOUNT]),
            _rule(_APPLY, "roles rolebindings", "rbac.authorization.k8s.io", [daemon_sets.ACCOUNT]),
            *_PRIVILEGED,
        ],
        # A WebSocket is a GET, which newer servers also check as a create.
        own_namespace: [
            _rule("get create delete", "pods"),
            _rule("get create", "pods/exec"),
            _rule("get", "configmaps", names=[NAME]),
            *_PRIVILEGED,
        ],
    }
