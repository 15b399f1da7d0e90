"""The fleet's status in Prometheus' text format, for the node exporter's textfile collector."""

from __future__ import annotations

from collections.abc import Iterator
from typing import get_args

from .._model.status import Concern, NodeStatus, StatusReport
from .wording import seconds_of

_HELP = {
    "status_timestamp_seconds": "When status.yml ran.",
    "status_blocked": "Whether it could not read the cluster, or was refused.",
    "node_info": "What the node has installed.",
    "node_concern": "Whether the node has this concern.",
    "node_gpus_offered": "What its Node offers of this resource.",
    "node_gpus_in_use": "What pods hold of this resource.",
    "node_cves": "Known CVEs of this part that are not accepted.",
    "node_reboot_owed": "Whether a change waits for a reboot.",
    "node_cordoned": "Whether it has a cordon of ours.",
    "node_updates_held": "Whether the driver holds updates of the OS back.",
    "node_proof_timestamp_seconds": "When a pod got a GPU there, in this boot and with these versions.",
    "node_driver_end_of_life_timestamp_seconds": "When its driver's branch ends.",
}
_Sample = tuple[str, dict[str, str | None], int]


def _of_node(node: NodeStatus) -> Iterator[_Sample]:
    for concern in get_args(Concern):
        yield "node_concern", {"concern": concern}, concern in node["concerns"]
    if not (installed := node["installed"]):
        return
    driver = installed["driver"]
    versions = {"driver": driver["version"] if driver else None, "toolkit": installed["toolkit"]}
    yield "node_info", {"node": node["node"], "os": node["os"], "method": node["driver_method"], **versions}, 1
    for resource, counts in (node["usage"] or {}).items():
        yield "node_gpus_offered", {"resource": resource}, counts["offered"]
        yield "node_gpus_in_use", {"resource": resource}, counts["in_use"]
    yield "node_cves", {"part": "driver"}, len(node["cves"]["driver"])
    yield "node_cves", {"part": "toolkit"}, len(node["cves"]["toolkit"])
    yield "node_reboot_owed", {}, bool(node["reboot_owed"])
    yield "node_cordoned", {}, node["cordoned_by_us"]
    yield "node_updates_held", {}, bool(node["held_updates"])
    if node["proved_at"]:
        yield "node_proof_timestamp_seconds", {}, seconds_of(node["proved_at"])
    if node["end_of_life"]:
        yield "node_driver_end_of_life_timestamp_seconds", {}, seconds_of(f"{node['end_of_life']}T00:00:00Z")


def _line(name: str, labels: dict[str, str | None], value: int) -> str:
    escapes = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
    pairs = ",".join(f'{key}="{(text or "").translate(escapes)}"' for key, text in labels.items())
    return f"gpuready_{name}{{{pairs}}} {value:d}\n" if pairs else f"gpuready_{name} {value:d}\n"


def render(report: StatusReport) -> str:
    lines = {name: [f"# HELP gpuready_{name} {text}\n# TYPE gpuready_{name} gauge\n"] for name, text in _HELP.items()}
    of_run = {"status_timestamp_seconds": seconds_of(report["time"]), "status_blocked": bool(report["blockers"])}
    for name, value in of_run.items():
        lines[name].append(_line(name, {}, value))
    for node in report["nodes"]:
        for name, labels, value in _of_node(node):
            lines[name].append(_line(name, {"host": node["host"], **labels}, value))
    return "".join(line for family in lines.values() if len(family) > 1 for line in family)
