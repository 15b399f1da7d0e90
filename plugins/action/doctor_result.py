"""Turns the doctor's verdict on a host into its task result."""

from __future__ import annotations

from ..module_utils._types import Json
from ..plugin_utils._doctor.output.report import failure_of
from ..plugin_utils._errors import CollectionError
from ..plugin_utils._run.base import RunAction


class ActionModule(RunAction):
    _requires_connection = False

    def perform(self, options: Json) -> Json:
        verdict = self.store.record(self.host).outcome.diagnosis
        if not verdict:
            raise CollectionError("It has not been judged: see the failure above.")
        if failure := failure_of(verdict):
            return {**verdict, "failed": True, "msg": f"{failure}: see the report above"}
        return dict(verdict)
