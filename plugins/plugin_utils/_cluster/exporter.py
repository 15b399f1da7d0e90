"""The DCGM exporter of the mode device-plugin: seeing it up on a node, and finding one that is no longer wanted."""

from __future__ import annotations

from ...module_utils._types import Json
from .._errors import Refusal
from .._settings.schema import Settings
from .._waiting import NotYet
from . import daemon_sets, manifests, pods
from .api import Api
from .member import Member

_RESTARTS = 2


def unwanted(api: Api, settings: Settings) -> list[Json]:
    """Its manifest, if the cluster has ours and the variable is off."""
    manifest = daemon_sets.exporter(settings)
    live = None if settings.dcgm_exporter else api.find(manifests.path(manifest))
    return [manifest] if live and manifests.MANAGED.items() <= live["metadata"].get("labels", {}).items() else []


def _is_ready(pod: Json) -> bool:
    return any(status["ready"] for status in pod["status"].get("containerStatuses", []))


def await_ready(member: Member) -> None:
    """Raises Refusal if it does not come up."""
    # A pod keeps the runtime that it began with, and one from before the node's change never gets the driver.
    for pod in member.our_pods(daemon_sets.EXPORTER):
        if not _is_ready(pod):
            member.api.find(pods.path_of(pod), "DELETE")
    fix = f"See `kubectl -n {member.settings.namespace} logs -l {manifests.NAME_LABEL}={daemon_sets.EXPORTER}`."

    def probe() -> None:
        found = [pod for pod in member.our_pods(daemon_sets.EXPORTER) if "deletionTimestamp" not in pod["metadata"]]
        if not found:
            raise NotYet("its pod is not there yet.")
        if _is_ready(found[0]):
            return
        restarts = sum(status["restartCount"] for status in found[0]["status"].get("containerStatuses", []))
        if restarts >= _RESTARTS or pods.container_state(found[0], "waiting").get("reason") == "ImagePullBackOff":
            raise Refusal(f"The DCGM exporter does not start: {pods.describe(found[0])}.", fix)
        raise NotYet(pods.describe(found[0]))

    member.wait_for("the DCGM exporter", member.settings.proof_timeout, probe, fix)
