"""Reads a node and, if it needs packages, the repositories."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import ClassVar, get_args

from ..module_utils._types import Json
from ..plugin_utils._errors import CollectionError
from ..plugin_utils._model.module_calls import FetchOsUpdate
from ..plugin_utils._model.observation import Observation
from ..plugin_utils._model.target import Part
from ..plugin_utils._plan import image, requirements
from ..plugin_utils._plan.run import plan_node
from ..plugin_utils._platforms.registry import life_cycle_of
from ..plugin_utils._run import bootstrap, lease, settle, user_tasks
from ..plugin_utils._run.base import RunAction
from ..plugin_utils._run.remote import Remote
from ..plugin_utils._run.store import Record
from ..plugin_utils._supply import inputs
from ..plugin_utils._waiting import heartbeat


class ActionModule(RunAction):
    OPTIONS: ClassVar[Json] = {
        "goal": {"choices": ["site", "uninstall", "image", *get_args(Part)]},
        "again": {"type": "bool", "default": False},
    }

    def perform(self, options: Json) -> Json:
        record = self.store.record(self.host) if options["again"] else self._begin(options["goal"])
        host = record.host
        host.os_fetched = record.outcome.has_done(FetchOsUpdate)
        if options["again"] and not host.os_fetched:
            return {"skipped": True}
        if host.is_concerned and not host.problems:
            try:
                with heartbeat("the reading", self.progress):
                    self._observe(Remote(self, host), host)
            except CollectionError as error:
                host.problems.append(error)
            except Exception:
                # No later task will come to this host.
                bootstrap.end(self, record)
                raise
        record.is_fresh = True
        self.store.save(record)
        return {}

    def _promised(self) -> frozenset[Part]:
        with suppress(CollectionError):
            earlier = self.store.record(self.host)
            if self._task.check_mode and earlier.host.part and earlier.plan.result != "staged":
                return earlier.host.promised | {earlier.host.part}
        return frozenset()

    def _begin(self, goal: str) -> Record:
        self.require_lockstep()
        part = next((part for part in get_args(Part) if part == goal), None)
        promised, record = self._promised(), bootstrap.begin(self, even_without_gpu=goal == "image")
        record.host = replace(record.host, part=part, uninstalls=goal == "uninstall", promised=promised)
        record.host.problems += [] if part else bootstrap.unseen_pattern(self, record.host)
        record.host.problems += user_tasks.problems(record.host.settings)
        if goal == "image":
            record.host, notices = image.adopt(record.host)
            record.outcome.notices += notices
        return record

    def _observe(self, remote: Remote, host: Observation) -> None:
        if not host.uninstalls:
            host.inputs = inputs.read(host.settings, self.inventory_hosts)
        remote.observe()
        lease.check(host.facts)
        settle.await_transaction(remote, host, self.progress)
        # A node that needs packages cannot be planned before the survey.
        has_work = not self._task.check_mode and (requirements.question(host) or plan_node(host).steps)
        if has_work and not host.is_image and settle.await_machine_config(host, self.progress):
            remote.observe()
        host.facts, host.survey = life_cycle_of(host.facts).as_updated(host), {}
        if question := requirements.question(host):
            self.progress("asking the repositories what they hold")
            host.survey = remote.module("repository_survey", question)["survey"]
