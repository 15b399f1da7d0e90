"""Waiting, before a node's plan is made, for work that changes its facts."""

from __future__ import annotations

from .._cluster import nodes, openshift
from .._cluster.api import Api, kubeconfig_of
from .._cluster.identity import Identities
from .._cluster.member import Member
from .._errors import Refusal
from .._model.observation import Observation
from .._waiting import NotYet, Progress, wait_for
from .remote import Remote


def _busy_member(node: Observation, progress: Progress) -> Member | None:
    """Whatever else is wrong with the cluster, the planner reports."""
    try:
        if node.settings.cluster_mode == "host-only" or not kubeconfig_of(node.settings):
            return None
        api = Api(node.settings)
        if not openshift.is_served(api):
            return None
        found = Identities(list(api.items("/api/v1/nodes")), api.server).match(node.facts)
        openshift.require_done(found)
    except NotYet:
        # It may be rebooting the control plane too.
        api = Api(node.settings, node.settings.api_timeout, progress)
        return Member(api, nodes.name(found), node.settings, progress)
    except Refusal:
        pass
    return None


def await_transaction(remote: Remote, node: Observation, progress: Progress) -> None:
    """A package transaction goes on when the run that began it dies."""

    def probe() -> None:
        if (node.facts["journal"] or {}).get("transaction") == "running":
            remote.observe()
            raise NotYet("the package manager is still at work.")

    wait_for("an earlier run's transaction", node.settings.install_timeout, probe, progress)


def await_machine_config(node: Observation, progress: Progress) -> bool:
    """Whether OKD's machine-config-operator was at work on it."""
    member = _busy_member(node, progress)
    if member:
        member.await_machine_config()
    return member is not None
