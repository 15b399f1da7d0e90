"""Four of the failures behind the project, on OpenShift's RHEL 7 workers. Each appears only without its guard."""

import json

import pytest
from integration.test_lab_nodes import finish, start_pod
from integration.test_lab_openshift import creation_error, put, put_hook
from playbook import BUSYBOX, ROOT, SAMPLE, Site, copy_checkout, node_object, run_pod, sh

from ansible_collections.gpuready.k8s.plugins.module_utils._paths import BOOT_SCRIPT, BOOT_UNIT

pytestmark = [pytest.mark.slow, pytest.mark.lab]
LAB_NODES = ("ocp-rhel7", "ocp43")
RUNTIME = "plugins/plugin_utils/_runtime"
TOO_NEW = "/etc/lab/toolkit-needs-glibc"
GLIBC = "version `GLIBC_2.27' not found"
MANAGEMENT = {"env": {"NVIDIA_VISIBLE_DEVICES": "all"}, "securityContext": {"privileged": True}}


def configure(site, node, *states):
    tasks = [{"gpuready.k8s.runtime_config": {"runtime": "crio", "state": state}} for state in states or ["present"]]
    return site.tasks(node, *tasks)[-1]


@pytest.fixture
def unguarded(lab, tmp_path_factory):
    """Runs runtime_config from a copy without one guard. Ansible prefers the collection beside the playbook."""

    def run(node, path, guard, replacement):
        checkout = copy_checkout(tmp_path_factory.mktemp("clone"))
        source = (checkout / path).read_text()
        assert source.count(guard) == 1
        (checkout / path).write_text(source.replace(guard, replacement))
        result = configure(Site(lab, checkout), node)
        assert not result.get("failed"), result

    return run


def test_both_are_proved(lab, site):
    run = site.run().expect(**dict.fromkeys(LAB_NODES, "proved"))
    assert [run.nodes[node]["runtime"]["profile"] for node in LAB_NODES] == ["handler", "mounts"]
    site.doctor().expect(**dict.fromkeys(LAB_NODES, "healthy"))
    assert "nvidia0" not in run_pod(lab, "ocp43", ["ls", "/dev"])
    for node in LAB_NODES:
        assert node_object(lab, node)["metadata"]["annotations"]["machineconfiguration.openshift.io/state"] == "Done"


def test_the_operators_toolkit_needs_a_newer_glibc(lab, site, unguarded):
    node, program = "ocp-rhel7", "/usr/local/nvidia/toolkit/nvidia-container-toolkit"

    def validator():
        return start_pod(lab, node, SAMPLE, command=["nvidia-smi", "-L"], **MANAGEMENT)

    put(lab, node, program, f"#!/bin/sh\ncat >&2 <<'END'\n/lib64/libc.so.6: {GLIBC}\nEND\nexit 1\n")
    sh(lab, node, f"chmod +x {program}")
    put_hook(lab, node, "/run/containers/oci/hooks.d/oci-nvidia-hook.json", {"always": True}, program)
    unguarded(node, f"{RUNTIME}/crio.py", "hooks.disarm_leftovers()", "()")
    assert GLIBC in creation_error(lab, validator())

    assert configure(site, node)["disarmed_hooks"] == ["/run/containers/oci/hooks.d/oci-nvidia-hook.json"]
    assert "Tesla T4" in finish(lab, validator())


def test_such_a_toolkit_on_the_host_is_an_error_before_any_change(lab, site):
    sh(lab, "ocp-rhel7", f"touch {TOO_NEW}")
    configure(site, "ocp-rhel7", "absent")
    sh(lab, "ocp-rhel7", "rm /run/containers/oci/hooks.d/oci-nvidia-hook.json")
    result = configure(site, "ocp-rhel7")
    assert "needs glibc 2.27" in result["msg"]
    assert sh(lab, "ocp-rhel7", "find /etc/crio -name '*gpuready*'") == ""
    assert "needs glibc 2.27" in site.run("--limit=ocp-rhel7").expect(**{"ocp-rhel7": "blocked"}).output


def test_a_broken_hook_that_runs_for_every_container(lab, site, unguarded):
    guard = 'asks_for_a_gpu && toolkit_serves legacy "$nvidia_hook" "$nvidia_cli"'
    unguarded("ocp43", f"{RUNTIME}/launcher.py", guard, "true")
    sh(lab, "ocp43", f"touch {TOO_NEW}")
    assert GLIBC in creation_error(lab, start_pod(lab, "ocp43", BUSYBOX))

    sh(lab, "ocp43", f"rm {TOO_NEW}")
    assert configure(site, "ocp43")["changed"]
    sh(lab, "ocp43", f"touch {TOO_NEW}")
    assert "null" in run_pod(lab, "ocp43", ["ls", "/dev"])
    sh(lab, "ocp43", f"rm {TOO_NEW}")


def test_a_hook_in_a_folder_that_crio_does_not_read(lab, site, unguarded):
    guard = "self._place(self.folders) or self._writable(self.folders)"
    unguarded("ocp43", f"{RUNTIME}/crio_hooks.py", guard, "self._own")
    assert json.loads(sh(lab, "ocp43", "cat /etc/crio/gpuready-hooks.d/gpuready-nvidia.json"))
    assert "nvidia0" not in run_pod(lab, "ocp43", ["ls", "/dev"], gpus=1)

    assert "/etc/containers/oci/hooks.d/gpuready-nvidia.json" in configure(site, "ocp43")["files"]
    assert "Test PASSED" in run_pod(lab, "ocp43", gpus=1)


def test_uvm_nodes_that_come_after_the_relabelling(lab):
    def boot_with(script):
        lab.exec("ocp43", "tee", BOOT_SCRIPT, input=script)
        lab.reboot("ocp43")
        sh(lab, "ocp43", f"systemctl start {BOOT_UNIT}")

    script, guard = (ROOT / "roles/gpu_driver/files/gpuready-devices").read_text(), "nvidia-modprobe -u -c 0\n"
    assert script.count(guard) == 1
    boot_with(script.replace(guard, "") + guard)
    assert "CUDA_ERROR_NOT_INITIALIZED" in run_pod(lab, "ocp43", gpus=1)
    assert "Test PASSED" in finish(lab, start_pod(lab, "ocp43", SAMPLE, **MANAGEMENT))

    boot_with(script)
    assert "Test PASSED" in run_pod(lab, "ocp43", gpus=1)
