"""The mode operator: the GPU Operator's plugin, on our host layer or on the operator's own."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils import _paths
from ....module_utils._facts.types import Facts
from ....module_utils._types import Json
from ..._cluster import nodes, operands, pods
from ..._cluster.node_client import NodeClient
from ..._model import files
from ..._model.node_operations import AwaitOperator, LabelForOperator, Prove
from ..._model.observation import Observation
from ..._model.plan import NodePlan
from ..._model.step import Step
from ..._operator import objects, reading
from ..._operator.model import Installation
from ..._operator.policy import Fleet, sharing_of
from ..._settings.schema import Settings
from ..cluster_state import ClusterState
from ..extended_resources import ExtendedResources
from ..interface import Counts, Deployment, proof_step
from . import installing, operator_node


def _versions(operator: Installation | None) -> Json:
    """Its upgrade replaces the pods of all nodes, also of those that --limit has left out."""
    return {"plugin": "operator", "operator": operator.version if operator else None}


class Operator(ExtendedResources):
    def objects(self, settings: Settings, fleet: Fleet, cluster: ClusterState) -> list[Json]:
        target = cluster.operator.target
        return objects.wanted(settings, fleet, cluster.operator, target) if target and fleet.hosts else []

    def deploy(self, settings: Settings, fleet: Fleet, cluster: ClusterState) -> Deployment:
        target = cluster.operator.target
        return installing.plan(settings, fleet, cluster, target) if target and fleet.hosts else Deployment()

    def images(self, settings: Settings) -> list[str]:
        """The operator's own are known only from its chart."""
        return []

    def has_management_pods(self, settings: Settings) -> bool:
        return True

    def host_steps(self, facts: Facts, profile: str) -> list[Step]:
        """Once any node has the operator's toolkit, its plugin names that toolkit's hook in every node's CDI spec."""
        link = files.link(_paths.OPERATOR_CDI_HOOK, "/usr/bin/nvidia-cdi-hook")
        summary = "Link our CDI hook to where the operator's plugin looks for it"
        return files.write("toolkit.hook", "activate", summary, [link], facts) if profile.startswith("cdi") else []

    def variant(self, host: Observation, plan: NodePlan) -> str | None:
        return operands.SERVED if plan.gets_plugin else None

    def labels(self, host: Observation, plan: NodePlan, k8s_node: Json, cluster: ClusterState) -> LabelForOperator:
        return LabelForOperator(operator_node.labels(host, plan, k8s_node, cluster))

    def divides_anew(self, host: Observation, k8s_node: Json, cluster: ClusterState) -> bool:
        sharing = nodes.labels(k8s_node).get(operands.SHARING_LABEL)
        is_ours = not sharing or sharing in cluster.operator.sharing
        return is_ours and sharing != sharing_of(host.settings).sharing_name

    def expected(self, facts: Facts, settings: Settings) -> Counts:
        instances = sum(len(gpu["instances"]) for gpu in facts.get("mig") or [])
        if instances and not settings.mig_layout:
            # Somebody else's, which the operator offers by its own strategy. The planner refuses any but `single`.
            return {nodes.GPU: instances * settings.time_slices}
        return super().expected(facts, settings)

    def proof_steps(self, host: Observation, cluster: ClusterState, prove: Prove) -> list[Step]:
        """The wait restarts the plugin, along with the other operands."""
        target = cluster.operator.target
        wait = AwaitOperator(target.namespace if target else host.settings.namespace, prove.restart_plugin)
        return [
            Step("proof.operator", "prove", "Wait until the operator has made it ready", wait),
            proof_step(replace(prove, restart_plugin=False)),
        ]

    def pods(self, k8s_node: NodeClient) -> list[Json]:
        return operands.among(pods.on_node(k8s_node.api, k8s_node.name), operands.PLUGIN)

    def wanted_versions(self, settings: Settings, k8s_node: Json, cluster: ClusterState) -> Json:
        return _versions(cluster.operator.target)

    def running_versions(self, k8s_node: NodeClient) -> Json:
        return _versions(reading.installed(k8s_node.api, k8s_node.settings))
