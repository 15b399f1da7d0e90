"""Notes the beginning and the end of a user's task file, which is a step of the plan."""

from __future__ import annotations

from typing import ClassVar

from ..module_utils._types import Json
from ..plugin_utils._run import user_tasks
from ..plugin_utils._run.base import RunAction, plain
from ..plugin_utils._run.executor import Executor


class ActionModule(RunAction):
    OPTIONS: ClassVar[Json] = {
        "phase": {"choices": ["activate", "prove"], "required": True},
        "state": {"choices": ["begun", "done", "failed"], "required": True},
    }

    def perform(self, options: Json) -> Json:
        if options["state"] == "begun":
            user_tasks.fail_the_lost(self.store, self.variables["ansible_play_batch"])
            executor = Executor(self)
            facts = {"discovered_interpreter_python": executor.record.host.interpreter}
            return {"path": executor.begin_tasks(options["phase"]), "ansible_facts": facts}
        Executor(self).end_tasks(options["phase"], self._failure() if options["state"] == "failed" else None)
        return {}

    def _failure(self) -> str:
        """Its result may hold a secret, and Ansible has shown what it may."""
        task = self.variables.get("ansible_failed_task") or {}
        return f"The task `{plain(task.get('name') or task.get('action'))}` has failed, above."
