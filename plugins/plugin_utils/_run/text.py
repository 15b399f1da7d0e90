"""The plan and the report, for a terminal."""

from __future__ import annotations

import textwrap

from ...module_utils._facts.types import Facts
from ...module_utils._types import Json
from .._doctor.output import text as doctor
from .._model.plan import NodePlan, RunPlan
from .._model.step import Step
from .._plan import versions

_DISRUPTIONS = {"none": "", "runtime": "  [restarts the runtime]", "reboot": "  [REBOOT]"}


def _steps(heading: str, steps: list[Step]) -> list[str]:
    return [heading, *(f"  {step.phase:<9}{step.summary}{_DISRUPTIONS[step.disruption]}" for step in steps)]


def _change(present: str | None, wanted: str | None) -> str:
    """What is installed, and after an arrow what is to be."""
    return f"{present or 'none'} -> {wanted}" if wanted not in (None, present) else present or ""


def _driver_change(present: Json | None, wanted: Json | None) -> str:
    """The flavor stands once, unless it changes."""
    old, new = (side and f"{side['version'] or side['branch']} {side['flavor']}" for side in (present, wanted))
    if present and wanted and old != new and present["flavor"] == wanted["flavor"]:
        old = present["version"]
    return _change(old or None, new or None)


def _heading(node: NodePlan, facts: Facts) -> str:
    parts = {}
    if node.driver:
        present = versions.installed_driver(facts)
        parts["driver"] = f"{_driver_change(vars(present) if present else None, vars(node.driver))} by {node.method}"
    if node.toolkit:
        parts["toolkit"] = _change(versions.installed_toolkit(facts), node.toolkit)
    parts |= {part: f"{parts[part]} ({reason})" for part, reason in node.reasons.items()}
    parts |= dict.fromkeys(node.delegated, "by the operator")
    return ", ".join(f"{part} {what}" for part, what in parts.items())


def plan(run: RunPlan, facts: dict[str, Facts]) -> str:
    """`facts` are by host."""
    blocked = "BLOCKED: nothing will be changed. The report below says why."
    if run.blockers:
        return blocked
    lines = _steps("cluster", run.steps) if run.steps else []
    for host, node in run.nodes.items():
        if node.steps:
            lines += _steps(f"{host}: {_heading(node, facts[host])}".rstrip(), node.steps)
    if len(run.batches) > 1:
        lines.append(f"Order: {', then '.join(' + '.join(batch) for batch in run.batches)}")
    if run.blocked:
        lines.append(blocked)
    return "\n".join(lines) or "Nothing to do."


def _versions(node: Json) -> dict[str, str]:
    installed = node["installed"]
    if not installed:
        return dict.fromkeys(("driver", "toolkit"), "unknown" if node["os"] else "")
    found = {
        "driver": _driver_change(installed["driver"], node["driver"]),
        "toolkit": _change(installed["toolkit"], node["toolkit"]),
    }
    return found | dict.fromkeys(node["operator_manages"], "the operator's")


def _row(node: Json) -> list[str]:
    runtime = node["runtime"]
    cells = [
        node["host"],
        node["os"],
        ", ".join(f"{count} x {name}" for name, count in node["gpus"].items()),
        *_versions(node).values(),
        runtime and f"{runtime['name']} {runtime['version'] or ''}",
        node["result"],
    ]
    return [cell or "-" for cell in cells]


def _reasons(node: Json) -> list[str]:
    shown = _versions(node)
    return [
        f"{part.capitalize()} {shown[part]}: {why}." for part, why in node["reasons"].items() if "->" in shown[part]
    ]


def _remarks(report: Json) -> list[str]:
    """Hosts with the same remark share it."""

    def error(label: str, entry: Json) -> str:
        return f"{label}: {entry['cause']}\n{entry['fix']}".strip()

    hosts: dict[str, list[str]] = {}
    for source in (report, *report["nodes"]):
        remarks = [error("BLOCKED", blocker) for blocker in source["blockers"]] + source["notices"]
        remarks += _reasons(source) if "host" in source else []
        if source.get("rollback"):
            remarks.insert(0, f"ROLLBACK: {source['rollback']['summary']}")
        if (source.get("diagnosis") or {}).get("cause"):
            remarks.insert(0, doctor.cause(source["diagnosis"]))
        if source.get("failure"):
            remarks.insert(0, error(f"FAILED in {source['failure']['step']}", source["failure"]))
        for remark in remarks:
            hosts.setdefault(remark, []).append(source.get("host", "This run"))
    return [f"{', '.join(names)}:\n{textwrap.indent(remark, '  ')}" for remark, names in hosts.items()]


def summary(report: Json) -> str:
    rows = [["NODE", "OS", "GPU", "DRIVER", "TOOLKIT", "RUNTIME", "RESULT"], *map(_row, report["nodes"])]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
    return "\n\n".join([*_remarks(report), "\n".join(table)])
