"""The fleet's status as one HTML page that loads nothing and runs nothing. Nodes that are alike share a row."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

import jinja2

from .._model.status import NodeStatus, StatusReport
from . import wording

_ORDER = ("unreachable", "drift", "cve", "unproved", "ok", "no-gpu")


def _likeness(node: NodeStatus, now: str) -> tuple[object, ...]:
    """Remarks that name one machine, as the errors of SSH do, must not give each a row of its own."""
    software = (node["os"], wording.cards(node), wording.driver(node), node["driver_method"], wording.toolkit(node))
    return (*software, wording.state(node), () if node["blockers"] else tuple(wording.remarks(node, now)))


def render(report: StatusReport) -> str:
    groups: dict[tuple[object, ...], list[NodeStatus]] = {}
    for node in report["nodes"]:
        groups.setdefault(_likeness(node, report["time"]), []).append(node)
    ordered = sorted(groups.values(), key=lambda group: (_ORDER.index(group[0]["result"]), -len(group)))
    counts = Counter(node["result"] for group in ordered for node in group)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(Path(__file__).with_name("page.html.j2").read_text("utf-8"))
    return template.render(report=report, groups=ordered, counts=counts, wording=wording)
