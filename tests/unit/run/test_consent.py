"""No pod leaves a node that serves GPUs without gpu_drain."""

import pytest
from in_process.cluster import refusal
from in_process.journeys import change, fresh, serving

from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster import nodes

NAME = "fcos-prebuilt"
UNASKED = change(NAME) | {"gpu_drain": False}
CLAIM = {"resourceClaims": [{"name": "gpu", "resourceClaimName": "one-gpu"}]}


@pytest.mark.parametrize("sign", ["limit", "claim", "daemon", "label", "proof"])
def test_a_node_whose_plugin_has_gone_still_needs_it(sign):
    world = serving(NAME)
    cluster, metadata = world.cluster, world.cluster.node("gpu-0")["metadata"]
    cluster.objects["daemonsets"].clear()
    metadata["labels"] = metadata["labels"] if sign == "label" else {}
    metadata["annotations"] = metadata["annotations"] if sign == "proof" else {}
    cluster.add_pod("gpu-0", "theirs", gpus=int(sign == "limit"), **(CLAIM if sign == "claim" else {}))
    if sign == "daemon":
        cluster.add_pod("gpu-0", "miner", gpus=1, owner="DaemonSet")
    cluster.settle()
    assert nodes.offered_gpus(cluster.node("gpu-0"), "capacity") == {}

    for playbook in ("site", "uninstall"):
        assert (
            "must be drained, which would evict work/theirs" in world.run(playbook, **UNASKED).expect("blocked").output
        )
    assert (cluster.evicted, world.host.reboots) == ([], 1)


def test_so_does_a_gpu_pod_that_no_drain_evicts():
    world = serving(NAME)
    world.cluster.add_pod("gpu-0", "miner", gpus=1, owner="DaemonSet")
    assert "would disrupt work/miner" in world.run(**UNASKED).expect("blocked").output


def test_a_node_that_has_never_served_gpus_does_not():
    world = fresh(NAME)
    world.cluster.add_pod("gpu-0", "web")
    world.run().expect("proved")
    assert world.cluster.evicted == ["web"]


def test_a_gpu_pod_that_arrives_after_the_plan_stops_the_drain():
    world = fresh(NAME)

    def begin(take):
        world.cluster.add_pod("gpu-0", "late", **CLAIM)
        take()

    assert "gpu_drain: true" in world.run(faults={"drain.pause-remediation": begin}).expect("failed").output
    assert (world.cluster.evicted, world.cluster.node("gpu-0")["spec"]) == ([], {})


def test_a_pod_with_a_claim_leaves_before_a_restart_of_the_runtime_and_others_stay():
    world = serving("rhel7-packages")
    world.cluster.add_pod("gpu-0", "claimer", **CLAIM)
    world.cluster.add_pod("gpu-0", "web")
    world.run(gpu_toolkit_version="1.20.1", gpu_drain=True).expect("proved")
    assert world.cluster.evicted == ["claimer"]


def test_the_label_of_a_failed_first_run_does_not_stand_in_the_way_of_its_rollback():
    world = fresh(NAME)

    def break_cuda(take):
        world.cluster.add_pod("gpu-0", "tolerant")
        world.host.facts["driver"]["missing_device_nodes"] = ["/dev/nvidia-uvm"]
        take()

    run = world.run(faults={"proof.pods": break_cuda}).expect("failed")
    assert run.node()["rollback"]["result"] == "ordinary-pods"


@pytest.mark.parametrize(("reason", "result"), [("NamespaceTerminating", "proved"), ("", "failed")])
def test_a_pod_in_a_terminating_namespace_is_waited_for(reason, result):
    world, tries = serving(NAME), []
    pod = world.cluster.add_pod("gpu-0", "doomed")

    def forbid(method, path):
        if path.endswith("/eviction"):
            tries.append(path)
            if len(tries) == 2:
                world.cluster.delete("pods", pod)
            raise refusal(403, 'pods "doomed" is forbidden', causes=[{"reason": reason}])

    world.cluster.intercept = forbid
    world.run(**change(NAME)).expect(result)


def test_protected_pods_need_consent_on_a_fresh_node_too():
    world = fresh("fcos-prebuilt")
    world.cluster.add_pod("gpu-0", "coredns", namespace="kube-system")
    world.copy().run(gpu_protect_pods=True).expect("proved")
    world.cluster.add_pod("gpu-0", "web")
    run = world.run(gpu_protect_pods=True).expect("blocked")
    assert run.node()["blockers"][0]["cause"].endswith("would evict work/web.")
    world.run(gpu_protect_pods=True, gpu_drain=True).expect("proved")


def test_a_protected_pod_that_arrives_during_the_build_is_not_evicted():
    world = fresh("fcos-prebuilt")

    def arrive(take):
        world.cluster.add_pod("gpu-0", "web")
        take()

    world.run(faults={"driver.layer": arrive}, gpu_protect_pods=True).expect("failed")
    assert (world.cluster.evicted, world.cluster.node("gpu-0")["spec"].get("unschedulable")) == ([], None)


def test_protected_pods_do_not_keep_a_node_from_a_change_that_needs_no_drain():
    world = fresh("ubuntu-packages")
    world.host.facts["modules"] = []
    world.cluster.add_pod("gpu-0", "web")
    world.run(gpu_protect_pods=True).expect("proved")
    assert world.cluster.evicted == []
