"""OKD and OpenShift: their namespaces' marks, and the machine-config-operator's hold on nodes."""

from __future__ import annotations

from ...module_utils._types import Json
from .._errors import CollectionError
from .._waiting import NotYet
from .api import Api

_MCO = "machineconfiguration.openshift.io"
# Without it, the cluster's default node selector is added to our pods.
NAMESPACE_ANNOTATIONS = {"openshift.io/node-selector": ""}
# Without it, a controller overwrites the namespace's Pod Security labels.
NAMESPACE_LABELS = {"security.openshift.io/scc.podSecurityLabelSync": "false"}


def is_served(api: Api) -> bool:
    return api.find("/apis/security.openshift.io/v1") is not None


def _annotation(node: Json, key: str) -> str | None:
    value: str | None = node["metadata"].get("annotations", {}).get(f"{_MCO}/{key}")
    return value


def is_managed(node: Json) -> bool:
    return _annotation(node, "desiredConfig") is not None


def pool_name(node: Json) -> str | None:
    """A pool names its configs `rendered-POOL-HASH`."""
    config = _annotation(node, "desiredConfig")
    return config and config.removeprefix("rendered-").rpartition("-")[0]


def has_failed(node: Json) -> bool:
    return _annotation(node, "state") in ("Degraded", "Unreconcilable")


def unfinished_update(node: Json) -> str | None:
    """Says what it is. With on-cluster layering, an update may change only the image."""
    state = _annotation(node, "state")
    for kind in ("Config", "Image"):
        current, desired = (_annotation(node, side + kind) for side in ("current", "desired"))
        if (current or None) != (desired or None):
            return f"{state}, on the way from {current or 'the stock OS'} to {desired or 'the stock OS'}"
    return None if state == "Done" or not is_managed(node) else state or "without a state"


def require_done(node: Json) -> None:
    """Raises NotYet while the operator works on the node, and CollectionError if it has given up.

    It drops pending deployments, drains, reboots and uncordons, so nobody else may do those meanwhile.
    """
    if has_failed(node):
        state, reason = _annotation(node, "state"), _annotation(node, "reason") or "no reason given"
        raise CollectionError(
            f"The machine-config-operator has marked it {state}: {reason}.",
            "Resolve that first; see `oc get machineconfigpools`.",
        )
    if update := unfinished_update(node):
        raise NotYet(f"it is {update}.")
