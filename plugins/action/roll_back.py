"""Takes a node whose change has failed back to where it was."""

from __future__ import annotations

from ..module_utils._types import Json
from ..plugin_utils._run.base import RunAction
from ..plugin_utils._run.executor import Executor


class ActionModule(RunAction):
    def perform(self, options: Json) -> Json:
        return {"changed": True} if Executor(self).roll_back() else {"skipped": True}
