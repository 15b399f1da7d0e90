"""The doctor's verdicts, as one HTML page that loads nothing and runs nothing."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from ..._model.diagnosis import DoctorReport
from . import groups

_ORDER = ("broken", "unreadable", "incomplete", "healthy", "no-gpu")
_MARKS = {"pass": "✓", "warning": "!", "broken": "✗", "consequence": "↳", "unknown": "?"}


def _with_code(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def render(report: DoctorReport) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["with_code"] = _with_code
    nodes = sorted(report["nodes"], key=lambda node: _ORDER.index(node["result"]))
    return environment.from_string(Path(__file__).with_name("page.html.j2").read_text("utf-8")).render(
        time=report["time"],
        nodes=nodes,
        counts=Counter(node["result"] for node in nodes),
        causes=groups.causes(nodes),
        titles=groups.TITLES,
        marks=_MARKS,
    )
