"""Reads a node's evidence for the doctor, or explains a failure of site.yml."""

from __future__ import annotations

import traceback
from typing import ClassVar

from ..module_utils._types import Json
from ..plugin_utils._run import bootstrap, explain
from ..plugin_utils._run.base import RunAction, display
from ..plugin_utils._run.examine import examine
from ..plugin_utils._run.remote import Remote
from ..plugin_utils._run.store import Record


class ActionModule(RunAction):
    OPTIONS: ClassVar[Json] = {"after_failure": {"type": "bool", "default": False}}

    def perform(self, options: Json) -> Json:
        if not options["after_failure"]:
            self.require_lockstep()
            # A GPU that has left the bus is a finding too, so a host without one is read as well.
            record = bootstrap.begin(self, even_without_gpu=True)
            try:
                record.case, record.is_fresh = examine(Remote(self, record.host), record.host), True
            finally:
                bootstrap.end(self, record)
        elif explain.is_due(record := self.store.record(self.host)):
            self._explain(record)
        else:
            return {"skipped": True}
        self.store.save(record)
        return {}

    def _explain(self, record: Record) -> None:
        self.progress("looking for the cause")
        try:
            record.outcome.diagnosis = explain.diagnosis(Remote(self, record.host), record)
        except Exception as error:
            # Nothing may stand between a failure and its rollback.
            display.vvv(traceback.format_exc())
            record.outcome.notices.append(f"The doctor has a bug: {error!r}")
