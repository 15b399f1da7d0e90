"""Who gets a GPU in a cluster with one node that has CDI and one that has not. The tests run in order."""

import pytest
from doctoring import await_text, changed
from integration.test_lab_nodes import finish
from integration.test_lab_openshift import put
from playbook import create, pod_spec, run_pod, sh

from ansible_collections.gpuready.k8s.plugins.module_utils._paths import TOOLKIT_CONFIG

pytestmark = [pytest.mark.lab, pytest.mark.slow]
LAB_NODES = ("fcos44", "rhel7")
# The toolkit's unit, as far as it decides whether and where the spec is written.
REFRESH = """[Unit]
ConditionPathExists=|/usr/bin/nvidia-smi
ConditionPathExists=|/usr/sbin/nvidia-smi
[Service]
Type=oneshot
ExecStart=/usr/bin/nvidia-ctk cdi generate --output=/var/run/cdi/nvidia.yaml
"""


def gpu_pod(lab, node, name, **more):
    spec = pod_spec(node, gpus=1) | {"restartPolicy": "Never", **more}
    create(lab, {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    return name


def has_all_device(lab):
    return "nvidia.com/gpu=all" in sh(lab, "fcos44", "nvidia-ctk cdi list").split()


def refresh(lab):
    put(lab, "fcos44", "/run/systemd/system/nvidia-cdi-refresh.service", REFRESH)
    sh(lab, "fcos44", "systemctl daemon-reload; systemctl start nvidia-cdi-refresh")


def test_a_pod_that_names_the_runtime_class_runs_on_both(lab, site):
    run = site.run().expect(fcos44="proved", rhel7="proved")
    assert [run.nodes[node]["runtime"]["profile"] for node in LAB_NODES] == ["cdi", "handler"]
    for node in LAB_NODES:
        assert "Test PASSED" in finish(lab, gpu_pod(lab, node, f"class-{node}", runtimeClassName="nvidia"))


def test_with_a_reset_toolkit_config_only_gpu_pods_fail(lab):
    with changed(lab, "rhel7", TOOLKIT_CONFIG, ": >$file"):
        gpu_pod(lab, "rhel7", "refused")
        await_text(lab, f"cannot give this container its GPU: {TOOLKIT_CONFIG} lacks", "events")
        lab.kubectl("delete", "pod", "refused")
        assert "nvidia0" not in run_pod(lab, "rhel7", ["ls", "/dev"])


def test_the_all_device_exists_only_on_request(lab, site):
    refresh(lab)
    assert not has_all_device(lab)

    site.run("--limit=fcos44", gpu_cdi_spec=True).expect(fcos44="proved")
    assert has_all_device(lab)
    sh(lab, "fcos44", "rm /var/run/cdi/nvidia.yaml")
    refresh(lab)
    assert has_all_device(lab)

    site.run("--limit=fcos44").expect(fcos44="proved")
    assert not has_all_device(lab)
