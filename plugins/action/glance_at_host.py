"""Reads a node for status.yml and manifests.yml: without its lock, and without waiting for another run."""

from __future__ import annotations

from ..module_utils._types import Json
from ..plugin_utils._errors import CollectionError
from ..plugin_utils._model.observation import Observation
from ..plugin_utils._run import bootstrap
from ..plugin_utils._run.base import RunAction
from ..plugin_utils._run.remote import Remote
from ..plugin_utils._status import drift, newer
from ..plugin_utils._supply import inputs


class ActionModule(RunAction):
    def perform(self, options: Json) -> Json:
        record = bootstrap.begin(self)
        record.host.problems += bootstrap.unseen_pattern(self, record.host)
        try:
            if record.host.has_gpu and not record.host.problems:
                self._read(Remote(self, record.host), record.host)
        except CollectionError as error:
            record.host.problems.append(error)
        finally:
            bootstrap.end(self, record)
        self.store.save(record)
        return {}

    def _read(self, remote: Remote, host: Observation) -> None:
        host.inputs = inputs.read(host.settings, self.inventory_hosts)
        remote.observe()
        if host.settings.status_newer and not drift.plan(host).blockers and (question := newer.question(host)):
            host.survey = remote.module("repository_survey", question)["survey"]
