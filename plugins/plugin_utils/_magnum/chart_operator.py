"""A GPU Operator that came with the cluster, as it does with the charts of magnum-capi-helm."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from .._cluster import nodes
from .._cluster.api import Api, ApiError
from .._cluster.node_client import NodeClient
from .._errors import CollectionError
from .._model.node_operations import Prove
from .._model.observation import Observation
from .._model.plan import NodePlan
from .._offering import usage
from .._offering.interface import Counts, proof_step
from .._offering.proof import Inconclusive, Proof, image_for
from .._operator import reading
from .._operator.model import Installation
from .._run.store import Record
from .._settings.schema import Settings
from .._waiting import NotYet, Progress, wait_for

# What it puts on a Node in which Node Feature Discovery has seen a GPU.
_PRESENT = "nvidia.com/gpu.present"
_DISCOVERY_SECONDS = 120
_AT_ONCE = 8


def find(api: Api, settings: Settings) -> Installation | None:
    try:
        found = reading.installed(api, settings)
    except ApiError as error:
        if error.status != 403:
            raise
        return None  # The planner still sees its ClusterPolicy and its pods.
    return found if found and found.source == "adopt" else None


def await_gpus(
    api: Api, settings: Settings, operator: Installation, among: list[str] | None, progress: Progress
) -> dict[str, Counts]:
    """What each of its nodes offers, or each `among` these, once all do. Empty if it finds no GPU."""
    started = time.monotonic()

    def probe() -> dict[str, Counts]:
        k8s_nodes = api.items("/api/v1/nodes", labelSelector=f"{_PRESENT}=true")
        offered = {nodes.name(n): usage.offered(n) for n in k8s_nodes if among is None or nodes.name(n) in among}
        if late := [name for name, resources in offered.items() if not resources]:
            raise NotYet(f"there is no GPU on offer on {', '.join(late)}.")
        if not offered and time.monotonic() - started < min(_DISCOVERY_SECONDS, settings.operator_timeout / 2):
            raise NotYet("it has found no GPU so far.")
        return offered

    fix = (
        f"See `kubectl -n {operator.namespace} get pods`. To have this collection serve the nodes, see docs/magnum.md."
    )
    return wait_for("the cluster's own GPU Operator", settings.operator_timeout, probe, progress, fix)


def _prove(k8s_node: NodeClient, offered: Counts, check_mode: bool) -> Record:
    prove = Prove(image_for(k8s_node.settings), restart_plugin=False, is_change=False, holds=False)
    step = proof_step(prove)
    plan = NodePlan(steps=[step], node_name=k8s_node.name, delegated=("driver", "toolkit"))
    record = Record(Observation(k8s_node.name, k8s_node.settings), plan)
    if check_mode:
        return record
    outcome = record.outcome
    try:
        outcome.output = Proof(k8s_node, record.host.facts, prove.image, account="default").of_cuda(offered)
        outcome.result = "proved"
    except Inconclusive as reason:
        outcome.result = "inconclusive"
        outcome.notices.append(str(reason))
    except CollectionError as error:
        outcome.failed_step, outcome.failure = step.id, error
        return record
    outcome.done.append(step.id)
    return record


def prove(
    api: Api, settings: Settings, operator: Installation, offered: dict[str, Counts], check_mode: bool, say: Progress
) -> list[Record]:
    """Run a CUDA pod on each node, in the operator's namespace, so that nothing of ours stays in the cluster."""
    settings = replace(settings, cluster_mode="operator", namespace=operator.namespace)

    def of_node(name: str) -> Record:
        return _prove(NodeClient(api, name, settings, lambda text: say(f"{name}: {text}")), offered[name], check_mode)

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(of_node, offered))
