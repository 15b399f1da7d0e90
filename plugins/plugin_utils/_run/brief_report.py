"""report.json of a playbook that has not come to the main job."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from .. import _report_file
from .._errors import CollectionError
from .._model.plan import RunPlan
from .._model.report import Report
from .._settings.schema import Settings
from .._status import files
from . import report
from .store import Record


def write(
    playbook: str,
    settings: Settings,
    check_mode: bool,
    notices: Sequence[str] = (),
    blockers: Sequence[CollectionError] = (),
    records: Sequence[Record] = (),
) -> Report:
    run = RunPlan(settings, {}, blockers=list(blockers), notices=list(notices))
    results: Report = {**report.build(run, list(records), check_mode), "playbook": playbook}
    _report_file.write(results, settings.report_dir)
    return results


@contextmanager
def on_error(playbook: str, settings: Settings, check_mode: bool) -> Iterator[None]:
    """A run that is refused must leave no older report that passes for its own."""
    try:
        yield
    except CollectionError as error:
        with suppress(CollectionError):
            if playbook == "status":  # Its page and its metrics must not stay either.
                files.write(files.build([], check_mode, [error]), settings.report_dir)
            else:
                write(playbook, settings, check_mode, blockers=[error])
        raise
