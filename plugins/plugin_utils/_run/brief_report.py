"""report.json of a playbook that has not come to any node."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from .. import _report_file
from .._errors import CollectionError
from .._model.plan import RunPlan
from .._settings.schema import Settings
from . import report


def write(
    playbook: str,
    settings: Settings,
    check_mode: bool,
    notices: Sequence[str] = (),
    blockers: Sequence[CollectionError] = (),
) -> None:
    run = RunPlan(settings, {}, blockers=list(blockers), notices=list(notices))
    _report_file.write({**report.build(run, [], check_mode), "playbook": playbook}, settings.report_dir)


@contextmanager
def on_error(playbook: str, settings: Settings, check_mode: bool) -> Iterator[None]:
    try:
        yield
    except CollectionError as error:
        with suppress(CollectionError):
            write(playbook, settings, check_mode, blockers=[error])
        raise
