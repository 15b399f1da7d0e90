"""Which Node a host is. Names and addresses repeat between clusters, so they never count."""

from __future__ import annotations

from collections import defaultdict

from ...module_utils._facts.types import Facts
from ...module_utils._types import Json
from .._errors import CollectionError
from . import nodes


class Identities:
    def __init__(self, k8s_nodes: list[Json], server: str) -> None:
        self._count, self._server = len(k8s_nodes), server
        self._index: dict[tuple[str, str], list[Json]] = defaultdict(list)
        for k8s_node in k8s_nodes:
            for key in ("bootID", "systemUUID"):
                self._index[key, nodes.info(k8s_node, key)].append(k8s_node)

    def _having(self, key: str, value: str | None) -> list[Json]:
        return self._index.get((key, value.lower()), []) if value else []

    def _of_machine(self, facts: Facts) -> list[Json]:
        """Some firmware gives every board one UUID, so a Node that is running as another machine is not this host."""
        same_uuid, machine = self._having("systemUUID", facts["system_uuid"]), (facts["machine_id"] or "").lower()
        same_machine = [k8s_node for k8s_node in same_uuid if machine and nodes.info(k8s_node, "machineID") == machine]
        return same_machine or [k8s_node for k8s_node in same_uuid if not nodes.is_ready(k8s_node)]

    def match(self, facts: Facts) -> Json:
        """Raises CollectionError unless there is one."""
        found = self._having("bootID", facts["boot_id"]) or self._of_machine(facts)
        if len(found) > 1:
            found = list(filter(nodes.is_ready, found)) or found
        if len(found) > 1:
            raise CollectionError(
                f"The Nodes {', '.join(map(nodes.name, found))} all have this host's identity.",
                "Delete the stale ones with `kubectl delete node`.",
            )
        if not found:
            raise CollectionError(
                f"None of the {self._count} Nodes at {self._server} has this host's system UUID "
                f"({facts['system_uuid']}) or boot id, so the kubeconfig is for another cluster or the host has not "
                "joined.",
                "Set gpu_kubeconfig or gpu_kube_context, or prepare the host alone with gpu_cluster_mode: host-only.",
            )
        return found[0]
