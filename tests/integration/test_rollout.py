"""The life of a cluster of four nodes: install, a bad driver, an upgrade, a bad plugin, and the uninstall."""

import json

import pytest
from outages import outages
from playbook import (
    BUSYBOX,
    boots,
    create,
    deploy,
    deployments,
    is_cordoned,
    loaded_driver,
    run_pod,
    sh,
    state_of,
)

from lab.nodes import NODES

pytestmark = [pytest.mark.slow, pytest.mark.lab]
AKMODS = "fcos39-akmods"
LAB_NODES = (AKMODS, "a100", "rhel7", "rhel7-b")
COREOS, EL7 = LAB_NODES[:2], LAB_NODES[2:]
PROVED = dict.fromkeys(LAB_NODES, "proved")
UPGRADE = {"gpu_driver_branch": "{{ 550 if 'rhel' in inventory_hostname else 560 }}", "gpu_drain": True}
PLUGIN = "nvcr.io/nvidia/k8s-device-plugin"


def plugin_tags(lab):
    selector = "--selector=app.kubernetes.io/name=nvidia-device-plugin"
    pods = json.loads(lab.kubectl("--namespace=gpuready", "get", "pods", selector, "--output=json"))["items"]
    images = {pod["spec"]["nodeName"]: pod["spec"]["containers"][0]["image"] for pod in pods}
    return [images[NODES[node].hostname].rpartition(":")[2] for node in LAB_NODES]


@pytest.fixture(scope="module", autouse=True)
def original(lab):
    return {node: state_of(lab, node) for node in LAB_NODES}


def test_idle_nodes_follow_their_canaries_all_at_once(site):
    run = site.run(gpu_driver_branch=535).expect(**PROVED)
    assert run.report["batches"] == [[AKMODS, "rhel7"], ["a100", "rhel7-b"]]


@pytest.mark.parametrize(
    ("pair", "bad", "good"), [(COREOS, "560.35.03", "535.129.03"), (EL7, "550.127.08", "535.183.06")]
)
def test_a_driver_that_does_not_load_reaches_only_the_canary_and_is_rolled_back(lab, site, pair, bad, good):
    canary, other = pair
    sh(lab, canary, f"echo {bad} >/etc/lab/bad-driver")
    before = state_of(lab, *pair), boots(lab, other)
    with outages(lab) as seen:
        run = site.run(f"--limit={canary},{other}", **UPGRADE).expect(**{canary: "failed", other: "not-run"})
    assert {outage.node for outage in seen} == {canary}
    assert "Exec format error" in run.nodes[canary]["failure"]["cause"]
    assert run.nodes[canary]["rollback"]["result"] == "proved", run
    assert state_of(lab, *pair) == before[0]
    assert boots(lab, other) == before[1]
    assert (loaded_driver(lab, canary), is_cordoned(lab, canary)) == (good, False)
    if canary in COREOS:
        assert [[one["pinned"] for one in deployments(lab, node)] for node in pair] == [[False], [False, False]]
    sh(lab, canary, "rm /etc/lab/bad-driver")


def test_an_upgrade_takes_one_node_out_at_a_time(lab, site):
    deploy(lab, "training", "rhel7", gpus=1)
    assert "gpu_drain: true" in site.run(**UPGRADE | {"gpu_drain": False}).output
    with outages(lab) as seen:
        run = site.run(**UPGRADE).expect(**PROVED)
    assert run.report["batches"] == [[AKMODS], ["rhel7"], ["a100"], ["rhel7-b"]]
    assert all("images.fetch" in run.steps(node) for node in LAB_NODES)
    assert [[*outage.together] for outage in seen] == run.report["batches"]
    assert [(outage.downloads, outage.has_compiled(lab)) for outage in seen] == [((), False)] * 4
    assert [loaded_driver(lab, node) for node in LAB_NODES] == ["560.35.03"] * 2 + ["550.127.08"] * 2
    assert sh(lab, "rhel7", "dkms status") == "nvidia/550.127.08, 3.10.0-1160.el7.x86_64, x86_64: installed"
    assert not any(one["pinned"] for one in deployments(lab, AKMODS))
    lab.kubectl("delete", "deployment/training", "--cascade=foreground")
    assert site.run(**UPGRADE).expect(**PROVED).changed == 0


def test_a_bad_plugin_reaches_only_the_canary_and_a_good_one_all(lab, site):
    for node in LAB_NODES:
        sh(lab, node, f"ctr --namespace k8s.io images tag {BUSYBOX} {PLUGIN}:v0.20.1")
        sh(lab, node, f"ctr --namespace k8s.io images tag {PLUGIN}:v0.20.0 {PLUGIN}:v0.20.2")
    with outages(lab) as seen:
        run = site.run(gpu_device_plugin_version="0.20.1", gpu_proof_timeout=25)
        run.expect(**dict.fromkeys(LAB_NODES, "not-run") | {AKMODS: "failed"})
        assert (run.nodes[AKMODS]["rollback"]["result"], plugin_tags(lab)) == ("proved", ["v0.20.0"] * 4), run
        site.run(gpu_device_plugin_version="0.20.2", gpu_max_unavailable="50%").expect(**PROVED)
    assert (plugin_tags(lab), seen) == (["v0.20.2"] * 4, [])


def test_uninstalling_some_nodes_leaves_the_others_served(lab, site, original):
    run = site.uninstall("--limit=rhel7-b").expect(**{"rhel7-b": "uninstalled"})
    assert "Our objects stay in the cluster" in run.output
    assert state_of(lab, "rhel7-b") == original["rhel7-b"]
    assert "Test PASSED" in run_pod(lab, "rhel7", gpus=1)


def test_uninstalling_the_rest_leaves_only_what_others_added(lab, site, original):
    metadata = {"name": "login", "namespace": "gpuready"}
    create(lab, {"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
    gone = dict.fromkeys(LAB_NODES, "uninstalled")
    assert "stays, since it holds Secret login" in site.uninstall(gpu_max_unavailable=4).expect(**gone).output
    assert state_of(lab, *LAB_NODES) == set().union(*original.values())
    assert "gpuready" not in lab.kubectl("get", "nodes", "--output=yaml")
    assert lab.kubectl("get", "daemonsets,runtimeclasses", "--all-namespaces", "--output=name") == ""
    assert "null" in run_pod(lab, AKMODS, ["ls", "/dev"])
    assert site.uninstall().expect(**gone).changed == 0
