"""Turns a node's result into its task result, and so into the playbook's exit status."""

from __future__ import annotations

from ..module_utils._types import Json
from ..plugin_utils._run.base import RunAction
from ..plugin_utils._run.report import result_of


class ActionModule(RunAction):
    _requires_connection = False

    def perform(self, options: Json) -> Json:
        run, record = self.store.run(), self.store.record(self.host)
        result = result_of(record, run, bool(self._task.check_mode))
        # A node may have waited for another that stopped the run. Steps that were left out otherwise are a failure.
        unexplained = result == "not-run" and not (run.blocked or self.store.halted)
        if record.outcome.failure or result == "blocked" or unexplained:
            return {"failed": True, "result": result, "msg": f"{result}: see the report above"}
        return {"changed": result == "planned", "result": result}
