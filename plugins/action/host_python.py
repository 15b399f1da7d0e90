"""Checks a host's variables, and gives it a Python."""

from __future__ import annotations

from typing import ClassVar

from ..module_utils._types import Json
from ..plugin_utils._run import bootstrap, python
from ..plugin_utils._run.base import RunAction
from ..plugin_utils._run.remote import Remote
from ..plugin_utils._settings.options import checked


class ActionModule(RunAction):
    OPTIONS: ClassVar[Json] = {
        "state": {"choices": ["present", "returned"], "default": "present"},
        # Whose Python: a run's, or that of the role gpu_python.
        "kind": {"choices": ["host", "python"], "default": "host"},
    }

    def perform(self, options: Json) -> Json:
        if options["state"] == "returned":
            record = self.store.record(self.host, options["kind"])
            bootstrap.end(self, record)
            self.store.save(record, options["kind"])
            return {}
        record = bootstrap.begin(self, even_without_gpu=True)
        host, changed = record.host, bool(record.host.temporary_python)
        checked(host.settings, host.problems)
        if not self._task.check_mode:
            python.keep(Remote(self, host), host)
        self.store.save(record, options["kind"])
        facts = {"discovered_interpreter_python": host.interpreter}
        return {"changed": changed, "interpreter": host.interpreter, "ansible_facts": facts}
