"""The part of the ClusterPolicy's spec that follows from the nodes.

The policy is the whole cluster's and a run may see only some nodes, so nothing that another node needs is turned off.
Of an adopted policy, only what our nodes need is touched: any change restarts its pods everywhere.
"""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass

from ...module_utils._types import Json
from ...module_utils._versions import version_key
from .._cluster import nodes, operands, tolerations
from .._cluster.documents import environment, get, variable
from .._cluster.identity import Identities
from .._cluster.operands import STRATEGY
from .._cluster.profiles import PROFILES, Variant
from .._data import cdi, gpus, platforms
from .._data import operator as releases
from .._errors import CollectionError
from .._model.observation import Observation
from .._model.plan import NodePlan
from .._settings.schema import Settings
from . import images
from .model import SHARING_CONFIG, Installation, OperatorState

_UNSHARED = "whole"
_WORKLOAD = "WITH_WORKLOAD"
_BY_VARIABLE = "ACCEPT_NVIDIA_VISIBLE_DEVICES_ENVVAR_WHEN_UNPRIVILEGED"
_BY_MOUNTS = "ACCEPT_NVIDIA_VISIBLE_DEVICES_AS_VOLUME_MOUNTS"


@dataclass(frozen=True)
class Fleet:
    """The run's hosts with their Node objects, and the Node objects of all in the cluster that have a GPU."""

    hosts: list[tuple[Observation, NodePlan]]
    by_host: dict[str, Json]
    k8s_nodes: list[Json]

    @classmethod
    def of(cls, observed: dict[str, Observation], plans: dict[str, NodePlan], everyone: list[Json]) -> Fleet:
        by_host, identities = {}, Identities(everyone, "")
        for host in (host for host, plan in plans.items() if plan.gets_plugin):
            # The planner makes a host without a Node a blocker.
            with suppress(CollectionError):
                by_host[host] = identities.match(observed[host].facts)
        ours = set(map(nodes.name, by_host.values()))
        k8s_nodes = [node for node in everyone if nodes.name(node) in ours or operands.has_gpu(node)]
        return cls([(observed[host], plans[host]) for host in by_host], by_host, k8s_nodes)

    def keeping(self, component: str) -> list[Observation]:
        return [node for node, plan in self.hosts if component in plan.delegated]


def sharing_of(settings: Settings) -> Variant:
    return Variant.of(operands.SERVED, settings)


def sharing_configs(fleet: Fleet, found: OperatorState) -> dict[str, str]:
    """The plugin's configs by name, from which a node's label picks one."""
    variants = (sharing_of(host.settings) for host, _ in fleet.hosts)
    configs = {str(variant.sharing_name): json.dumps(variant.config) for variant in variants if variant.config}
    return {**found.sharing, **configs, _UNSHARED: json.dumps({"version": "v1"})} if configs or found.sharing else {}


def _has_cdi(k8s_node: Json, spec: str = cdi.OLDEST_WRITTEN) -> bool:
    name, _, version = nodes.info(k8s_node, "containerRuntimeVersion").partition("://")
    return cdi.reads(name.replace("-", ""), version_key(version), spec)


def _uses_cdi(fleet: Fleet, found: OperatorState, target: Installation) -> bool:
    if not releases.has(target.version, "native-cdi"):
        return False
    if found.is_adopted and get(found.spec, "cdi", "enabled") is False:
        return False
    ours = all(PROFILES[plan.profile].uses_cdi for _, plan in fleet.hosts if plan.profile)
    return ours and all(_has_cdi(k8s_node) for k8s_node in fleet.k8s_nodes)


def _plugin(fleet: Fleet, found: OperatorState, uses_cdi: bool) -> Json:
    reads_latest = all(_has_cdi(k8s_node, cdi.LATEST_WRITTEN) for k8s_node in fleet.k8s_nodes)
    cdi_profile = "cdi" if reads_latest else "cdi-compat"
    name = cdi_profile if uses_cdi else "mounts"
    values = {STRATEGY: PROFILES[name].strategy, **PROFILES[name].environment}
    if found.is_adopted and name == "cdi" and not variable(found.spec.get("devicePlugin"), STRATEGY):
        values = {}  # The operator sets just that by itself.
    plugin: Json = {"env": environment(values)} if values else {}
    if sharing_configs(fleet, found):
        theirs = get(found.spec, "devicePlugin", "config", "name")
        if found.is_adopted and theirs not in (None, "", SHARING_CONFIG):
            raise CollectionError(
                f"The operator's plugin takes its config from the ConfigMap {theirs}, which is not ours.",
                "Set the sharing up there, and unset gpu_time_slices, gpu_mps_slices and gpu_mig_layout.",
            )
        plugin["config"] = {"name": SHARING_CONFIG, "default": _UNSHARED}
    return plugin


def _toolkit(fleet: Fleet, found: OperatorState, target: Installation, uses_cdi: bool, defaults: Json) -> Json:
    keepers, live = fleet.keeping("toolkit"), found.spec.get("toolkit")
    if not keepers and not found.runs("toolkit"):
        return {"enabled": False}
    values = {} if uses_cdi else {_BY_MOUNTS: "true"}
    if (keepers and not (found.is_adopted and uses_cdi)) or variable(live, _BY_VARIABLE) == "false":
        values[_BY_VARIABLE] = "false"
    toolkit: Json = {} if found.is_adopted and found.runs("toolkit") else {"enabled": True}
    if values:
        toolkit["env"] = environment(values)
    version = images.toolkit_version(defaults.get("toolkit"), target)
    tag = images.toolkit_tag(version, keepers)
    if not keepers:
        # Those that keep it are not in this run, so the image that was chosen for them stays.
        is_same = images.toolkit_version(live, target) == version and get(live, "version")
        return {**toolkit, "version": get(live, "version")} if is_same else toolkit
    if get(defaults, "toolkit", "repository"):
        return {**toolkit, "version": tag}
    # OLM's own is the build for Red Hat's systems.
    is_stock = tag in (f"v{version}", f"v{version}-ubi8")
    home = keepers[0].settings.image("nvidia/k8s")
    return toolkit if is_stock else {**toolkit, "repository": home, "image": "container-toolkit", "version": tag}


def _driver(fleet: Fleet, found: OperatorState) -> Json:
    if found.is_adopted and found.runs("driver"):
        return {}
    return {"enabled": bool(fleet.keeping("driver")) or found.runs("driver")}


def _validator(fleet: Fleet, found: OperatorState, target: Installation) -> Json:
    """Its CUDA sample is too new for some drivers and GPUs, and would keep them from ever being ready.

    Our own proof runs a sample that suits the node.
    """
    branch = releases.sample_branch(target.version)
    # A CUDA release drops the GPUs whose last driver branch is its own first, or an earlier one.
    is_too_new = any(
        (plan.driver and plan.driver.branch < branch)
        or any((gpus.support(gpu).last_branch or branch + 1) <= branch for gpu in gpus.usable(host.facts))
        for host, plan in fleet.hosts
    )
    is_off = variable(get(found.spec, "validator", "cuda"), _WORKLOAD) == "false"
    return {"cuda": {"env": environment({_WORKLOAD: "false"})}} if is_too_new or is_off else {}


def _extras(settings: Settings, found: OperatorState, target: Installation) -> Json:
    spec: Json = {}
    if releases.has(target.version, "exporter-switch") and (settings.dcgm_exporter or not found.is_adopted):
        spec["dcgmExporter"] = {"enabled": settings.dcgm_exporter}
    if target.source == "olm":
        spec["dcgm"] = {"enabled": False}
    if target.source == "helm" and releases.has(target.version, "mig-default"):
        # The chart's default turns MIG off on every node that asks for no layout, also on those outside the run.
        spec["migManager"] = {"config": {"default": ""}}
    if not found.is_adopted or settings.tolerations != Settings().tolerations:
        spec["daemonsets"] = {"tolerations": tolerations.of(settings)}
    return spec


def derive(settings: Settings, fleet: Fleet, found: OperatorState, target: Installation, defaults: Json) -> Json:
    """`defaults` is the chart's values, or else the live spec."""
    uses_cdi = _uses_cdi(fleet, found, target)
    spec = {
        "driver": _driver(fleet, found),
        "toolkit": _toolkit(fleet, found, target, uses_cdi, defaults),
        "devicePlugin": _plugin(fleet, found, uses_cdi),
        "validator": _validator(fleet, found, target),
        **_extras(settings, found, target),
    }
    if releases.has(target.version, "cdi-switch"):
        spec["cdi"] = {"enabled": uses_cdi}
    builds_elsewhere = any(not platforms.is_rhcos(host.facts) for host in fleet.keeping("driver"))
    if found.on_okd or (found.on_openshift and builds_elsewhere):
        # The operator takes an absent value for true, and then starts the driver with a script of RHCOS's image.
        spec["operator"] = {"use_ocp_driver_toolkit": False}
    configs = map(json.loads, sharing_configs(fleet, found).values())
    if any(get(config, "flags", "migStrategy") in ("single", "mixed") for config in configs):
        # One for the whole cluster would overrule each node's config.
        spec["mig"] = {"strategy": None}
    return {key: part for key, part in spec.items() if part}
