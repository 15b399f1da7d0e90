"""The mode external: a device plugin whose objects are the user's to deploy, from manifests.yml or of their own."""

from __future__ import annotations

from ....module_utils._types import Json
from ..._cluster import containers, daemon_sets, nodes, operands, placement, pods
from ..._cluster.node_client import NodeClient
from ..._errors import Blocker
from ..._model.node_operations import Prove
from ..._model.observation import Observation
from ..._model.plan import NodePlan
from ..._model.step import Step
from ..._operator.policy import Fleet
from ..._settings.schema import Settings
from ..cluster_state import ClusterState
from ..device_plugin.offering import DevicePlugin
from ..interface import proof_step
from . import fit


def _spec(daemon_set: Json) -> Json:
    return dict(daemon_set["spec"]["template"]["spec"])


def _plugins(k8s_node: Json, cluster: ClusterState) -> list[Json]:
    """The DaemonSets that put a device plugin or a DRA driver there. An operator's are held off a Node of ours."""
    found = (one for one in cluster.daemon_sets if not placement.why_not(_spec(one), k8s_node))
    return [
        one
        for one in found
        if containers.program_of(_spec(one)) in ("plugin", "dra")
        and not any(key.startswith(operands.DEPLOY) for key in _spec(one).get("nodeSelector", {}))
    ]


class External(DevicePlugin):
    def objects(self, settings: Settings, fleet: Fleet, cluster: ClusterState) -> list[Json]:
        return []

    def _once_labelled(self, host: Observation, plan: NodePlan, k8s_node: Json, cluster: ClusterState) -> list[Json]:
        """The taints that come and go with a Node's state do not count."""
        labels = nodes.labels(k8s_node) | nodes.labels_for(str(self.variant(host, plan)))
        taints = [one for one in k8s_node["spec"].get("taints", []) if not one["key"].startswith("node.kubernetes.io/")]
        taints = [one for one in taints if one != nodes.TAINT] + ([nodes.TAINT] if host.settings.taint else [])
        return _plugins({"metadata": {**k8s_node["metadata"], "labels": labels}, "spec": {"taints": taints}}, cluster)

    def check_deployed(self, host: Observation, plan: NodePlan, k8s_node: Json, cluster: ClusterState) -> None:
        found, variant = self._once_labelled(host, plan, k8s_node, cluster), self.variant(host, plan)
        if not found:
            raise Blocker(
                f"No DaemonSet would run a device plugin on it, with the label {nodes.PROFILE_LABEL}={variant}.",
                "Deploy what manifests.yml writes for these variables, or a plugin of your own that selects it.",
            )
        if len(found) > 1:
            raise Blocker(
                f"The DaemonSets {pods.names(found)} would all run on it, and hand out the same GPUs.", "Keep one."
            )
        if lacking := fit.lacking(_spec(found[0]), str(plan.profile)):
            raise Blocker(
                f"With its runtime, the DaemonSet {pods.title(found[0])} would give pods no GPU.",
                f"It needs {' and '.join(lacking)}.",
            )

    def has_feature_discovery(self, host: Observation, plan: NodePlan, k8s_node: Json, cluster: ClusterState) -> bool:
        name = f"{daemon_sets.DISCOVERY}-{self.variant(host, plan)}"
        return name in map(nodes.name, cluster.daemon_sets)

    def proof_steps(self, host: Observation, cluster: ClusterState, prove: Prove) -> list[Step]:
        has_exporter = any(nodes.name(one) == daemon_sets.EXPORTER and pods.is_ours(one) for one in cluster.daemon_sets)
        return super().proof_steps(host, cluster, prove) if has_exporter else [proof_step(prove)]

    def early_images(self, settings: Settings) -> list[str]:
        return []

    def pods(self, k8s_node: NodeClient) -> list[Json]:
        running = pods.on_node(k8s_node.api, k8s_node.name)
        return [pod for pod in running if containers.program_of(pod["spec"]) == "plugin"]

    def users_pods(self, k8s_node: NodeClient) -> list[Json]:
        return [pod for pod in self.pods(k8s_node) if not pods.is_ours(pod)]

    def wanted_versions(self, settings: Settings, k8s_node: Json, cluster: ClusterState) -> Json:
        images = (containers.main_container(_spec(one))["image"] for one in _plugins(k8s_node, cluster))
        return {"plugin": next(images, None)}
