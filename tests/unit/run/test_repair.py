"""A node on which no GPU pod can start is not `proved`, whatever its annotation says."""

import json

import pytest
from in_process.journeys import serving
from in_process.world import World, kill
from samples import fcos, observe

from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster import nodes
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.plan import NodePlan
from ansible_collections.gpuready.k8s.plugins.plugin_utils._offering.cluster_state import ClusterState
from ansible_collections.gpuready.k8s.plugins.plugin_utils._operator.model import Installation, OperatorState
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan import proving

CUDA, NVML, CTK = "/usr/lib64/libcuda.so.550.90.07", "/usr/lib64/libnvidia-ml.so.550.90.07", "/usr/bin/nvidia-ctk"
OWN, TOOLKIT = "gpuready-nvidia-driver", "nvidia-container-toolkit-base"


def damaged(name, path, package):
    world = serving(name)
    facts = world.host.facts
    facts["damage"] = {path: package}
    facts["driver"]["library_version"] = None if path == NVML else facts["driver"]["library_version"]
    if facts["ostree"]:
        world.host.trees[facts["ostree"]["booted"]["name"]][0][1]["damage"] = {path: package}
    return world


@pytest.mark.parametrize(
    ("name", "path", "package", "reboots"),
    [
        ("rhel7-packages", CUDA, "nvidia-driver-latest-dkms-cuda", 0),
        ("rhel7-packages", NVML, "nvidia-driver-latest-dkms-cuda", 0),
        ("rhel7-packages", CTK, TOOLKIT, 0),
        ("rhel7-preinstalled", CTK, TOOLKIT, 0),
        ("centos7-prebuilt", CUDA, OWN, 0),
        ("fcos-prebuilt", CUDA, OWN, 1),
        ("fcos-prebuilt", NVML, OWN, 1),
        ("fcos-packages", CTK, TOOLKIT, 1),
        ("fcos-container", "libcuda.so.1", None, 1),
    ],
)
def test_a_file_that_has_gone_comes_back_at_the_same_version(name, path, package, reboots):
    world = damaged(name, path, package)
    host, before = world.host, serving(name).host
    world.cluster.add_pod("gpu-0", "training", gpus=1)
    assert "gpu_drain: true" in world.run().expect("blocked").output
    assert "proof.pods" in world.run(gpu_drain=True).expect("proved").steps()
    assert (host.runs_cuda, host.reboots - before.reboots) == (True, reboots)
    for key in ("packages", "blacklist_arguments"):
        assert host.facts[key] == before.facts[key]
    assert world.run().expect("proved").taken == []


def test_the_toolkit_comes_back_from_its_own_repository_alone():
    world, calls = damaged("rocky-packages", CTK, TOOLKIT), []
    world.host.facts["damage"][CUDA] = "nvidia-driver-cuda"
    install = world.host.os_packages
    world.host.os_packages = lambda **args: (calls.append(args), install(**args))[1]
    world.run().expect("proved")
    assert "gpuready-cuda" in calls[0]["enablerepo"]
    assert [calls[1][key] for key in ("packages", "enablerepo", "disablerepo")] == [
        [TOOLKIT],
        ["gpuready-toolkit"],
        ["*"],
    ]


@pytest.mark.parametrize("change", [{}, {"gpu_toolkit_version": "1.20.1"}], ids=["alone", "with another change"])
def test_a_file_that_is_damaged_in_rpm_ostrees_store_costs_no_reboot(change):
    world = damaged("fcos-prebuilt", CUDA, OWN)
    world.host.facts["damage_in_store"], reboots = [CUDA], world.host.reboots
    run = world.run(gpu_drain=True, **change).expect("blocked")
    assert "`rpm-ostree cleanup --rollback`" in run.output
    assert (run.taken, world.host.reboots) == ([], reboots)


def test_a_repair_that_is_killed_leaves_no_kernel_argument_behind():
    world = damaged("fcos-prebuilt", CUDA, OWN)
    world.run(faults={"driver.repair": kill})
    world.run().expect("proved")
    assert world.host.facts["blacklist_arguments"] == serving("fcos-prebuilt").host.facts["blacklist_arguments"]


@pytest.mark.parametrize(("path", "package"), [("libcuda.so.1", None), (CUDA, "their-nvidia-libraries")])
def test_somebody_elses_driver_is_theirs_to_repair(path, package):
    assert "the tool that installed it" in damaged("rhel7-preinstalled", path, package).run().expect("blocked").output


def test_the_plugin_writes_its_cdi_spec_again():
    world = World(fcos(containerd="1.7.24"))
    world.run().expect("proved")
    world.host.facts["has_usable_plugin_spec"] = False
    assert world.run().expect("proved").steps() == ["proof.pods", "proof.features"]
    assert world.host.facts["has_usable_plugin_spec"]


def plan_under_operator(proved_under, version):
    """The proof of a node that has no CDI spec of our plugin's."""
    world = World(fcos(containerd="1.7.24"))
    world.run().expect("proved")
    node = observe({**world.host.facts, "has_usable_plugin_spec": False}, gpu_cluster_mode="operator")
    k8s_node = world.cluster.node("gpu-0")
    key = nodes.proof_key(node.facts, {"plugin": "operator", "operator": proved_under})
    k8s_node["metadata"]["annotations"][nodes.PROOF_ANNOTATION] = json.dumps({"format": 1, "key": key})
    cluster = ClusterState(operator=OperatorState(target=Installation("adopt", "gpu-operator", version)))
    return proving.plan_proof(node, NodePlan(profile="cdi"), k8s_node, False, cluster)


def test_the_operators_plugin_need_have_no_such_spec():
    assert plan_under_operator("26.7.0", "26.7.0") == proving.ProofPlan([], is_proved=True)


def test_a_proof_ends_when_another_run_has_upgraded_the_operator():
    proof = plan_under_operator("23.9.2", "26.7.0")
    assert ("proof.pods" in [step.id for step in proof.steps], proof.is_proved) == (True, False)


def test_a_toolkit_that_does_not_answer_voids_the_proof():
    world = serving("rhel7-packages")
    world.host.facts["toolkit_faults"] = {CTK: "status 139"}
    assert "proof.pods" in world.run().steps()
