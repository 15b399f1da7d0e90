"""The run's results, as report.json."""

from __future__ import annotations

import time
from collections import Counter

from ...module_utils._types import Json
from .._data import gpus, platforms
from .._errors import CollectionError
from .._model.node_operations import Drain, Prove, PullImages, Uncordon
from .._model.observation import Observation
from .._model.plan import Result, RunPlan
from .._model.report import Installed, NodeEntry, Problem, Report, StepEntry, driver_entry
from .._model.step import Step, any_does
from .._offering.proof import Inconclusive
from .._plan import versions
from .._report_file import FORMAT, write
from . import text, way_back
from .base import display
from .store import Record


def result_of(record: Record, run: RunPlan, check_mode: bool) -> Result:
    plan, outcome = record.plan, record.outcome
    if plan.result == "no-gpu":
        return "no-gpu"
    if plan.blockers or run.blockers:
        return "blocked"
    if outcome.failure:
        return "inconclusive" if isinstance(outcome.failure, Inconclusive) else "failed"
    if run.blocked and plan.steps:
        return "not-run"
    if check_mode and plan.steps:
        return "planned"
    if any(step.id not in outcome.done for step in plan.steps if step.phase != "finish"):
        return "not-run"
    return outcome.result or plan.result or "not-run"


def _error_entry(error: CollectionError) -> Problem:
    return {"cause": error.cause, "fix": error.fix}


def _step(step: Step, done: list[str]) -> StepEntry:
    return {
        "id": step.id,
        "phase": step.phase,
        "disruption": step.disruption,
        "summary": step.summary,
        "done": step.id in done,
    }


def _left_cordoned(record: Record, check_mode: bool) -> list[str]:
    """Where the step that uncordons has not spoken for itself."""
    outcome = record.outcome
    is_ours = record.plan.snapshot.cordoned_by_us or outcome.has_begun(Drain)
    is_owed = any_does(record.plan.steps, Uncordon) and not outcome.release_tried
    if outcome.is_interrupted and is_ours and not outcome.has_done(Uncordon) and record.plan.node_name:
        return ["It stays cordoned: the run was interrupted. The next one that succeeds uncordons it."]
    reason = "another run has it now" if outcome.is_locked_out else "an earlier run cordoned it and this one stopped"
    return [f"It stays cordoned: {reason}."] if is_ours and is_owed and not check_mode else []


def _installed(host: Observation) -> Installed | None:
    """None for a host that could not be read, at all or after its change."""
    if not host.facts or host.is_stale:
        return None
    return {
        "driver": driver_entry(versions.installed_driver(host.facts)),
        "toolkit": versions.installed_toolkit(host.facts),
    }


def _has_changed(record: Record) -> bool:
    """A proof alone changes nothing."""
    begun = record.outcome.begun.values()
    has_new_plugin = record.plan.renews_plugin and record.outcome.has_begun(Prove)
    return has_new_plugin or any(step.phase in ("stage", "activate") and not step.does(PullImages) for step in begun)


def entry_of(record: Record, run: RunPlan, check_mode: bool) -> NodeEntry:
    facts, plan, outcome = record.host.facts, record.plan, record.outcome
    runtime = facts.get("runtime")
    return {
        "host": record.host.name,
        "node": plan.node_name,
        "os": platforms.describe(facts) if facts else None,
        "kernel": facts.get("kernel"),
        "gpus": dict(Counter(map(gpus.short_name, record.host.target.gpus if facts else []))),
        "installed": _installed(record.host),
        "driver": driver_entry(plan.driver),
        "driver_method": plan.method,
        "toolkit": plan.toolkit,
        "reasons": plan.reasons,
        "operator_manages": list(plan.delegated),
        "runtime": {"name": runtime["name"], "version": runtime["version"], "profile": plan.profile}
        if runtime
        else None,
        "result": result_of(record, run, check_mode),
        "changed": _has_changed(record),
        "reboots": record.host.reboots,
        "seconds_out": None if outcome.out_since is None else max(0, round(outcome.out_until - outcome.out_since)),
        "blockers": [_error_entry(blocker) for blocker in plan.blockers],
        "failure": {"step": outcome.failed_step, **_error_entry(outcome.failure)} if outcome.failure else None,
        "diagnosis": outcome.diagnosis,
        "rollback": outcome.rollback,
        "owed": [_step(step, []) for step in plan.owed],
        "labels": plan.labels,
        "notices": [*plan.notices, *outcome.notices, *_left_cordoned(record, check_mode)],
        "steps": [_step(step, outcome.done) for step in plan.steps],
        "pod_output": outcome.output,
    }


def of_role(record: Record, run: RunPlan, check_mode: bool) -> Json:
    """A public role's result on a host: its entry, with what concerns the whole batch."""
    entry = entry_of(record, run, check_mode)
    would_apply = check_mode and bool(run.steps) and record.host.name == run.applier
    would_change = not run.blocked and (entry["result"] == "planned" or would_apply)
    return {
        **entry,
        "changed": would_change or bool(record.outcome.done),
        "blockers": [*map(_error_entry, run.blockers), *entry["blockers"]],
        "notices": [*run.notices, *entry["notices"]],
    }


def build(run: RunPlan, records: list[Record], check_mode: bool) -> Report:
    done = [step_id for record in records for step_id in record.outcome.done]
    return {
        "format": FORMAT,
        "playbook": run.playbook,
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "check_mode": check_mode,
        "blockers": [_error_entry(blocker) for blocker in run.blockers],
        "notices": run.notices,
        "operator": run.operator,
        "cluster_steps": [_step(step, done) for step in run.steps],
        "batches": run.batches,
        "nodes": [entry_of(record, run, check_mode) for record in records],
    }


def publish(run: RunPlan, records: list[Record], check_mode: bool) -> Report:
    """The table comes first, so that it is seen even if the file cannot be written."""
    results = build(run, records, check_mode)
    display.display(text.summary(results))
    if not run.part:  # A role sees one batch, and leaves its result in a variable.
        back = "".join(f"\n{line}" for line in way_back.commands(records))
        display.display(f"{back}\nReport: {write(results, run.settings.report_dir)}")
    return results
