"""Prints the run's table and writes report.json."""

from __future__ import annotations

from ..module_utils._types import Json
from ..plugin_utils._run import report, user_tasks
from ..plugin_utils._run.base import RunAction


class ActionModule(RunAction):
    _requires_connection = False

    def perform(self, options: Json) -> Json:
        run = self.store.run()
        with self.store.exclusively():
            if self.store.is_reported:
                return {"skipped": True}
            self.store.note_reported()
        user_tasks.fail_the_lost(self.store)
        report.publish(run, list(map(self.store.record, run.nodes)), bool(self._task.check_mode))
        return {}
