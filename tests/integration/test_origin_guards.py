"""Three of the failures behind the project. Each appears when its guard is taken out, and not with the guard."""

import pytest
import tomllib
from integration.test_lab_nodes import finish, start_pod
from playbook import SAMPLE, run_pod, sh, without_guard

pytestmark = [pytest.mark.slow, pytest.mark.lab]
AKMODS = "fcos39-akmods"
LAB_NODES = (AKMODS,)


def test_headers_that_have_left_the_repositories(lab, site, tmp_path):
    path, guard = (
        "plugins/plugin_utils/_platforms/ostree/headers.py",
        "next(found, None) or _from_koji(host, distribution, kernel)",
    )
    run = without_guard(lab, tmp_path, path, guard, 'Headers(["kernel-devel"])').run().expect(**{AKMODS: "failed"})
    assert run.nodes[AKMODS]["failure"]["step"] == "driver.layer"
    assert "kernel-devel" in run.nodes[AKMODS]["failure"]["cause"]

    site.run().expect(**{AKMODS: "proved"})
    assert sh(lab, AKMODS, "rpm -q kernel-devel") == "kernel-devel-6.5.11-300.fc39.x86_64"


def test_device_nodes_that_nothing_creates(lab, site, tmp_path):
    path, guard = "roles/gpu_driver/files/gpuready-devices", "nvidia-modprobe -u -c 0\n"
    sh(lab, AKMODS, "rm /dev/nvidia-uvm*")
    run = without_guard(lab, tmp_path, path, guard, "").run(gpu_rollback=False).expect(**{AKMODS: "failed"})
    assert "/dev/nvidia-uvm, /dev/nvidia-uvm-tools did not appear" in run.output
    # The failed node's plugin is off, so the pod takes the GPU by privilege.
    assert "unknown error" in finish(lab, start_pod(lab, AKMODS, SAMPLE, securityContext={"privileged": True}))

    site.run().expect(**{AKMODS: "proved"})
    lab.reboot(AKMODS)
    assert "Test PASSED" in run_pod(lab, AKMODS, gpus=1)
    labels = sh(lab, AKMODS, "cat /run/lab/selinux-labels")
    assert "/dev/nvidia-uvm-tools container_file_t" in labels


def test_an_ldconfig_path_from_ubuntu(lab, site, tmp_path):
    """The path itself is checked: the toolkit's current modes forgive it, and only its legacy hook still fails."""
    path, guard = "plugins/plugin_utils/_runtime/toolkit.py", '("nvidia-container-cli", "ldconfig"): "@" + ldconfig,'
    config = "/etc/nvidia-container-runtime/config.toml"

    def ldconfig_exists():
        setting = tomllib.loads(sh(lab, AKMODS, f"cat {config}"))["nvidia-container-cli"]["ldconfig"]
        return lab.exec(AKMODS, "test", "-x", setting.removeprefix("@"), check=False).returncode == 0

    sh(lab, AKMODS, f"sed -i 's|@/sbin/ldconfig|&.real|' {config}")
    without_guard(lab, tmp_path, path, guard, "").run().expect(**{AKMODS: "proved"})
    assert not ldconfig_exists()

    site.run().expect(**{AKMODS: "proved"})
    assert ldconfig_exists()
