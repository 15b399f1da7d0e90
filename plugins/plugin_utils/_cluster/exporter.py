"""The DCGM exporter of the mode device-plugin: seeing it up on a node, and finding one that is no longer wanted."""

from __future__ import annotations

from ...module_utils._types import Json
from .._errors import CollectionError
from .._settings.schema import Settings
from .._waiting import NotYet
from . import daemon_sets, manifests, pods
from .api import Api
from .node_client import NodeClient

_RESTARTS = 2


def unwanted(api: Api, settings: Settings) -> list[Json]:
    """Its manifest, if the cluster has ours and the variable is off."""
    manifest = daemon_sets.exporter(settings)
    live = None if settings.dcgm_exporter else api.find(manifests.path(manifest))
    return [manifest] if live and pods.is_ours(live) else []


def _is_ready(pod: Json) -> bool:
    return any(status["ready"] for status in pod["status"].get("containerStatuses", []))


def await_ready(k8s_node: NodeClient) -> None:
    """Raises CollectionError if it does not come up."""
    # A pod keeps the runtime that it began with, and one from before the node's change never gets the driver.
    for pod in k8s_node.our_pods(daemon_sets.EXPORTER):
        if not _is_ready(pod):
            k8s_node.api.find(pods.path_of(pod), "DELETE")
    fix = f"See `kubectl -n {k8s_node.settings.namespace} logs -l {manifests.NAME_LABEL}={daemon_sets.EXPORTER}`."

    def probe() -> None:
        found = [pod for pod in k8s_node.our_pods(daemon_sets.EXPORTER) if "deletionTimestamp" not in pod["metadata"]]
        if not found:
            raise NotYet("its pod is not there yet.")
        if _is_ready(found[0]):
            return
        restarts = sum(status["restartCount"] for status in found[0]["status"].get("containerStatuses", []))
        if restarts >= _RESTARTS or pods.container_state(found[0], "waiting").get("reason") == "ImagePullBackOff":
            raise CollectionError(f"The DCGM exporter does not start: {pods.describe(found[0])}.", fix)
        raise NotYet(pods.describe(found[0]))

    k8s_node.wait_for("the DCGM exporter", k8s_node.settings.proof_timeout, probe, fix)
