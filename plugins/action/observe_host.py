"""Reads a node and, if it needs packages, the repositories."""

from __future__ import annotations

from typing import ClassVar

from ..module_utils._types import Json
from ..plugin_utils._errors import CollectionError
from ..plugin_utils._model.module_calls import FetchOsUpdate
from ..plugin_utils._model.observation import Observation
from ..plugin_utils._plan import requirements
from ..plugin_utils._plan.run import plan_node
from ..plugin_utils._platforms.registry import life_cycle_of
from ..plugin_utils._run import bootstrap, lease, settle
from ..plugin_utils._run.base import RunAction
from ..plugin_utils._run.remote import Remote
from ..plugin_utils._supply import inputs


class ActionModule(RunAction):
    OPTIONS: ClassVar[Json] = {
        "uninstall": {"type": "bool", "default": False},
        "again": {"type": "bool", "default": False},
    }

    def perform(self, options: Json) -> Json:
        record = self.store.record(self.host) if options["again"] else bootstrap.begin(self)
        host = record.host
        host.uninstalls, host.os_fetched = options["uninstall"], record.outcome.has_done(FetchOsUpdate)
        if host.is_concerned and not host.problems:
            try:
                self._observe(Remote(self, host), host)
            except CollectionError as error:
                host.problems.append(error)
            except Exception:
                # No later task will come to this host.
                bootstrap.end(self, record)
                raise
        self.store.save(record)
        return {}

    def _observe(self, remote: Remote, host: Observation) -> None:
        if not host.uninstalls:
            host.inputs = inputs.read(host.settings, self.inventory_hosts)
        remote.observe()
        lease.check(host.facts)
        settle.await_transaction(remote, host, self.progress)
        # A node that needs packages cannot be planned before the survey.
        has_work = not self._task.check_mode and (requirements.question(host) or plan_node(host).steps)
        if has_work and settle.await_machine_config(host, self.progress):
            remote.observe()
        host.facts, host.survey = life_cycle_of(host.facts).as_updated(host), {}
        if question := requirements.question(host):
            self.progress("asking the repositories what they hold")
            host.survey = remote.module("repository_survey", question)["survey"]
