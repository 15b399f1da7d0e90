"""What the runner notes on a Node, and which Nodes it takes up by that."""

from __future__ import annotations

import json
from typing import Literal

from ...module_utils._formats import is_newer
from ...module_utils._types import Json
from .._cluster import nodes, operands
from .._model.report import NodeEntry, Problem, Report
from .._offering import usage
from .._pod.hosts import is_linux

ANNOTATION = "gpuready.k8s/runner"
HAS_GPU = "gpuready.k8s/has-gpu"
# A blocked node was not changed, and what stood in the way may pass.
BLOCKED_SECONDS = 1800
_STARTS = 3
_NOT_SETTLED = ("ToBeDeletedByClusterAutoscaler", "node.cloudprovider.kubernetes.io/uninitialized")
_UNFINISHED = ("started", "not-run", "blocked", "failed")

Verdict = Literal["leave", "note-served", "give-up", "prepare"]


def mark_of(node: Json) -> Json:
    try:
        mark = dict(json.loads(nodes.annotations_of(node)[ANNOTATION]))
    except (KeyError, ValueError, TypeError):
        return {}
    return mark if mark.get("format") == 1 or is_newer(mark) else {}


def is_rebuilt(node: Json) -> bool:
    """Whether its machine was built anew since the runner first saw the Node."""
    mark = mark_of(node)
    return bool(mark and (mark.get("rebuilt") or mark.get("machine") != nodes.info(node, "machineID")))


def patch(node: Json, result: str, config: str, now: float, reason: str = "") -> Json:
    before = mark_of(node)
    is_again = (before.get("result"), before.get("config")) == ("started", config)
    mark = {"format": 1, "result": result, "config": config, "machine": nodes.info(node, "machineID"), "at": int(now)}
    mark |= {"starts": before.get("starts", 0) + 1 if is_again else 1} if result == "started" else {}
    mark |= {"rebuilt": True} if is_rebuilt(node) else {}
    mark |= {"reason": reason[:1000]} if reason else {}
    return {"metadata": {"annotations": {ANNOTATION: json.dumps(mark)}}}


def _is_available(node: Json) -> bool:
    taints = {taint["key"] for taint in node["spec"].get("taints", [])}
    is_held = node["spec"].get("unschedulable") and not nodes.cordoned_by_us(node)
    is_leaving = "deletionTimestamp" in node["metadata"]
    return nodes.is_ready(node) and not (is_held or is_leaving or taints.intersection(_NOT_SETTLED))


def verdict(node: Json, config: str, now: float) -> Verdict:
    if not is_linux(node) or nodes.is_control_plane(node) or not _is_available(node):
        return "leave"
    mark, labels, offers = mark_of(node), nodes.labels(node), usage.capacity(node)
    if is_newer(mark):
        return "leave"
    if mark and mark.get("machine") != nodes.info(node, "machineID"):
        # The machine was built anew under its old Node, whose labels are then stale.
        return "note-served" if usage.offered(node) else "prepare"
    if not mark:
        # The note keeps the runner from undoing a later uninstall or gpu_host_layer: absent.
        is_served = offers or nodes.PROFILE_LABEL in labels or labels.get(operands.DEPLOY + "driver") == "true"
        return "note-served" if is_served else "prepare"
    result = mark.get("result")
    if result not in _UNFINISHED:
        return "leave"
    if offers and not nodes.cordoned_by_us(node) and (nodes.proof(node) or nodes.PROFILE_LABEL not in labels):
        return "note-served"
    if mark.get("config") != config:
        return "prepare"
    if result == "started" and mark.get("starts", 0) >= _STARTS:
        return "give-up"
    is_resting = result == "blocked" and now - mark.get("at", 0) < BLOCKED_SECONDS
    return "leave" if result == "failed" or is_resting else "prepare"


def outcome(report: Report, entry: NodeEntry) -> tuple[str, str]:
    """A node's result and its reason, from report.json. What blocks the whole run blocks each node."""
    errors: list[Problem] = list(filter(None, [entry["failure"], *entry["blockers"]])) or report["blockers"]
    return entry["result"], " ".join(f"{one['cause']} {one['fix']}".strip() for one in errors)
