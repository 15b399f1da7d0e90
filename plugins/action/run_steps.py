"""Takes the planned steps of one phase."""

from __future__ import annotations

import atexit
from typing import ClassVar, get_args

from ansible import constants

from ..module_utils._types import Json
from ..plugin_utils._model.step import Phase
from ..plugin_utils._run import interruption, user_tasks
from ..plugin_utils._run.base import RunAction
from ..plugin_utils._run.executor import Executor

# ansible-playbook's own process loads each task's action too. Its workers end without running such functions.
atexit.register(interruption.tell, constants.DEFAULT_LOCAL_TMP)


class ActionModule(RunAction):
    OPTIONS: ClassVar[Json] = {
        "phase": {"choices": list(get_args(Phase)), "required": True},
        "on_builder": {"type": "bool", "default": False},
        "tidy_up": {"type": "bool", "default": False},
    }

    def perform(self, options: Json) -> Json:
        if self._task.check_mode:
            return {"skipped": True}
        user_tasks.fail_the_lost(self.store, self.variables["ansible_play_batch"])
        executor, phase = Executor(self), options["phase"]
        done = len(executor.outcome.done)
        if options["tidy_up"]:
            executor.tidy_up(phase)
        else:
            executor.take(phase, options["on_builder"])
        if phase == "finish":
            executor.unlock()
        return {"changed": True} if len(executor.outcome.done) > done else {"skipped": True}
