"""What the plans for a host have in common."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps

from .._errors import Refusal
from .._model.observation import Observation
from .._model.plan import NodePlan

Planner = Callable[[Observation], NodePlan]
_NONE = "It has no NVIDIA GPU, and is left untouched."
_GONE = (
    "We have set it up for an NVIDIA GPU, and its PCI bus no longer has one. doctor.yml looks for the cause, and "
    "uninstall.yml removes what we have added."
)


def guarded(plan: Planner) -> Planner:
    """The planner sees only a host that was read and is concerned, and its Refusal becomes a blocker."""

    @wraps(plan)
    def guarded_plan(node: Observation) -> NodePlan:
        if node.problems:
            return NodePlan(blockers=list(node.problems))
        if not node.is_concerned:
            return NodePlan(notices=[_GONE if node.is_prepared else _NONE], result="no-gpu")
        try:
            return plan(node)
        except Refusal as refusal:
            return NodePlan(blockers=[refusal])

    return guarded_plan
