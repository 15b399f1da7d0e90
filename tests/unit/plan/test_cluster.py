import pytest
from samples import blocker, el7, fcos, ids, k8s_node, plan, plan_in, pod, step, with_driver

from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster import nodes, remediation
from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.node_operations import Drain, SetTaint
from ansible_collections.gpuready.k8s.plugins.plugin_utils._offering.cluster_state import ClusterState

ELSEWHERE = {"bootID": "boot-2", "machineID": "machine-2", "systemUUID": "uuid-2"}


def cluster(node, *pods):
    return ClusterState("https://api", [node], {"worker-1": list(pods)})


def test_a_node_is_drained_first_and_released_after_its_proof():
    order = [found.id for found in plan_in(k8s_node(), fcos()).steps if found.phase in ("activate", "prove")]
    assert order[:4] == ["images.fetch", "drain.pause-remediation", "drain.node", "journal.arm"]
    assert order.index("boot.reboot") < order.index("proof.pods") < order.index("release.node")


def test_a_node_that_needs_no_reboot_is_not_drained():
    assert "drain.node" not in ids(plan_in(k8s_node(), {**el7(), "modules": []}))


def test_the_same_name_is_not_the_same_machine():
    assert "another cluster" in blocker(plan_in(k8s_node("gpu-0", **ELSEWHERE), fcos()))


def test_a_shared_firmware_uuid_is_not_the_same_machine():
    assert "another cluster" in blocker(plan_in(k8s_node(bootID="boot-2", machineID="machine-2"), fcos()))


def test_a_node_is_found_by_uuid_just_after_a_reboot():
    assert plan_in(k8s_node(bootID="the-boot-before"), fcos()).node_name == "worker-1"


def test_a_stale_node_of_the_same_machine_is_passed_over():
    state = ClusterState("https://api", [k8s_node("old", ready=False), k8s_node("new"), k8s_node("other", **ELSEWHERE)])
    assert plan_in(state, fcos()).node_name == "new"


def test_evicting_from_a_gpu_node_needs_consent():
    pods = (pod("training"), pod("logs", "DaemonSet"))
    assert "evict its pods: work/training" in step(plan_in(cluster(k8s_node(), *pods), fcos()), "drain.node").summary
    serving = cluster(k8s_node(offered=1), *pods)
    assert "would evict work/training. Allow that with gpu_drain" in blocker(plan_in(serving, fcos()))
    assert "drain.node" in [found.id for found in plan_in(serving, fcos()).steps], "the plan shows it either way"
    assert "drain.node" in ids(plan_in(serving, fcos(), gpu_drain="yes"))


@pytest.mark.parametrize("fragile", [pod("x", owner=None), pod("x", volumes=[{"name": "tmp", "emptyDir": {}}])])
def test_nothing_is_lost_without_consent(fragile):
    assert "work/x" in blocker(plan_in(cluster(k8s_node(), fragile), fcos()))
    assert "drain.node" in ids(plan_in(cluster(k8s_node(), fragile), fcos(), gpu_drain_force=True))


def test_only_our_own_cordon_is_lifted():
    theirs = k8s_node(spec={"unschedulable": True})
    assert "release.node" not in ids(plan_in(theirs, with_driver(fcos())))
    assert "release.node" in ids(plan_in(theirs, fcos())), "theirs may be gone when we drain"
    ours = k8s_node(spec={"unschedulable": True}, annotations={"gpuready.k8s/cordoned": "{}"})
    assert "release.node" in ids(plan_in(ours, with_driver(fcos())))


def test_another_plugin_blocks():
    rival = pod("plugin", "DaemonSet", "nvcr.io/nvidia/k8s-device-plugin:v0.14.0")
    assert "Another NVIDIA device plugin" in blocker(plan_in(cluster(k8s_node(), rival), fcos()))


def test_the_dra_driver_blocks():
    rival = pod("dra", "DaemonSet")
    rival["spec"]["containers"][0]["args"] = ["gpu-kubelet-plugin -v 4"]
    assert "DRA driver" in blocker(plan_in(cluster(k8s_node(), rival), fcos()))


def test_a_cordon_after_our_stale_annotation_is_theirs():
    node = k8s_node(spec={"unschedulable": True}, annotations={"gpuready.k8s/cordoned": "{}"})
    node["metadata"]["managedFields"] = [{"manager": "kubectl", "fieldsV1": {"f:spec": {"f:unschedulable": {}}}}]
    assert "release.node" not in ids(plan_in(node, with_driver(fcos())))


def test_a_toolkit_change_under_gpu_jobs_needs_a_drain():
    job = pod("training")
    job["spec"]["containers"][0]["resources"] = {"limits": {"nvidia.com/gpu": "1"}}
    state, facts = cluster(k8s_node(offered=1), job), with_driver(el7())
    assert "gpu_drain: true" in blocker(plan_in(state, facts, gpu_toolkit_version="1.20.1"))


def test_host_only_does_not_break_a_plugin_that_it_cannot_see():
    state, facts = ClusterState(host_only="there is no kubeconfig"), with_driver(el7())
    config = facts["files"]["/etc/nvidia-container-runtime/config.toml"] = {"content": "disable-require = false\n"}
    assert "DEVICE_LIST_STRATEGY=volume-mounts" in blocker(plan_in(state, facts))
    config["content"] += "accept-nvidia-visible-devices-envvar-when-unprivileged = false\n"
    assert "toolkit.config" in ids(plan_in(state, facts))


def test_time_slices_get_their_own_plugin_after_the_old_one_has_gone():
    serving = k8s_node(offered=1, labels={"gpuready.k8s/device-plugin": "handler"})
    node = plan_in(serving, with_driver(el7()), gpu_time_slices="4")
    assert ids(node).index("drain.plugin") < ids(node).index("labels.node")
    assert step(node, "labels.node").operation.labels["gpuready.k8s/device-plugin"] == "handler-4-slices"
    assert step(node, "drain.node").operation == Drain(only_gpu_pods=True)


def test_only_our_own_taint_is_removed():
    def tainted(value):
        return k8s_node(spec={"taints": [{"key": "nvidia.com/gpu", "value": value, "effect": "NoSchedule"}]})

    assert step(plan_in(k8s_node(), fcos(), gpu_taint=True), "labels.taint").operation == SetTaint(present=True)
    assert step(plan_in(tainted("gpuready"), fcos()), "labels.taint").operation == SetTaint(present=False)
    for wanted in (True, False):
        assert "labels.taint" not in ids(plan_in(tainted("present"), fcos(), gpu_taint=wanted))


def test_the_machine_config_operator_goes_first():
    def managed(state):
        values = {"state": state, "currentConfig": "a", "desiredConfig": "a", "reason": "content mismatch"}
        return k8s_node(
            annotations={f"machineconfiguration.openshift.io/{key}": value for key, value in values.items()}
        )

    done = plan_in(managed("Done"), fcos())
    assert ids(done).index("drain.machine-config") < ids(done).index("drain.node")
    assert "not done with it" not in str(done.notices)
    assert "not done with it" in plan_in(managed("Working"), fcos()).notices[-1]
    assert "Degraded: content mismatch" in blocker(plan_in(managed("Degraded"), fcos()))


def test_another_runtime_blocks():
    assert "docker://20.10" in blocker(plan_in(k8s_node(containerRuntimeVersion="docker://20.10"), fcos()))


def test_host_only_reboots_under_a_kubelet_only_with_a_waiver():
    state = ClusterState(host_only="there is no kubeconfig")
    assert "gpu_skip_drain" in blocker(plan_in(state, fcos()))
    assert ids(plan_in(state, {**fcos(), "kubelet_running": False})) == ids(plan_in(state, fcos(), gpu_skip_drain=True))
    assert sorted(ids(plan_in(state, fcos(), gpu_skip_drain=True))) == sorted(ids(plan(fcos())))


@pytest.mark.parametrize(
    ("facts", "tag"),
    [(fcos(), "cuda12.5.0"), (el7(), "cuda11.7.1-ubuntu20.04"), (el7(gpus=["102d"]), "cuda10.2")],
)
def test_the_proof_image_suits_driver_and_gpu(facts, tag):
    image = step(plan_in(k8s_node(), facts, gpu_image_registry="mirror:5000/nv"), "proof.pods").operation.image
    assert image == f"mirror:5000/nv/nvidia/k8s/cuda-sample:vectoradd-{tag}"


def test_slices_under_their_other_name_are_gpus_too():
    serving = k8s_node()
    serving["status"]["capacity"] = serving["status"]["allocatable"] = {"nvidia.com/gpu.shared": "1k"}
    assert "gpu_drain: true" in blocker(plan_in(cluster(serving, pod("training")), fcos()))


def test_a_node_that_serves_pulls_its_images_before_the_drain():
    proved = k8s_node(offered=1, annotations={nodes.PROOF_ANNOTATION: '{"format": 1, "key": {"plugin": "older"}}'})
    pull = step(plan_in(proved, fcos()), "images.fetch")
    assert (pull.phase, pull.operation.images[0]) == (
        "stage",
        step(plan_in(proved, fcos()), "proof.pods").operation.image,
    )
    assert step(plan_in(k8s_node(), fcos()), "images.fetch").phase == "activate", "our namespace may not be there yet"


def test_a_node_that_was_rolled_back_pulls_them_too_though_no_proof_is_on_record():
    assert "images.fetch" in ids(plan_in(k8s_node(offered=1, labels={nodes.PROFILE_LABEL: "handler"}), fcos()))
    assert step(plan_in(k8s_node(offered=1), fcos()), "images.fetch").phase == "activate"


def test_a_newer_record_of_paused_healers_is_not_taken_for_none():
    with pytest.raises(CollectionError, match="has format 2"):
        remediation.paused(k8s_node(annotations={remediation.ANNOTATION: '{"format": 2}'}))
