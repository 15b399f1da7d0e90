"""Turns a node's result into its task result, and so into the playbook's exit status or a role's variable."""

from __future__ import annotations

from ..module_utils._types import Json
from ..plugin_utils._run import report
from ..plugin_utils._run.base import RunAction


class ActionModule(RunAction):
    _requires_connection = False

    def perform(self, options: Json) -> Json:
        run, record, check_mode = self.store.run(), self.store.record(self.host), bool(self._task.check_mode)
        result = report.result_of(record, run, check_mode)
        answer: Json = {"changed": result == "planned", "result": result}
        if run.part:
            answer |= report.of_role(record, run, check_mode)
        # A node may have waited for another that stopped the run. Steps that were left out otherwise are a failure.
        unexplained = result == "not-run" and not (run.blocked or self.store.halted)
        if record.outcome.failure or result == "blocked" or unexplained:
            return {**answer, "failed": True, "msg": f"{result}: see the report above"}
        return answer
