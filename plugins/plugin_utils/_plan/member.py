"""The steps that concern a host as a member of the cluster: drain, labels, proof and release."""

from __future__ import annotations

from ...module_utils._paths import BOOT_UNIT_FILE, TOOLKIT_CONFIG
from ...module_utils._versions import branch_of
from .._cluster import nodes, pods, tolerations
from .._cluster.profiles import PROFILES, advertised
from .._cluster.state import ClusterState
from .._data import gpus, pins
from .._errors import Refusal
from .._operator import dra, operands
from .._runtime.toolkit import ENVVAR_KEY, trusts_variable
from . import journal, node_object, operator_node, outage, runtime, takeover
from .model import Call, Driver, Json, NodePlan, Observation, Step

_RUNTIME_NAMES = {"cri-o": "crio"}


def proof_image(node: Observation, driver: Driver | None) -> str:
    """CUDA 11 dropped the first Kepler chips and 12 the rest. A sample's PTX needs a driver as new as its CUDA."""
    if node.settings.proof_image:
        return node.settings.proof_image
    is_kepler = any(gpu["architecture"] == "kepler" for gpu in gpus.usable(node.facts))
    loaded = node.facts["driver"]["loaded"]
    # The operator's driver may not be there yet, and no release of it that we take has had an older one.
    branch = driver.branch if driver else branch_of(loaded["version"]) if loaded else 515
    cuda = "10.2" if is_kepler or branch < 515 else "11.7" if branch < 555 else "12.5"
    return node.settings.image(pins.PROOF_IMAGES[cuda])


def _check_runtime(node: Observation, member: Json) -> None:
    reported = member["status"]["nodeInfo"].get("containerRuntimeVersion", "")
    name, found = reported.partition(":")[0], node.facts["runtime"]["name"]
    if _RUNTIME_NAMES.get(name, name) != found:
        raise Refusal(
            f"Its kubelet uses {reported}, but what runs on the host is {found}.", "Check kubelet's CRI socket."
        )


def _check_rivals(node: Observation, member: Json, running: list[Json]) -> None:
    is_theirs = operands.is_served(member) and not operands.is_given(member)
    if is_theirs and not node.settings.uses_operator and not node.settings.takeover:
        raise Refusal(
            "The GPU Operator's device plugin serves it, and two would hand out the same GPUs.",
            "Keep that plugin with gpu_cluster_mode: operator, or replace it with gpu_takeover: true.",
        )
    rivals = [pod for pod in pods.other_device_plugins(running, node.settings.namespace) if not operands.role(pod)]
    if rivals:
        raise Refusal(
            f"Another NVIDIA device plugin or DRA driver runs on it ({pods.names(rivals)}).",
            "Remove it first: two would hand out the same GPUs.",
        )


def _proof(node: Observation, plan: NodePlan, member: Json, is_new: bool, cluster: ClusterState) -> list[Step]:
    """`is_new` says that the node gets a device plugin that it does not have yet."""
    if not plan.gets_plugin:
        return []
    steps, operator = [], cluster.operator.target
    is_serving = nodes.is_ready(member) and nodes.offered_gpus(member) == advertised(node.facts, node.settings)
    is_proved = nodes.proof(member) == nodes.proof_key(node.facts, node.settings)
    is_unchanged = not (is_new or plan.has("activate") or cluster.will_change or nodes.cordoned_by_us(member))
    if is_serving and is_proved and is_unchanged and not (node.settings.prove_again or journal.way_back(node)):
        plan.result = "proved"
    else:
        image, proved = proof_image(node, plan.driver), nodes.proof(member)
        is_other_version = bool(proved and proved["plugin"] != nodes.proof_key(node.facts, node.settings)["plugin"])
        plan.renews_plugin = is_other_version or any(change.before for change in cluster.outdated)
        # The plugin reads the driver and writes its CDI spec only when it starts.
        restart = plan.has("activate") and not plan.reboots and not is_new
        if operator:
            call = Call("await_operator", {"namespace": operator.namespace, "restart": restart})
            steps.append(Step("proof.operator", "prove", "Wait until the operator has made it ready", call))
        args = {"image": image, "restart_plugin": restart and not operator}
        steps.append(Step("proof.pods", "prove", f"Prove it with {image}", Call("prove", args)))
        if node.settings.dcgm_exporter and not operator:
            steps.append(Step("proof.exporter", "prove", "Wait for the DCGM exporter", Call("await_exporter")))
    features = nodes.feature_labels(node.facts)
    is_published = operator_node.will_have_feature_discovery(node, member, cluster)
    if not is_published and (steps or not features.items() <= nodes.labels(member).items()):
        summary = "Publish the labels of GPU feature discovery"
        steps.append(Step("proof.features", "prove", summary, Call("publish_features")))
    return steps


def _fetch_images(node: Observation, plan: NodePlan, member: Json) -> list[Step]:
    """So that no download prolongs the drain of a node that serves, and on which our pods have run before."""
    # A rollback leaves no record of a proof.
    serves_for_us = nodes.PROFILE_LABEL in nodes.labels(member) and nodes.offered_gpus(member)
    if not ((nodes.proof(member) or serves_for_us) and nodes.is_ready(member)) or nodes.cordoned_by_us(member):
        return []
    images = [proof_image(node, plan.driver)]
    images += [node.settings.plugin_image] if plan.renews_plugin and not node.settings.uses_operator else []
    return [Step("images.fetch", "stage", f"Pull {' and '.join(images)}", Call("fetch_images", {"images": images}))]


def join(node: Observation, plan: NodePlan, cluster: ClusterState) -> None:
    """Add to a host's plan. Raises Refusal."""
    member = cluster.identities.match(node.facts)
    plan.node_name, plan.standing = nodes.name(member), outage.standing(node, member, cluster)
    running = cluster.pods.get(plan.node_name, [])
    if plan.profile:
        _check_runtime(node, member)
    if plan.gets_plugin:
        dra.check_node(cluster.operator, running)
        _check_rivals(node, member, running)
        tolerations.check(member, node.settings)
    if plan.takes_over:
        takeover.check_stoppable(node, set(map(operands.role, running)))
    changes_plugin = node_object.changes_plugin(node, plan, member, cluster)
    opening, closing = outage.steps(node, plan, member, running, changes_plugin)
    marks = node_object.steps(node, plan, member, cluster)
    proof = _proof(node, plan, member, any(step.id == "labels.node" for step in marks), cluster)
    before, after = ([step for step in marks if step.part == part] for part in ("drain", "labels"))
    changes, rest = ([s for s in plan.steps if (s.phase == "prove") == late] for late in (False, True))
    plan.steps = [*opening, *before, *changes, *after, *proof, *rest, *closing]
    if proof and any(step.id == "drain.node" for step in opening):
        plan.steps += _fetch_images(node, plan, member)
    # Last, so that the user sees the plan that needs the consent.
    outage.check_consent(node, plan, member, running)


def _leave_the_plugin_to_the_user(node: Observation, plan: NodePlan, profile: str) -> None:
    strategy = f"DEVICE_LIST_STRATEGY={PROFILES[profile].strategy}"
    config = node.facts["files"].get(TOOLKIT_CONFIG, {}).get("content")
    is_theirs = node.facts["driver"]["loaded"] and BOOT_UNIT_FILE not in node.facts["files"]
    if node.facts["kubelet_running"] and is_theirs and config and trusts_variable(config):
        raise Refusal(
            "It may already serve GPUs through NVIDIA_VISIBLE_DEVICES, and its pods would silently lose them.",
            f"Give its device plugin {strategy}, and set {ENVVAR_KEY} = false in {TOOLKIT_CONFIG}. Then run again.",
        )
    plan.notices.append(f"A device plugin here needs {strategy}; see docs/cluster.md.")
    plan.result = "host-only"


def stay_out(node: Observation, plan: NodePlan) -> None:
    """Like join, for a run without a cluster."""
    if plan.takes_over:
        takeover.check_stoppable(node, set())
    if plan.takes_over and runtime.operator_toolkit(node.facts):
        raise Refusal("A host-only run cannot stop the operator's toolkit.", "Give a kubeconfig with gpu_kubeconfig.")
    if plan.profile:
        _leave_the_plugin_to_the_user(node, plan, plan.profile)
    outage.go_without_cluster(node, plan)
