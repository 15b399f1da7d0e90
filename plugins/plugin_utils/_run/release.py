"""Whether a node may take pods again, and giving it back."""

from __future__ import annotations

from contextlib import suppress

from .._cluster import nodes, pods, remediation
from .._cluster.node_client import NodeClient
from .._errors import CollectionError
from .._model.module_calls import ArmRestorePoint
from .._model.node_operations import Clearing, StopPlugin
from .._model.step import RunTasks
from .._offering.proof import Inconclusive, Proof
from .._offering.registry import offering_of
from .._plan.proving import proof_image
from .remote import Remote
from .store import Record

_HARMLESS = Clearing | StopPlugin | ArmRestorePoint | RunTasks


def _was_touched(record: Record) -> bool:
    """Beyond the drain, or by a run that was interrupted."""
    begun = (step for step in record.outcome.begun.values() if not step.does(_HARMLESS))
    return record.plan.snapshot.cordoned_by_us or any(step.phase == "activate" for step in begun)


def _require_fit(k8s_node: NodeClient, remote: Remote, record: Record) -> None:
    outcome, plan = record.outcome, record.plan
    if outcome.is_gone:
        raise CollectionError("it cannot be reached.")
    if outcome.result or (outcome.rollback and outcome.rollback["result"] != "failed") or not _was_touched(record):
        return
    if record.has_skipped_proof:
        raise CollectionError("it has changed, and its proof was left out.")
    remote.observe()
    k8s_node.await_ready(record.host.facts["boot_id"])
    if not (outcome.failure and plan.gets_plugin):
        return
    # A plugin goes on advertising GPUs whose driver has broken.
    if theirs := offering_of(k8s_node.settings).users_pods(k8s_node):
        raise CollectionError(f"your device plugin {pods.names(theirs)} may offer GPUs that do not work.")
    k8s_node.withdraw(k8s_node.settings.uses_operator)
    outcome.notices.append("Its device plugin is off until a run succeeds, so that no GPU pod lands there.")
    with suppress(Inconclusive):
        image = proof_image(record.host, plan.driver)
        Proof(k8s_node, record.host.facts, image, not record.host.tends("cluster")).of_ordinary_pods()


def uncordon(k8s_node: NodeClient, remote: Remote, record: Record) -> None:
    """Lift our cordon, also after a failure, if the node can still run ordinary pods."""
    record.outcome.release_tried = True
    try:
        if nodes.cordoned_by_us(k8s_node.read()):
            _require_fit(k8s_node, remote, record)
            k8s_node.uncordon()
    except CollectionError as error:
        cause = f"It stays cordoned: {error.cause[0].lower()}{error.cause[1:]}"
        raise CollectionError(cause, "A run that succeeds uncordons it.") from None


def resume_after_staging(k8s_node: NodeClient, record: Record) -> None:
    """Also for a host that has gone: we have not changed it, and the autoscaler may as well replace it."""
    if not (record.plan.goes_out and record.has_entered("activate")):
        remediation.resume_unless_cordoned(k8s_node)


def resume_remediation(k8s_node: NodeClient, record: Record) -> None:
    node = k8s_node.read()
    if remediation.is_paused(node) and (nodes.cordoned_by_us(node) or record.outcome.is_gone):
        titles = " and ".join(["autoscalers", *(healer["title"] for healer in remediation.paused(node))])
        raise CollectionError(f"Until a run succeeds, {titles} are kept from removing it.", "See docs/rollout.md.")
    if remediation.is_paused(node):
        remediation.resume(k8s_node)
