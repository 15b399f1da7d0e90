"""Whether a node may take pods again, and giving it back."""

from __future__ import annotations

from contextlib import suppress

from .._cluster import nodes, shield
from .._cluster.member import Member
from .._cluster.proof import Inconclusive, Proof
from .._errors import Refusal
from .._model.module_calls import ArmRestorePoint
from .._model.node_operations import Clearing, StopPlugin
from .._plan.proving import proof_image
from .remote import Remote
from .store import Record

_HARMLESS = Clearing | StopPlugin | ArmRestorePoint


def _was_touched(record: Record) -> bool:
    """Beyond the drain, or by a run that was interrupted."""
    begun = (step for step in record.outcome.begun.values() if not step.does(_HARMLESS))
    return record.plan.standing.cordoned_by_us or any(step.phase == "activate" for step in begun)


def _require_fit(member: Member, remote: Remote, record: Record) -> None:
    outcome, plan = record.outcome, record.plan
    if outcome.is_gone:
        raise Refusal("it cannot be reached.")
    if outcome.result or (outcome.rollback and outcome.rollback["result"] != "failed") or not _was_touched(record):
        return
    remote.observe()
    member.await_ready(record.node.facts["boot_id"])
    if not (outcome.failure and plan.gets_plugin):
        return
    # A plugin goes on advertising GPUs whose driver has broken.
    member.withdraw(member.settings.uses_operator)
    outcome.notices.append("Its device plugin is off until a run succeeds, so that no GPU pod lands there.")
    with suppress(Inconclusive):
        Proof(member, record.node.facts, proof_image(record.node, plan.driver)).of_ordinary_pods()


def uncordon(member: Member, remote: Remote, record: Record) -> None:
    """Also after a failure, if the node can still run ordinary pods."""
    record.outcome.release_tried = True
    try:
        if nodes.cordoned_by_us(member.read()):
            _require_fit(member, remote, record)
            member.uncordon()
    except Refusal as refusal:
        cause = f"It stays cordoned: {refusal.cause[0].lower()}{refusal.cause[1:]}"
        raise Refusal(cause, "A run that succeeds uncordons it.") from None


def unshield(member: Member, record: Record) -> None:
    node = member.read()
    if shield.is_up(node) and (nodes.cordoned_by_us(node) or record.outcome.is_gone):
        titles = " and ".join(["autoscalers", *(healer["title"] for healer in shield.paused(node))])
        raise Refusal(f"Until a run succeeds, {titles} are kept from removing it.", "See docs/rollout.md.")
    if shield.is_up(node):
        shield.take_down(member)
