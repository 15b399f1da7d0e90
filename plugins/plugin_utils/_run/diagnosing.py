"""The doctor's verdict on a case, with fixes that work where the user stands."""

from __future__ import annotations

from .._doctor.case import Case
from .._doctor.output import report
from .._model.diagnosis import Diagnosis
from . import command_line


def verdict(case: Case) -> Diagnosis:
    node = report.node(case)
    for finding in node["findings"]:
        serves_gpus = bool(case.pods("plugin") or case.pods("workload"))
        finding["fix"] = command_line.localized(finding["fix"], with_drain=serves_gpus)
    return node
