"""Reads the cluster, plans the run for all hosts, and prints the plan."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import replace
from typing import ClassVar

from ..module_utils._types import Json
from ..plugin_utils import _report_file
from ..plugin_utils._model.plan import Rollout, RunPlan
from ..plugin_utils._plan.run import plan_node, plan_run
from ..plugin_utils._run import bundling, cluster_reading, plan_text, play_hosts, report
from ..plugin_utils._run.base import RunAction, display
from ..plugin_utils._run.store import Record
from ..plugin_utils._supply.bundle import Bundle

_DEFAULT_FORKS = 5


def _plan(records: dict[str, Record], play_size: int, earlier: Rollout) -> RunPlan:
    observed = {host: record.host for host, record in records.items()}
    plans = {host: plan_node(node) for host, node in observed.items()}
    run = plan_run(observed, plans, cluster_reading.read(observed, plans), play_size, earlier)
    installs = run.playbook != "uninstall" and any(plan.steps for plan in run.nodes.values())
    if run.settings.bundle and installs and not run.blocked:
        run = replace(run, blockers=Bundle(run.settings.bundle).problems())
    if not run.part:
        run = replace(run, blockers=[*run.blockers, *_report_file.problems(run.settings.report_dir)])
    for host, record in records.items():
        done = [step for step in record.plan.steps if step.id in record.outcome.done]
        record.plan = replace(run.nodes[host], steps=[*done, *run.nodes[host].steps])
        record.planned = deepcopy(record.host)
    return replace(run, nodes={host: record.plan for host, record in records.items()})


class ActionModule(RunAction):
    OPTIONS: ClassVar[Json] = {name: {"type": "bool", "default": False} for name in ("again", "batch")}
    _requires_connection = False

    def perform(self, options: Json) -> Json:
        if not options["batch"]:
            return self._plan_for_all(options["again"], None if options["again"] else self.play_records())
        with self.store.exclusively():
            records = self.batch_records() if options["again"] or self.is_first_of_batch else {}
            if records or (options["again"] and self.store.halted):
                result = self._plan_for_all(options["again"], None if options["again"] else records)
                self.store.save_work(result["work"])
                return result
            return {"work": self.store.work()}

    def _plan_batch(self, records: dict[str, Record]) -> RunPlan:
        """The first batch of gpu_cluster changes the cluster for all, and the later ones must know."""
        is_rollout = not self._task.check_mode and all(record.host.part == "cluster" for record in records.values())
        passed_on = self.store.passed_on(set(records)) if is_rollout else None
        earlier, waiting = passed_on or (Rollout(), set(self.play_hosts))
        run = _plan(records, len(self.play_hosts), earlier)
        if is_rollout:
            self.store.pass_on(run.rollout, waiting - set(records))
        return run

    def _plan_for_all(self, again: bool, observed: dict[str, Record] | None) -> Json:
        check_mode = bool(self._task.check_mode)
        records = observed or {host: self.store.record(host) for host in self.store.run().nodes}
        if again and self.store.halted:
            run = replace(self.store.run(), nodes={host: record.plan for host, record in records.items()})
            return {"work": play_hosts.plays(run, records, may_change=False)}
        run = self._plan_batch(records)
        for record in records.values():
            record.is_fresh = False
            self.store.save(record)
        self.store.begin(run)
        if run.playbook == "image":
            bundling.save_facts(run.settings, records.values())
        display.display(plan_text.plan(run, {host: record.host.facts for host, record in records.items()}))
        # It is the one setting for speed that a playbook cannot bring along.
        if self.variables.get("ansible_forks") == _DEFAULT_FORKS and len(records) > 2 * _DEFAULT_FORKS:
            display.display(
                f"Ansible works on {_DEFAULT_FORKS} hosts at a time. --forks={min(len(records), 50)} is faster."
            )

        result: Json = {"work": play_hosts.plays(run, records, may_change=not check_mode)}
        if not result["work"]:
            report.publish(run, list(records.values()), check_mode)
        if self._task.diff and not run.blocked:
            result["diff"] = plan_text.diffs(run)
        # Ansible prints a diff only for a change.
        result["changed"] = bool(result.get("diff")) or (check_mode and bool(run.steps) and not run.blocked)
        return result
