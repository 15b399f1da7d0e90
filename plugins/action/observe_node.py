"""Reads a node and, if it needs packages, the repositories."""

from __future__ import annotations

from typing import ClassVar

from ..module_utils._types import Json
from ..plugin_utils._errors import Refusal
from ..plugin_utils._model.module_calls import FetchOsUpdate
from ..plugin_utils._model.observation import Observation
from ..plugin_utils._plan import needs, os_update
from ..plugin_utils._plan.run import plan_node
from ..plugin_utils._run import arrival, lease, settle
from ..plugin_utils._run.base import RunAction
from ..plugin_utils._run.remote import Remote
from ..plugin_utils._supply import inputs


class ActionModule(RunAction):
    OPTIONS: ClassVar[Json] = {
        "uninstall": {"type": "bool", "default": False},
        "again": {"type": "bool", "default": False},
    }

    def perform(self, options: Json) -> Json:
        record = self.store.record(self.host) if options["again"] else arrival.arrive(self)
        node = record.node
        node.uninstalls, node.os_fetched = options["uninstall"], record.outcome.has_done(FetchOsUpdate)
        if node.is_concerned and not node.problems:
            try:
                self._observe(Remote(self, node), node)
            except Refusal as refusal:
                node.problems.append(refusal)
            except Exception:
                # No later task will come to this host.
                arrival.leave(self, record)
                raise
        self.store.save(record)
        return {}

    def _observe(self, remote: Remote, node: Observation) -> None:
        if not node.uninstalls:
            node.inputs = inputs.read(node.settings, self.inventory_hosts)
        remote.observe()
        lease.check(node.facts)
        settle.await_transaction(remote, node, self.progress)
        # A node that needs packages cannot be planned before the survey.
        has_work = not self._task.check_mode and (needs.question(node) or plan_node(node).steps)
        if has_work and settle.await_machine_config(node, self.progress):
            remote.observe()
        node.facts, node.survey = os_update.as_updated(node), {}
        if question := needs.question(node):
            self.progress("asking the repositories what they hold")
            node.survey = remote.module("repository_survey", question)["survey"]
