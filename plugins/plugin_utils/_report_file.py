"""The file report.json, which every playbook writes."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ..module_utils._system import write_atomic
from ._errors import CollectionError

FORMAT = 1


def _unwritable(path: Path, error: OSError) -> CollectionError:
    return CollectionError(f"{path} cannot be written: {error}.", "Set gpu_report_dir.")


def problems(directory: str) -> list[CollectionError]:
    """Why the report could not be written. It is asked first, so that no node changes without a record of it."""
    path = Path(directory) / "report.json"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=path.parent, buffering=0) as trial:
            trial.write(b"{}")
        if path.is_dir():
            raise IsADirectoryError("it is a folder")
    except OSError as error:
        return [_unwritable(path, error)]
    return []


def write(report: Mapping[str, object], directory: str) -> Path:
    """The copy under the playbook's name outlasts the other playbooks' runs."""
    path = Path(directory) / "report.json"
    data = json.dumps(report, indent=2).encode() + b"\n"
    try:
        write_atomic(str(path), data)
        write_atomic(str(path.with_name(f"report-{report['playbook']}.json")), data)
    except OSError as error:
        raise _unwritable(path, error) from error
    return path
