"""The last word of a run that ends before its report, as after Ctrl-C."""

from __future__ import annotations

from contextlib import suppress

from .._errors import CollectionError
from . import report
from .base import display
from .store import Store


def tell(directory: str) -> None:
    """Report an interrupted run, at the exit of ansible-playbook's own process.

    It uses no connection, so that the exit stays prompt.
    """
    with suppress(CollectionError, OSError):
        store = Store(directory)
        run = store.run()
        records = list(map(store.record, run.nodes))
        if store.is_reported or not any(record.outcome.begun for record in records):
            return
        for record in records:
            outcome = record.outcome
            outcome.is_interrupted = True
            cut_off = [step_id for step_id in outcome.begun if step_id not in outcome.done]
            if record.has_entered("activate", "prove"):
                cut_off += [s.id for s in record.plan.steps if s.id not in outcome.done and s.phase != "finish"]
            if cut_off and not outcome.failure:
                outcome.failed_step = cut_off[0]
                outcome.failure = CollectionError(
                    "The run was interrupted.", "Run it again, and it finishes the change."
                )
        display.display("\nThe run has ended before its report. This is where it stopped:\n")
        report.publish(run, records, check_mode=False)
