"""Checks a host's variables, and gives it a Python."""

from __future__ import annotations

from typing import ClassVar

from ..module_utils._types import Json
from ..plugin_utils._run import arrival, python
from ..plugin_utils._run.base import RunAction
from ..plugin_utils._run.remote import Remote
from ..plugin_utils._settings.options import checked


class ActionModule(RunAction):
    OPTIONS: ClassVar[Json] = {"state": {"choices": ["present", "returned"], "default": "present"}}

    def perform(self, options: Json) -> Json:
        if options["state"] == "returned":
            record = self.store.record(self.host)
            arrival.leave(self, record)
            self.store.save(record)
            return {}
        record = arrival.arrive(self, even_without_gpu=True)
        node, changed = record.node, bool(record.node.temporary_python)
        checked(node.settings, node.problems)
        if not self._task.check_mode:
            python.keep(Remote(self, node), node)
        self.store.save(record)
        facts = {"discovered_interpreter_python": node.interpreter}
        return {"changed": changed, "interpreter": node.interpreter, "ansible_facts": facts}
