"""The fleet's status, for a terminal."""

from __future__ import annotations

import textwrap

from .._model.status import NodeStatus, StatusReport
from .._terminal import named, table
from . import wording

_HEADINGS = ["NODE", "GPU", "IN USE", "DRIVER", "METHOD", "TOOLKIT", "PROOF", "STATUS"]


def _row(node: NodeStatus, now: str) -> list[str]:
    software = [wording.driver(node), node["driver_method"] or "-", wording.toolkit(node)]
    return [
        node["host"], wording.cards(node), wording.in_use([node]), *software, wording.proof_age(node, now),
        wording.state(node),
    ]  # fmt: skip


def summary(report: StatusReport) -> str:
    """Hosts with the same remark share it."""
    of_run = [*(f"{one['cause']} {one['fix']}".strip() for one in report["blockers"]), *report["notices"]]
    hosts = {remark: ["This run"] for remark in of_run}
    for node in report["nodes"]:
        for remark in wording.remarks(node, report["time"]):
            hosts.setdefault(remark, []).append(node["host"])
    blocks: dict[str, list[str]] = {}
    for remark, names in hosts.items():
        blocks.setdefault(named(names), []).append(textwrap.indent(remark, "  "))

    rows = [_HEADINGS, *(_row(node, report["time"]) for node in report["nodes"])]
    return "\n\n".join([*("\n".join([f"{names}:", *lines]) for names, lines in blocks.items()), table(rows)])
