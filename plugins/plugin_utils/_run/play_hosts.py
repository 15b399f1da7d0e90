"""The hosts of each play that follows the plan. A play without hosts costs nothing, and a skipped task does."""

from __future__ import annotations

from ...module_utils._types import Json
from .._model.plan import RunPlan
from .store import Record


def _needs_finish(record: Record) -> bool:
    return bool(record.plan.steps or record.host.temporary_python)


def plays(run: RunPlan, records: dict[str, Record], may_change: bool) -> Json:
    """Empty if nothing is left to do but to report that all is well."""
    applier = [run.applier] if run.applier and run.steps else []
    # All or none, since a play whose hosts all fail ends a playbook that has imported ours.
    is_unfinished = applier or run.blocked or run.blocked_hosts or any(map(_needs_finish, records.values()))
    work: Json = {"finish": list(run.nodes) if is_unfinished else []}
    if may_change and not run.blocked:
        work |= {
            "fetch": [host for host, plan in run.nodes.items() if plan.has("fetch")],
            "stage": [host for host, plan in run.nodes.items() if plan.has("stage")],
            "cluster": applier,
            "activate": [host for batch in run.batches for host in batch],
            "batch_sizes": [len(batch) for batch in run.batches],
        }
    return {name: value for name, value in work.items() if value}
