"""What an OKD cluster asks of the run, and then sharing its one GPU."""

import json

import pytest
from playbook import BUSYBOX, boots, create, node_object, pod_spec, run_pod, sh

from lab.nodes import NODES

pytestmark = [pytest.mark.slow, pytest.mark.lab]
LAB_NODES = ("okd35",)
NODE = NODES["okd35"].hostname
STATE = "machineconfiguration.openshift.io/state"


def set_state(lab, state):
    lab.kubectl("annotate", "--overwrite", "node", NODE, f"{STATE}={state}")


def test_a_degraded_node_blocks(lab, site):
    set_state(lab, "Degraded")
    assert "has marked it Degraded" in site.run().expect(okd35="blocked").output


def test_nothing_happens_until_the_machine_config_operator_is_done(lab, site):
    set_state(lab, "Working")
    assert (
        "Timed out after 1 s waiting for the machine-config-operator"
        in site.run(gpu_machine_config_timeout=1).expect(okd35="blocked").output
    )

    process = site.start(gpu_machine_config_timeout=100)
    next(line for line in process.stdout if "waiting for the machine-config-operator" in line)
    assert sh(lab, "okd35", "find /etc/yum.repos.d -name 'gpuready*'") == ""
    set_state(lab, "Done")
    site.finish(process).expect(okd35="proved")
    assert boots(lab, "okd35") == 2
    assert node_object(lab, "okd35")["metadata"]["annotations"][STATE] == "Done"
    assert sh(lab, "okd35", "systemctl is-active zincati", check=False) != "active"


def test_the_plugin_needs_the_constraint_that_we_grant(lab, site):
    def events():
        return lab.kubectl("--namespace=gpuready", "get", "events", "--field-selector=reason=FailedCreate")

    lab.kubectl("--namespace=gpuready", "delete", "rolebinding", "gpuready")
    lab.kubectl("--namespace=gpuready", "delete", "pods", "--all")
    lab.wait(lambda: "security context constraint" in events(), "the refusal")
    site.run().expect(okd35="proved")


def test_four_time_slices_run_four_pods_and_no_fifth(lab, site):
    site.run(gpu_time_slices=4).expect(okd35="proved")
    assert site.run(gpu_time_slices=4).expect(okd35="proved").changed == 0
    assert node_object(lab, "okd35")["metadata"]["labels"]["nvidia.com/gpu.replicas"] == "4"
    spec = pod_spec("okd35", ["sh", "-c", "ls /dev/nvidia0 && exec sleep 999"], 1, BUSYBOX)
    for _ in range(5):
        create(lab, {"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "slice-"}, "spec": spec})

    def states():
        pods = json.loads(lab.kubectl("get", "pods", "--output=json"))["items"]
        return sorted(
            pod["status"]["conditions"][0].get("reason") or pod["status"]["phase"]
            for pod in pods
            if "conditions" in pod["status"]
        )

    lab.wait(lambda: states() == [*["Running"] * 4, "Unschedulable"], "four running pods and one that waits", 60)
    assert all(
        lab.kubectl("logs", name).strip() == "/dev/nvidia0"
        for name in lab.kubectl("get", "pods", "--output=name", "--field-selector=status.phase=Running").split()
    )

    assert "gpu_drain: true" in site.run().expect(okd35="blocked").output, "the slices are in use"
    lab.kubectl("delete", "pods", "--all")


def test_the_taint_comes_and_goes(lab, site):
    site.run(gpu_taint=True).expect(okd35="proved")
    node = node_object(lab, "okd35")
    assert node["status"]["allocatable"]["nvidia.com/gpu"] == "1"
    assert [(taint["key"], taint["effect"]) for taint in node["spec"]["taints"]] == [("nvidia.com/gpu", "NoSchedule")]
    site.run().expect(okd35="proved")
    assert "Test PASSED" in run_pod(lab, "okd35", gpus=1)
