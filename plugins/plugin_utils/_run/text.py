"""The plan and the report, for a terminal."""

from __future__ import annotations

import textwrap

from ...module_utils._facts.types import Facts
from .._doctor.output import text as doctor
from .._model.plan import NodePlan, RunPlan
from .._model.report import DriverEntry, NodeEntry, Problem, Report, driver_entry
from .._model.step import Step
from .._plan import versions

_DISRUPTIONS = {"none": "", "runtime": "  [restarts the runtime]", "reboot": "  [REBOOT]"}


def _steps(heading: str, steps: list[Step]) -> list[str]:
    return [heading, *(f"  {step.phase:<9}{step.summary}{_DISRUPTIONS[step.disruption]}" for step in steps)]


def _change(present: str | None, wanted: str | None) -> str:
    """What is installed, and after an arrow what is to be."""
    return f"{present or 'none'} -> {wanted}" if wanted not in (None, present) else present or ""


def _driver_change(present: DriverEntry | None, wanted: DriverEntry | None) -> str:
    """The flavor stands once, unless it changes."""
    old, new = (f"{side['version'] or side['branch']} {side['flavor']}" if side else None for side in (present, wanted))
    if present and wanted and old != new and present["flavor"] == wanted["flavor"]:
        old = present["version"]
    return _change(old, new)


def _heading(node: NodePlan, facts: Facts) -> str:
    parts = {}
    if node.driver:
        present = versions.installed_driver(facts)
        parts["driver"] = f"{_driver_change(driver_entry(present), driver_entry(node.driver))} by {node.method}"
    if node.toolkit:
        parts["toolkit"] = _change(versions.installed_toolkit(facts), node.toolkit)
    parts |= {part: f"{parts[part]} ({reason})" for part, reason in node.reasons.items()}
    parts |= dict.fromkeys(node.delegated, "by the operator")
    return ", ".join(f"{part} {what}" for part, what in parts.items())


def plan(run: RunPlan, facts: dict[str, Facts]) -> str:
    """The plan as text. `facts` are by host."""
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


def _versions(node: NodeEntry) -> dict[str, str]:
    installed = node["installed"]
    if not installed:
        return dict.fromkeys(("driver", "toolkit"), "unknown" if node["os"] else "")
    found = {
        "driver": _driver_change(installed["driver"], node["driver"]),
        "toolkit": _change(installed["toolkit"], node["toolkit"]),
    }
    return found | dict.fromkeys(node["operator_manages"], "the operator's")


def _row(node: NodeEntry) -> list[str]:
    runtime = node["runtime"]
    cells = [
        node["host"],
        node["os"],
        ", ".join(f"{count} x {name}" for name, count in node["gpus"].items()),
        *_versions(node).values(),
        f"{runtime['name']} {runtime['version'] or ''}" if runtime else None,
        node["result"],
    ]
    return [cell or "-" for cell in cells]


def _reasons(node: NodeEntry) -> list[str]:
    shown = _versions(node)
    return [
        f"{part.capitalize()} {shown[part]}: {why}." for part, why in node["reasons"].items() if "->" in shown[part]
    ]


def _problem(label: str, problem: Problem) -> str:
    return f"{label}: {problem['cause']}\n{problem['fix']}".strip()


def _node_remarks(node: NodeEntry) -> list[str]:
    remarks = []
    if node["failure"]:
        remarks.append(_problem(f"FAILED in {node['failure']['step']}", node["failure"]))
    if node["diagnosis"] and node["diagnosis"].get("cause"):
        remarks.append(doctor.cause(node["diagnosis"]))
    if node["rollback"]:
        remarks.append(f"ROLLBACK: {node['rollback']['summary']}")
    return [*remarks, *(_problem("BLOCKED", one) for one in node["blockers"]), *node["notices"], *_reasons(node)]


def _remarks(report: Report) -> list[str]:
    """What is said above the table. Hosts with the same remark share it."""
    of_run = [*(_problem("BLOCKED", one) for one in report["blockers"]), *report["notices"]]
    hosts: dict[str, list[str]] = {}
    for name, remarks in [("This run", of_run), *((node["host"], _node_remarks(node)) for node in report["nodes"])]:
        for remark in remarks:
            hosts.setdefault(remark, []).append(name)
    return [f"{', '.join(names)}:\n{textwrap.indent(remark, '  ')}" for remark, names in hosts.items()]


def summary(report: Report) -> str:
    rows = [["NODE", "OS", "GPU", "DRIVER", "TOOLKIT", "RUNTIME", "RESULT"], *map(_row, report["nodes"])]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
    return "\n\n".join([*_remarks(report), "\n".join(table)])
