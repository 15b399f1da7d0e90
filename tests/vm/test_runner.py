"""The in-cluster runner, as a CronJob under its own service account. A node arrives by having its kubelet register."""

import pytest
from in_cluster import OWN, add, await_result, deploy, mark, take_away, visit, visits
from playbook import boots, is_cordoned, node_object, offered, run_pod, sh

from lab.magnum import runner_image
from lab.nodes import NODES

pytestmark = pytest.mark.lab
LAB_NODES = ["vm-cpu", "vm"]
PLUGIN_IMAGES = ("get", "daemonsets", "--namespace=gpuready", "--output=jsonpath={..image}")
# The tests start each visit but the last themselves, since an idle one takes the emulator a minute.
WRONG = {"gpu_runner_schedule": "@yearly", "gpu_proof_image": "registry.example.com/none:1", "gpu_proof_timeout": 60}


def test_a_node_without_a_gpu_is_noted_as_such(lab, tmp_path):
    take_away(lab, "vm")
    runner_image.load(lab, "vm-cpu")
    deploy(lab, tmp_path, **WRONG)
    log = visit(lab, "first")
    assert mark(lab, "vm-cpu").get("result") == "no-gpu", log


def test_a_node_that_has_failed_is_left_alone(lab):
    add(lab, "vm")
    log, failure = visit(lab, "failing"), mark(lab, "vm")
    assert failure["result"] == "failed" and "none:1" in failure["reason"], log
    assert not is_cordoned(lab, "vm")
    assert "compiling driver" in log
    assert (visit(lab, "idle"), mark(lab, "vm")) == ("There is no new GPU node.\n", failure)


def test_another_configuration_gets_it_its_gpu_and_upgrades_nothing(lab, tmp_path):
    before, failure = lab.kubectl(*PLUGIN_IMAGES), mark(lab, "vm")
    deploy(lab, tmp_path, gpu_device_plugin_version="0.21.0")
    lab.wait(lambda: mark(lab, "vm") != failure, "the schedule's first visit")
    assert await_result(lab, "vm")["result"] == "proved"
    assert (offered(lab, "vm"), is_cordoned(lab, "vm"), boots(lab, "vm")) == ({"nvidia.com/gpu": 1}, False, 2)
    assert "Test PASSED" in run_pod(lab, "vm", gpus=1)
    assert lab.kubectl(*PLUGIN_IMAGES) == before and ":v0.20.0" in before
    assert {pod["spec"]["nodeName"] for pod in visits(lab).values()} == {NODES["vm-cpu"].hostname}


def test_the_second_visit_for_that_kernel_has_compiled_nothing(lab):
    """The failed run took its work back, so the node was a fresh one again."""
    logs = [lab.kubectl("logs", OWN, name) for name in visits(lab)]
    (log,) = (log for log in logs if f"{NODES['vm'].hostname}: proved" in log)
    assert "Copy driver" in log and "compiling" not in log and "controller's cache" not in log
    assert not sh(lab, "vm", "command -v dkms", check=False)
    assert node_object(lab, "vm-cpu")["metadata"]["labels"]["gpuready.k8s/runner-cache"] == "true"
    assert sh(lab, "vm-cpu", "stat --format=%a:%U /var/lib/gpuready-runner") == "700:root"
