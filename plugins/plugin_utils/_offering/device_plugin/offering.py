"""The mode device-plugin: NVIDIA's plugin, in DaemonSets of our own."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._facts.types import Facts
from ....module_utils._types import Json
from ..._cluster import admission, containers, manifests, nodes, operands
from ..._cluster.node_client import NodeClient
from ..._cluster.profiles import Variant, needs_management_pods
from ..._data import pins
from ..._errors import Blocker
from ..._model.node_operations import AwaitExporter, LabelForPlugin, Prove
from ..._model.observation import Observation
from ..._model.plan import NodePlan
from ..._model.step import Step
from ..._operator.policy import Fleet
from ..._settings.schema import Settings
from ..cluster_state import ClusterState
from ..extended_resources import ExtendedResources
from ..interface import proof_step
from ..operator import operator_mig


class DevicePlugin(ExtendedResources):
    def objects(self, settings: Settings, fleet: Fleet, cluster: ClusterState) -> list[Json]:
        variants = [Variant.of(p.profile, host.settings, p.driver_home) for host, p in fleet.hosts if p.profile]
        if admission.is_magnums(cluster.nodes):
            variants = [replace(variant, is_kubelet_blind=True) for variant in variants]
        has_policy = admission.has_magnums_policy(cluster.version, cluster.nodes)
        return manifests.components(settings, variants, cluster.is_openshift, has_policy)

    def images(self, settings: Settings) -> list[str]:
        exporter = settings.image(f"{pins.EXPORTER_IMAGE}:{settings.dcgm_exporter_tag}")
        return [settings.plugin_image, exporter] if settings.dcgm_exporter else [settings.plugin_image]

    def has_management_pods(self, settings: Settings) -> bool:
        return needs_management_pods(settings)

    def check(self, host: Observation, k8s_node: Json) -> None:
        if operands.is_served(k8s_node) and not operands.is_given(k8s_node) and not host.settings.takeover:
            raise Blocker(
                "The GPU Operator's device plugin serves it, and two would hand out the same GPUs.",
                "Keep that plugin with gpu_cluster_mode: operator, or replace it with gpu_takeover: true.",
            )
        operator_mig.check_without_operator(host)

    def variant(self, host: Observation, plan: NodePlan) -> str | None:
        return Variant.of(plan.profile, host.settings, plan.driver_home).name if plan.profile else None

    def labels(self, host: Observation, plan: NodePlan, k8s_node: Json, cluster: ClusterState) -> LabelForPlugin:
        return LabelForPlugin(nodes.labels_for(str(self.variant(host, plan))))

    def proof_steps(self, host: Observation, cluster: ClusterState, prove: Prove) -> list[Step]:
        steps = [proof_step(prove)]
        if host.settings.dcgm_exporter:
            steps.append(Step("proof.exporter", "prove", "Wait for the DCGM exporter", AwaitExporter()))
        return steps

    def has_lost_state(self, facts: Facts, profile: str | None) -> bool:
        """The plugin writes its CDI spec only when it starts."""
        return str(profile).startswith("cdi") and facts.get("has_usable_plugin_spec") is False

    def early_images(self, settings: Settings) -> list[str]:
        return [settings.plugin_image]

    def pods(self, k8s_node: NodeClient) -> list[Json]:
        return k8s_node.our_pods(manifests.PLUGIN)

    def wanted_versions(self, settings: Settings, k8s_node: Json, cluster: ClusterState) -> Json:
        return {"plugin": settings.plugin_image}

    def running_versions(self, k8s_node: NodeClient) -> Json:
        """Another node's rollback may have taken the DaemonSet back meanwhile."""
        return {"plugin": next((containers.main_container(pod["spec"])["image"] for pod in self.pods(k8s_node)), None)}
