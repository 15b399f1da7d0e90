"""What the planner knows of the cluster, and how our objects there differ from the wanted ones."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import yaml

from .._errors import Refusal
from .._operator.model import OperatorState
from . import manifests, nodes
from .api import Api, Json
from .identity import Identities
from .leftovers import Leftovers
from .machine_pools import Pool


@dataclass(frozen=True)
class Change:
    wanted: Json
    before: Json | None
    after: Json

    @property
    def diff(self) -> dict[str, str]:
        header = manifests.title(self.wanted)
        before = yaml.safe_dump(self.before) if self.before else ""
        return {"before_header": header, "after_header": header, "before": before, "after": yaml.safe_dump(self.after)}


@dataclass
class ClusterState:
    server: str = ""
    nodes: list[Json] = field(default_factory=list)
    # Only for the nodes that have work ahead.
    pods: dict[str, list[Json]] = field(default_factory=dict)
    outdated: list[Change] = field(default_factory=list)
    unwanted: list[Json] = field(default_factory=list)
    # By Node, for those that will be away.
    healers: dict[str, list[Json]] = field(default_factory=dict)
    forgotten_healers: list[tuple[Json, str]] = field(default_factory=list)
    # By Node, on OKD and OpenShift.
    pools: dict[str, Pool] = field(default_factory=dict)
    # The RuntimeClass nvidia exists, whoever made it.
    has_runtime_class: bool = False
    # Only for an uninstall.
    leftovers: Leftovers = field(default_factory=Leftovers)
    operator: OperatorState = field(default_factory=OperatorState)
    # The Nodes on which a dead run has left pods, and those whose plugin is older than its DaemonSet.
    with_proof_pods: frozenset[str] = frozenset()
    with_outdated_plugins: frozenset[str] = frozenset()
    # The planner's findings: the run changes the operator, and perhaps even how its operands give pods their GPUs.
    changes_operator: bool = False
    alters_operands: bool = False
    # Why the run goes without a cluster, or why it cannot go at all.
    host_only: str | None = None
    problem: Refusal | None = None

    @cached_property
    def identities(self) -> Identities:
        return Identities(self.nodes, self.server)

    @cached_property
    def has_feature_discovery(self) -> bool:
        return any(map(nodes.has_feature_discovery, self.nodes))


def apply(api: Api, manifest: Json, dry_run: bool = False) -> Json:
    """Our objects in the namespace are wholly ours. Someone else's Pod Security level is not ours to overrule."""
    force = "true" if "namespace" in manifest["metadata"] else None
    return api.apply(manifests.path(manifest), manifest, force=force, dryRun="All" if dry_run else None)


def _substance(found: Json) -> Json:
    kept = {key: value for key, value in found.items() if key not in ("metadata", "status")}
    return {**kept, "metadata": {key: found["metadata"].get(key) for key in ("name", "labels")}}


def change_of(api: Api, manifest: Json) -> Change | None:
    live = api.find(manifests.path(manifest))
    manifest = manifests.marked(manifest, live)
    if live is None:
        return Change(manifest, None, manifest)
    before, after = _substance(live), _substance(apply(api, manifest, dry_run=True))
    return None if before == after else Change(manifest, before, after)
