"""A GPU Operator that came with the cluster, as it does with the charts of magnum-capi-helm."""

from __future__ import annotations

import time

from ...module_utils._types import Json
from .._cluster import nodes
from .._cluster.api import Api, ApiError
from .._operator import reading
from .._operator.model import Installation
from .._settings.schema import Settings
from .._waiting import NotYet, Progress, wait_for

# What it puts on a Node in which Node Feature Discovery has seen a GPU.
_PRESENT = "nvidia.com/gpu.present"
_DISCOVERY_SECONDS = 120


def find(api: Api, settings: Settings) -> Installation | None:
    try:
        found = reading.installed(api, settings)
    except ApiError as error:
        if error.status != 403:
            raise
        return None  # The planner still sees its ClusterPolicy and its pods.
    return found if found and found.source == "adopt" else None


def await_gpus(api: Api, settings: Settings, operator: Installation, progress: Progress) -> dict[str, Json]:
    """What each of its nodes offers, once all do. Empty if it finds no GPU."""
    started = time.monotonic()

    def probe() -> dict[str, Json]:
        k8s_nodes = api.items("/api/v1/nodes", labelSelector=f"{_PRESENT}=true")
        offered = {nodes.name(node): nodes.offered_gpus(node) for node in k8s_nodes}
        if late := [name for name, resources in offered.items() if not resources]:
            raise NotYet(f"there is no GPU on offer on {', '.join(late)}.")
        if not offered and time.monotonic() - started < min(_DISCOVERY_SECONDS, settings.operator_timeout / 2):
            raise NotYet("it has found no GPU so far.")
        return dict(offered)

    fix = (
        f"See `kubectl -n {operator.namespace} get pods`. To have this collection serve the nodes, see docs/magnum.md."
    )
    return wait_for("the cluster's own GPU Operator", settings.operator_timeout, probe, progress, fix)
