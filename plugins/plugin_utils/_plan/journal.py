"""The steps around a host's change that keep its restore point."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils import _paths
from ...module_utils._facts.types import JournalFacts
from .._errors import Blocker
from .._model.host_operations import CloseRestorePoint, KeepPython, Unlock
from .._model.module_calls import ArmRestorePoint, DropUnusedPreparations, KeepStaged, OpenRestorePoint
from .._model.observation import Observation
from .._model.plan import NodePlan
from .._model.step import Step
from .provider import Packages


def _state(host: Observation) -> JournalFacts:
    return host.facts["journal"] or {}


def check(host: Observation) -> None:
    if error := _state(host).get("error"):
        raise Blocker(error)


def way_back(host: Observation) -> str | None:
    """The deployment or kernel from before a change that is not proved, unless someone has updated the OS since."""
    name, state = _state(host).get("way_back"), host.facts["ostree"]
    if not state:
        return name if host.settings.update_os or name == host.facts["kernel"] else None
    base = {**state["other_bases"], state["booted"]["name"]: state["booted"]["base"]}.get(name or "")
    return name if base and (host.settings.update_os or base == state["booted"]["base"]) else None


def has_unproved_software(host: Observation) -> bool:
    """Whether an earlier run has changed the driver, the toolkit or the runtime, and no proof has passed since."""
    name, state = way_back(host), host.facts["ostree"]
    return bool(name and (_state(host).get("has_changed_software") or (state and state["booted"]["name"] != name)))


def closing(host: Observation, changes: bool = False) -> list[Step]:
    state, steps = _state(host), []
    if changes or state.get("way_back") or state.get("pinned"):
        steps.append(Step("release.journal", "prove", "Remove the restore point", CloseRestorePoint()))
    if changes or (state.get("open") and not state["way_back"]):
        leave = DropUnusedPreparations(timeout=host.settings.install_timeout)
        steps.append(Step("journal.tidy", "finish", "Clean up unused downloads and files", leave))
    if host.facts["lock"] and not steps:
        steps.append(Step("journal.unlock", "finish", "Remove the lock of a run that has died", Unlock()))
    return steps


def around(host: Observation, steps: list[Step], packages: Packages) -> list[Step]:
    if not any(step.phase in ("stage", "activate") for step in steps):
        return [*steps, *closing(host)]
    anew = bool(_state(host).get("way_back")) and not way_back(host)
    begin = OpenRestorePoint(requests=packages.requests, kernel_arguments=packages.kernel_arguments, anew=anew)
    arm = "Pin the booted deployment" if host.facts["os"]["immutable"] else "Note the running kernel"
    return [
        Step("journal.record", "stage", f"Record a restore point in {_paths.JOURNAL}", begin),
        Step("journal.arm", "activate", f"{arm}, to return to", ArmRestorePoint(), keeps_proof=True),
        *steps,
        *closing(host, changes=True),
    ]


def stage_only(host: Observation, plan: NodePlan) -> None:
    """Cut the plan down to its staging, for gpu_reboot: never.

    What is staged stays so, unless the staging itself fails.
    """
    plan.owed = [step for step in plan.steps if step.phase == "activate" and not step.does(ArmRestorePoint)]
    state = host.facts["ostree"]
    what = f"driver {plan.driver}, toolkit {plan.toolkit}, gpu_update_os {host.settings.update_os}"
    has_staging = any(
        step.phase in ("fetch", "stage") and not step.does(OpenRestorePoint | KeepPython) for step in plan.steps
    )
    is_staged = _state(host).get("staged") == what and (not state or state["pending"])
    notice = f"It must reboot, which gpu_reboot forbids. Owed: {'; '.join(step.summary for step in plan.owed)}."
    if has_staging and state and plan.driver:
        notice += " Its OS is not updated meanwhile, and a reboot by hand only discards the staged deployment."
    plan.notices.append(notice)
    if is_staged or not has_staging or not plan.driver:
        plan.steps = []
    else:
        plan.steps = [
            *(step for step in plan.steps if step.phase in ("fetch", "stage")),
            Step("driver.keep", "stage", "Keep that for a run that may reboot", KeepStaged(staged=what)),
            *(replace(step, unless=KeepStaged) for step in plan.steps if step.phase == "finish"),
        ]
    plan.result = "staged"
