"""The steps around a host's change that keep the way back."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils import _paths
from ...module_utils._types import Json
from .._errors import Refusal
from .._model.observation import Observation
from .._model.plan import NodePlan
from .._model.step import Call, Step
from .provider import Packages

_KEEP = "driver.keep"


def _state(node: Observation) -> Json:
    return node.facts["journal"] or {}


def check(node: Observation) -> None:
    if _state(node).get("error"):
        raise Refusal(_state(node)["error"])


def way_back(node: Observation) -> str | None:
    """The deployment or kernel from before a change that is not proved, unless someone has updated the OS since."""
    name, state = _state(node).get("way_back"), node.facts["ostree"]
    if not state:
        return name if node.settings.update_os or name == node.facts["kernel"] else None
    base = {**state["other_bases"], state["booted"]["name"]: state["booted"]["base"]}.get(name)
    return name if base and (node.settings.update_os or base == state["booted"]["base"]) else None


def has_unproved_software(node: Observation) -> bool:
    """Whether an earlier run has changed the driver, the toolkit or the runtime, and no proof has passed since."""
    name, state = way_back(node), node.facts["ostree"]
    return bool(name and (_state(node).get("has_changed_software") or (state and state["booted"]["name"] != name)))


def closing(node: Observation, changes: bool = False) -> list[Step]:
    state, steps = _state(node), []
    if changes or state.get("way_back") or state.get("pinned"):
        steps.append(Step("release.journal", "prove", "Give up the way back", Call("close_journal")))
    if changes or (state.get("open") and not state["way_back"]):
        leave = Call("node_journal", {"action": "leave", "timeout": node.settings.install_timeout})
        steps.append(Step("journal.tidy", "finish", "Take the preparations back if they were not used", leave))
    if node.facts["lock"] and not steps:
        steps.append(Step("journal.unlock", "finish", "Remove the lock of a run that has died", Call("unlock")))
    return steps


def around(node: Observation, steps: list[Step], packages: Packages) -> list[Step]:
    if not any(step.phase in ("stage", "activate") for step in steps):
        return [*steps, *closing(node)]
    begin: Json = {"action": "begin", "requests": packages.requests, "kernel_arguments": packages.kernel_arguments}
    begin["anew"] = bool(_state(node).get("way_back")) and not way_back(node)
    arm = "Pin the booted deployment" if node.facts["os"]["immutable"] else "Note the running kernel"
    return [
        Step("journal.record", "stage", f"Record the way back in {_paths.JOURNAL}", Call("node_journal", begin)),
        Step("journal.arm", "activate", f"{arm}, to return to", Call("node_journal", {"action": "arm"})),
        *steps,
        *closing(node, changes=True),
    ]


def stage_only(node: Observation, plan: NodePlan) -> None:
    """For gpu_reboot: never. What is staged stays so, unless the staging itself fails."""
    plan.owed = [step for step in plan.steps if step.phase == "activate" and step.part != "journal"]
    state = node.facts["ostree"]
    what = f"driver {plan.driver}, toolkit {plan.toolkit}, gpu_update_os {node.settings.update_os}"
    has_staging = any(step.phase in ("fetch", "stage") and step.part == "driver" for step in plan.steps)
    is_staged = _state(node).get("staged") == what and (not state or state["pending"])
    notice = f"It must reboot, which gpu_reboot forbids. Owed: {'; '.join(step.summary for step in plan.owed)}."
    if has_staging and state and plan.driver:
        notice += " Its OS is not updated meanwhile, and a reboot by hand only discards the staged deployment."
    plan.notices.append(notice)
    if is_staged or not has_staging or not plan.driver:
        plan.steps = []
    else:
        keep = Call("node_journal", {"action": "leave", "staged": what})
        plan.steps = [
            *(step for step in plan.steps if step.phase in ("fetch", "stage")),
            Step(_KEEP, "stage", "Keep that for a run that may reboot", keep),
            *(replace(step, unless=_KEEP) for step in plan.steps if step.phase == "finish"),
        ]
    plan.result = "staged"
