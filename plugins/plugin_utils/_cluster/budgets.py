"""The PodDisruptionBudgets that would hold a drain up."""

from __future__ import annotations

from ...module_utils._types import Json
from . import nodes, pods, selectors
from .api import Api, ApiError


def exhausted(api: Api) -> list[Json]:
    """None where we may not list them. The drain's wait still names such a budget."""
    try:
        found = list(api.items("/apis/policy/v1/poddisruptionbudgets"))
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return []
    return [one for one in found if "selector" in one["spec"] and not one.get("status", {}).get("disruptionsAllowed")]


def _covers(budget: Json, pod: Json) -> bool:
    is_near = budget["metadata"]["namespace"] == pod["metadata"]["namespace"]
    is_counted = pod["status"]["phase"] != "Pending" and "deletionTimestamp" not in pod["metadata"]
    return is_near and is_counted and selectors.selects(budget["spec"]["selector"], nodes.labels(pod))


def warnings(budgets: list[Json], leaving: list[Json]) -> list[str]:
    covered = ((budget, [pod for pod in leaving if _covers(budget, pod)]) for budget in budgets)
    return [
        f"The PodDisruptionBudget {pods.title(budget)} allows no disruption now, and covers {pods.names(held)}."
        for budget, held in covered
        if held
    ]
