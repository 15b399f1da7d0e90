"""status.yml's report, and writing it in its three forms."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path

from ...module_utils._system import write_atomic
from .. import _report_file
from .._data import advisories
from .._errors import CollectionError
from .._model.status import NodeStatus, StatusReport
from . import metrics, page


def build(
    nodes: list[NodeStatus], check_mode: bool, blockers: Sequence[CollectionError] = (), notices: Sequence[str] = ()
) -> StatusReport:
    return {
        "format": _report_file.FORMAT,
        "playbook": "status",
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "check_mode": check_mode,
        "advisories_as_of": advisories.AS_OF,
        "blockers": [{"cause": error.cause, "fix": error.fix} for error in blockers],
        "notices": list(notices),
        "nodes": nodes,
    }


def write(report: StatusReport, directory: str) -> dict[str, Path]:
    """The paths, by what they are. Each file is replaced in one step, so a collector never reads half of one."""
    paths = {
        "Report": _report_file.write(report, directory),
        "Page": Path(directory, "status.html"),
        "Metrics": Path(directory, "gpuready.prom"),
    }
    try:
        for name, text in (("Page", page.render(report)), ("Metrics", metrics.render(report))):
            write_atomic(str(paths[name]), text.encode("utf-8", "replace"))
    except OSError as error:
        raise CollectionError(f"{directory} cannot be written: {error}.", "Set gpu_report_dir.") from error
    return paths
