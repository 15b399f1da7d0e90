"""What the plans for a host have in common."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps

from .._errors import CollectionError
from .._model.observation import Observation
from .._model.plan import NodePlan
from . import parts

Planner = Callable[[Observation], NodePlan]
_NONE = "It has no NVIDIA GPU, and is left untouched."
_GONE = (
    "We have set it up for an NVIDIA GPU, and its PCI bus no longer has one. doctor.yml looks for the cause, and "
    "uninstall.yml removes what we have added."
)


def guarded(plan: Planner) -> Planner:
    """The planner sees only a host that was read and is concerned, and its CollectionError becomes a blocker."""

    @wraps(plan)
    def guarded_plan(host: Observation) -> NodePlan:
        if host.problems:
            return NodePlan(blockers=list(host.problems))
        if not host.is_concerned:
            return NodePlan(notices=[_GONE if host.is_prepared else _NONE], result="no-gpu")
        try:
            return plan(host)
        except CollectionError as error:
            return parts.stopped(host, NodePlan(), error)

    return guarded_plan
