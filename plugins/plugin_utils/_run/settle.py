"""Waiting, before a node's plan is made, for work that changes its facts."""

from __future__ import annotations

from .._cluster import nodes, openshift
from .._cluster.api import Api, kubeconfig_of
from .._cluster.identity import Identities
from .._cluster.node_client import NodeClient
from .._errors import CollectionError
from .._model.observation import Observation
from .._waiting import NotYet, Progress, wait_for
from .remote import Remote


def _busy_node(host: Observation, progress: Progress) -> NodeClient | None:
    """Whatever else is wrong with the cluster, the planner reports."""
    try:
        if host.settings.cluster_mode == "host-only" or not kubeconfig_of(host.settings):
            return None
        api = Api(host.settings)
        if not openshift.is_served(api):
            return None
        found = Identities(list(api.items("/api/v1/nodes")), api.server).match(host.facts)
        openshift.require_done(found)
    except NotYet:
        # It may be rebooting the control plane too.
        api = Api(host.settings, host.settings.api_timeout, progress)
        return NodeClient(api, nodes.name(found), host.settings, progress)
    except CollectionError:
        pass
    return None


def await_transaction(remote: Remote, host: Observation, progress: Progress) -> None:
    """A package transaction goes on when the run that began it dies."""

    def probe() -> None:
        if (host.facts["journal"] or {}).get("transaction") == "running":
            remote.observe()
            raise NotYet("the package manager is still at work.")

    wait_for("an earlier run's transaction", host.settings.install_timeout, probe, progress)


def await_machine_config(host: Observation, progress: Progress) -> bool:
    """Whether OKD's machine-config-operator was at work on it."""
    k8s_node = _busy_node(host, progress)
    if k8s_node:
        k8s_node.await_machine_config()
    return k8s_node is not None
