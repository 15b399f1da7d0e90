"""The Cluster Autoscaler, which may run in another cluster and is known here only by its status."""

from __future__ import annotations

from ...module_utils._types import Json
from . import nodes
from .api import Api, ApiError

STATUS = "cluster-autoscaler-status"
# With its provider's label, a Node counts as still starting until it offers GPUs.
_MAGNUM_LABEL, _CLUSTER_API_LABEL = "magnum.openstack.org/gpu", "cluster-api/accelerator"


def is_present(api: Api) -> bool:
    try:
        return bool(list(api.items("/api/v1/configmaps", fieldSelector=f"metadata.name={STATUS}")))
    except ApiError as error:
        if error.status != 403:
            raise
        return False


def notices(node: Json) -> list[str]:
    """For a Node that offers no GPU yet."""
    labels = nodes.labels(node)
    if nodes.HEAT_GROUP_LABEL in labels:
        label = _MAGNUM_LABEL
        fix = f"Create GPU node groups with `--merge-labels --labels kubelet_options=--node-labels={label}=true`."
    elif nodes.MACHINE_ANNOTATION in nodes.annotations_of(node):
        label = _CLUSTER_API_LABEL
        fix = f"Set it on each new one with `kubectl label node NAME {label}=nvidia`, or in their kubelet's arguments."
    else:
        return []
    cause = f"Without the label {label}, the Cluster Autoscaler may add more machines while it waits for its GPUs."
    return [] if label in labels else [f"{cause} {fix}"]
