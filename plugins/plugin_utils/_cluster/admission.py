"""The right to run privileged pods, where the cluster asks for more than a namespace's label."""

from __future__ import annotations

from ...module_utils._types import Json
from ...module_utils._versions import version_key
from .._settings.schema import Settings
from . import nodes

_RBAC = "rbac.authorization.k8s.io"
_WITHOUT_POLICIES = (1, 25)


def _use(group: str, resource: str, name: str) -> Json:
    return {"apiGroups": [group], "resources": [resource], "resourceNames": [name], "verbs": ["use"]}


OPENSHIFT = _use("security.openshift.io", "securitycontextconstraints", "privileged")
MAGNUM = _use("policy", "podsecuritypolicies", "magnum.privileged")


def is_magnums(k8s_nodes: list[Json]) -> bool:
    """Whether Magnum's Heat driver has made the cluster."""
    return any("magnum.openstack.org/role" in nodes.labels(k8s_node) for k8s_node in k8s_nodes)


def has_magnums_policy(kubernetes: str, k8s_nodes: list[Json]) -> bool:
    """The Heat driver turns PodSecurityPolicy on wherever Kubernetes still has it."""
    return is_magnums(k8s_nodes) and version_key(kubernetes) < _WITHOUT_POLICIES


def grant(settings: Settings, account: str, labels: dict[str, str], rule: Json) -> list[Json]:
    """The RBAC objects that give a rule to our own service account in our own namespace."""
    metadata = {"name": account, "namespace": settings.namespace, "labels": labels}
    return [
        {"apiVersion": f"{_RBAC}/v1", "kind": "Role", "metadata": metadata, "rules": [rule]},
        {
            "apiVersion": f"{_RBAC}/v1",
            "kind": "RoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": account},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": settings.namespace}],
        },
    ]
