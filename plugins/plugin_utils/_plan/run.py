"""The plan for a whole run."""

from __future__ import annotations

from dataclasses import replace
from typing import get_args

from .._cluster import documents, manifests, nodes
from .._cluster.applying import Change
from .._errors import Blocker, CollectionError
from .._model.cluster_operations import Apply, Delete, ResumeHealer, SetPolicy
from .._model.observation import Observation
from .._model.plan import NodePlan, RunPlan
from .._model.step import Phase, Step
from .._operator.policy import Fleet
from .._platforms.registry import life_cycle_of
from .._settings.load import disagreements
from . import journal, membership, never_upgrade, operator, runtime_class, takeover, uninstall
from .batches import batches
from .cluster_state import ClusterState
from .host import plan_host
from .removal import plan_removal

_LEFT_OUT = "Left out: draining, the device plugin, GPU feature discovery, node labels and the proof."


def _plan_goal(host: Observation) -> NodePlan:
    if host.uninstalls:
        return uninstall.plan_host(host)
    removes = host.settings.host_layer == "absent" and host.is_concerned and not host.problems
    if removes and "driver" in takeover.delegated(host) and not host.facts["driver"]["installed"]:
        removes = False  # It has no layer, and the operator goes on serving it.
    return plan_removal(host) if removes else plan_host(host)


def plan_node(host: Observation) -> NodePlan:
    plan = _plan_goal(host)
    plan.blockers += never_upgrade.blockers(host, plan)
    if plan.reboots and host.settings.reboot == "never":
        journal.stage_only(host, plan)
    if plan.blockers and host.os_fetched:
        plan.steps = life_cycle_of(host.facts).abandon(host)
    return plan


def _object_step(verb: str, operation: Apply | Delete) -> Step:
    title = manifests.title(operation.manifest)
    return Step(f"cluster.{title.lower().replace(' ', '-')}", "cluster", f"{verb} {title}", operation)


def _change_step(change: Change) -> Step:
    step = replace(_object_step("Update" if change.before else "Create", Apply(change.wanted)), diffs=(change.diff,))
    if not change.before or change.wanted["kind"] != "DaemonSet":
        return step
    return replace(step, undo={**change.wanted, "spec": change.before["spec"]})


def _cluster_steps(cluster: ClusterState) -> list[Step]:
    deletions = (_object_step("Delete", Delete(manifest)) for manifest in cluster.unwanted)
    return [*map(_change_step, cluster.outdated), *deletions]


def _refuse_twins(plans: dict[str, NodePlan]) -> None:
    first: dict[str, str] = {}
    for host, plan in plans.items():
        if plan.node_name and first.setdefault(plan.node_name, host) != host:
            cause = f"It is the same machine as {first[plan.node_name]}: both are the Node {plan.node_name}."
            plan.blockers.append(Blocker(cause, "List each machine once in gpu_nodes."))


def _plan_operator(run: RunPlan, observed: dict[str, Observation], cluster: ClusterState) -> None:
    fleet, target = Fleet.of(observed, run.nodes, cluster.nodes), cluster.operator.target
    if not target or not fleet.hosts:
        return
    run.operator = {"source": target.source, "namespace": target.namespace, "version": target.version}
    try:
        found = operator.plan(run.settings, fleet, cluster, target)
    except CollectionError as error:
        run.blockers.append(error)
        return
    run.steps += found.steps
    run.notices += found.notices


def _with_operator_changes(cluster: ClusterState, steps: list[Step]) -> ClusterState:
    """A plugin's config only divides the GPUs of the nodes that are labelled for it."""
    found = cluster.operator
    policy = next((step.operation.spec for step in steps if isinstance(step.operation, SetPolicy)), None)
    if policy is None:
        return cluster
    paths = [path for path in documents.lacking(found.spec, policy) if not path.startswith("devicePlugin.config")]
    alters = any(path.partition(".")[0] in ("driver", "toolkit", "cdi", "devicePlugin") for path in paths)
    return replace(cluster, changes_operator=True, alters_operands=alters or found.installed != found.target)


def _place(host: Observation, plan: NodePlan, cluster: ClusterState) -> None:
    if plan.result == "staged" and not cluster.host_only:
        found = cluster.identities.match(host.facts)
        plan.node_name = nodes.name(found)
        if nodes.cordoned_by_us(found):
            plan.notices.append("An earlier run has cordoned it, and it stays so until a run has finished its change.")
    elif plan.takes_part and plan.result != "staged":
        if cluster.host_only:
            membership.stay_out(host, plan)
        else:
            (uninstall.leave if host.uninstalls else membership.join)(host, plan, cluster)


def plan_run(observed: dict[str, Observation], plans: dict[str, NodePlan], cluster: ClusterState) -> RunPlan:
    """Complete the hosts' plans with what the cluster needs."""
    first = next(iter(observed.values()))
    plans |= runtime_class.replan(observed, plans, cluster, plan_node)
    run = RunPlan(first.settings, plans, playbook="uninstall" if first.uninstalls else "site")
    run.blockers = disagreements({name: host.settings for name, host in observed.items() if not host.problems})
    if cluster.problem:
        run.blockers.append(cluster.problem)
    if cluster.host_only and first.uninstalls:
        run.notices.append(f"Host-only run, because {cluster.host_only}. What we added to a cluster stays there.")
    elif cluster.host_only and not run.settings.uses_operator:
        run.notices.append(f"Host-only run, because {cluster.host_only}. {_LEFT_OUT}")
    elif cluster.host_only:
        cause = f"gpu_cluster_mode is operator, but {cluster.host_only}."
        run.blockers.append(
            Blocker(cause, "Give a kubeconfig with gpu_kubeconfig, or set gpu_cluster_mode: host-only.")
        )
    run.steps = _cluster_steps(cluster)
    if not run.blockers:
        _plan_operator(run, observed, cluster)
    if run.blockers:
        return run

    cluster = _with_operator_changes(cluster, run.steps)
    for name, plan in plans.items():
        try:
            _place(observed[name], plan, cluster)
        except CollectionError as error:
            plan.blockers.append(error)
        plan.steps.sort(key=lambda step: get_args(Phase).index(step.phase))
    _refuse_twins(plans)
    for healer, token in cluster.forgotten_healers:
        summary = f"Resume {healer['title']}, which was paused for a Node that has gone"
        run.steps.append(Step(f"cluster.resume-{token}", "cluster", summary, ResumeHealer(healer, token)))
    run.batches = batches(plans, run.settings.max_unavailable)
    if run.playbook == "uninstall":
        uninstall.clear_cluster(run, cluster)
    return run
