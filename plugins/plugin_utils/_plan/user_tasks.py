"""The steps for the user's task files, around a node's change."""

from __future__ import annotations

from dataclasses import replace

from .._model.observation import Observation
from .._model.plan import NodePlan
from .._model.step import RunTasks, Step, in_order
from . import journal


def around(host: Observation, plan: NodePlan) -> NodePlan:
    """A change that an earlier run has begun still gets the tasks for its end."""
    before, after, steps = host.settings.before_drain_tasks, host.settings.after_proof_tasks, plan.steps
    changes = plan.has("activate") or plan.renews_plugin
    is_begun = after and plan.has("prove") and (journal.is_unproved(host) or plan.snapshot.cordoned_by_us)
    if before and changes:
        steps = in_order(
            [Step("tasks.before-drain", "activate", f"Run the tasks in {before}", RunTasks(before)), *steps]
        )
    if after and (changes or is_begun):
        step = Step("tasks.after-proof", "prove", f"Run the tasks in {after}", RunTasks(after))
        end = next((index for index, one in enumerate(steps) if one.tidies_up), len(steps))
        steps = [*steps[:end], step, *steps[end:]]
    return replace(plan, steps=steps)
