"""What happens to prepared nodes between runs: other tools, and updates of the OS."""

import json

import pytest
from playbook import boots, deployments, loaded_driver, sh

from lab.distro import PLATFORMS
from lab.distro.el7 import NEWER_KERNEL
from lab.distro.platforms import EL7_KERNEL
from lab.distro.standins.sysroot import STATE

pytestmark = [pytest.mark.slow, pytest.mark.lab]
LAB_NODES = ("fcos44", "rhel7")
PROVED = dict.fromkeys(LAB_NODES, "proved")
UPDATE = {"gpu_update_os": True, "gpu_drain": True}
CONFIG = "/etc/containerd/config.toml"


def kernels(lab):
    return [sh(lab, node, "uname -r") for node in LAB_NODES]


def test_a_rewritten_runtime_config_is_all_that_is_repaired(lab, site):
    theirs = sh(lab, "rhel7", f"cat {CONFIG}") + "\n# managed by another tool\n"
    # Here and in each update below, akmods needs more open files than rpm-ostreed has by default.
    sh(lab, "fcos44", "echo 128 >/etc/lab/threads")
    site.run().expect(**PROVED)
    lab.exec("rhel7", "tee", CONFIG, input=theirs)
    sh(lab, "rhel7", "systemctl restart containerd")
    run = site.run().expect(**PROVED)
    assert [name for name in run.steps("rhel7") if name.startswith(("driver", "toolkit", "runtime", "boot"))] == [
        "runtime.config"
    ]
    assert (run.steps("fcos44"), boots(lab, "rhel7")) == ([], 2)
    assert "# managed by another tool" in sh(lab, "rhel7", f"cat {CONFIG}")


def test_no_automatic_update_brings_a_kernel_without_the_module(lab, site):
    sh(lab, "fcos44", "touch /etc/lab/build-fails-silently")
    refusal = sh(lab, "fcos44", "! rpm-ostree deploy --bypass-driver $(cat /etc/lab/os-update) 2>&1 >/dev/null")
    sh(lab, "fcos44", "rm /etc/lab/build-fails-silently")
    assert "Running %posttrans for gpuready-kernel-check" in refusal
    lab.exec("fcos44", "systemd-cat", "--identifier=zincati", input=f"[ERROR] failed to stage deployment: {refusal}\n")

    assert f"{EL7_KERNEL} stays the default" in sh(lab, "rhel7", "yum -y update kernel 2>&1")
    lab.reboot("rhel7")
    assert kernels(lab)[1] == EL7_KERNEL
    run = site.run().expect(**PROVED)
    assert "Zincati cannot update it: error: Running %posttrans" in run.nodes["fcos44"]["notices"][0]
    assert f"Kernel {NEWER_KERNEL} has no NVIDIA module, and is held back" in run.nodes["rhel7"]["notices"][0]


@pytest.fixture(scope="module")
def on_the_ostree_remote(lab):
    """Like a node that has jumped the barrier at which Zincati would have moved it to the image."""
    node = "fcos44"
    state = json.loads(sh(lab, node, f"cat /{STATE}"))
    state["commits"][PLATFORMS[node].image.checksum]["digest"] = None
    lab.exec(node, "tee", f"/{STATE}", input=json.dumps(state))
    assert deployments(lab, node)[0]["origin"] == "fedora:fedora/x86_64/coreos/stable"


def test_an_os_update_whose_module_does_not_load_is_rolled_back(lab, site, on_the_ostree_remote):
    before = kernels(lab)
    for node in LAB_NODES:
        sh(lab, node, f"echo {loaded_driver(lab, node)} >/etc/lab/bad-driver")
    run = site.run(**UPDATE, gpu_max_unavailable=2).expect(fcos44="failed", rhel7="failed")
    assert [run.nodes[node]["rollback"]["result"] for node in LAB_NODES] == ["proved"] * 2, run
    assert (kernels(lab), sh(lab, "rhel7", "grubby --default-kernel")) == (before, f"/boot/vmlinuz-{EL7_KERNEL}")
    for node in LAB_NODES:
        sh(lab, node, "rm /etc/lab/bad-driver")
    sh(lab, "rhel7", f"dkms remove nvidia/{loaded_driver(lab, 'rhel7')} -k {NEWER_KERNEL}")


def test_one_variable_updates_the_os_and_the_module(lab, site, on_the_ostree_remote):
    site.run(**UPDATE, gpu_max_unavailable=2).expect(**PROVED)
    assert kernels(lab) == [PLATFORMS["fcos44"].update.kernel, NEWER_KERNEL]
    assert deployments(lab, "fcos44")[0]["container-image-reference"].startswith("ostree-image-signed:")
    before = [boots(lab, node) for node in LAB_NODES], deployments(lab, "fcos44")
    site.run(**UPDATE).expect(**PROVED)
    assert ([boots(lab, node) for node in LAB_NODES], deployments(lab, "fcos44")) == before
    assert sh(lab, "fcos44", "systemctl is-active zincati") == "active"


def test_the_toolkit_goes_up_and_down_without_a_reboot(lab, site):
    before = boots(lab, "rhel7")
    site.run("--limit=rhel7", gpu_toolkit_version="1.20.1").expect(rhel7="proved")
    site.run("--limit=rhel7", gpu_toolkit_version="1.20.0").expect(rhel7="proved")
    assert (sh(lab, "rhel7", "rpm -q libnvidia-container1"), boots(lab, "rhel7")) == (
        "libnvidia-container1-1.20.0-1.x86_64",
        before,
    )
