"""Writing the doctor's report, page and bundle."""

from __future__ import annotations

from pathlib import Path

from ....module_utils._system import write_atomic
from ... import _report_file
from ..._errors import CollectionError
from ..._model.diagnosis import DoctorReport
from .. import bundle
from ..case import Case
from . import page


def write(results: DoctorReport, directory: str, cases: list[Case] | None) -> dict[str, Path]:
    """The paths, by what they are."""
    paths = {"Report": _report_file.write(results, directory), "Page": Path(directory, "report.html")}
    try:
        write_atomic(str(paths["Page"]), page.render(results).encode("utf-8", "replace"))
        if cases is not None:
            paths["Support bundle"] = Path(directory, bundle.NAME)
            bundle.write(cases, paths["Support bundle"], results["time"])
    except OSError as error:
        raise CollectionError(f"{directory} cannot be written: {error}.", "Set gpu_report_dir.") from error
    return paths
