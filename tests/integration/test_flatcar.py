"""Flatcar, with the real systemd-sysext: a node that still compiles, an upgrade, its rollback and the uninstall."""

import pytest
from playbook import Site, boots, deploy, loaded_driver, run_pod, sh, state_of

from lab.distro.flatcar import DRIVERS, VERSION

pytestmark = [pytest.mark.slow, pytest.mark.lab]
LAB_NODES = ("flatcar",)
NODE, LIST = "flatcar", "/etc/flatcar/enabled-sysext.conf"
_, OLD, NEW = DRIVERS
CONFIG = "tr '\\0' ' ' </proc/$(systemctl show --property=MainPID --value containerd)/cmdline"


@pytest.fixture(scope="module")
def site(lab, tmp_path_factory):
    return Site(lab, tmp_path_factory.mktemp("controller"))


@pytest.fixture(scope="module")
def original(lab):
    sh(lab, NODE, f"printf '# Ours.\\n-podman' >{LIST}")
    return state_of(lab, NODE)


def own_driver(lab):
    return sh(lab, NODE, "cat /sys/module/nvidia/version")


def extensions(lab):
    return sh(lab, NODE, "ls /etc/extensions /etc/flatcar/sysext | grep -v : ; ls /var/lib/gpuready/toolkits").split()


def test_an_update_that_waits_blocks_it(lab, site, original):
    sh(lab, NODE, "touch /run/reboot-required")
    run = site.run()
    sh(lab, NODE, "rm /run/reboot-required")
    assert "An update of Flatcar waits for a reboot" in run.expect(flatcar="blocked").output


def test_a_payload_that_is_not_signed_changes_nothing(lab, site, original):
    sh(lab, NODE, "mount --bind /etc/hostname /usr/share/update_engine/update-payload-key.pub.pem")
    run = site.run()
    sh(lab, NODE, "umount /usr/share/update_engine/update-payload-key.pub.pem")
    assert "is not signed with Flatcar's key" in run.expect(flatcar="failed").output
    assert not [line for line in state_of(lab, NODE) ^ original if "/etc/" in line]


def test_a_first_driver_that_does_not_load_gives_flatcar_its_own_back(lab, site, original):
    sh(lab, NODE, f"echo {NEW} >/etc/lab/refused-driver")
    run = site.run()
    sh(lab, NODE, "rm /etc/lab/refused-driver")
    assert run.expect(flatcar="failed").nodes[NODE]["rollback"]["result"] == "ordinary-pods"
    assert (own_driver(lab), boots(lab, NODE)) == (DRIVERS[0], 1)
    assert "/usr/share/containerd/config.toml" in sh(lab, NODE, CONFIG)
    assert not [line for line in state_of(lab, NODE) ^ original if "/etc/" in line and "kubernetes" not in line]


def test_a_node_that_is_still_compiling_needs_no_reboot(lab, site):
    anew = "rmmod nvidia_uvm nvidia_modeset nvidia; mv /opt/nvidia /opt/built; echo 600 >/etc/lab/own-build-seconds"
    sh(lab, NODE, f"{anew}; systemctl restart --no-block nvidia")
    run = site.run(gpu_driver_branch=550, gpu_toolkit_version="1.19.1")
    sh(lab, NODE, "rm /etc/lab/own-build-seconds; mv /opt/built /opt/nvidia")
    run.expect(flatcar="proved")
    assert (loaded_driver(lab, NODE), boots(lab, NODE)) == (OLD, 1)
    assert not sh(lab, NODE, "pgrep -f 'setup-nvidi[a]'", check=False)
    assert sh(lab, NODE, f"cat {LIST}") == "# Ours.\n-podman\nnvidia-drivers-550 # Added by gpuready.k8s."
    assert "Test PASSED" in run_pod(lab, NODE, gpus=1)


def test_the_doctor_finds_nothing(site):
    assert site.doctor().expect(flatcar="healthy").nodes[NODE]["findings"] == []


def test_a_branch_that_does_not_load_is_rolled_back(lab, site):
    before = extensions(lab)
    sh(lab, NODE, f"echo {NEW} >/etc/lab/refused-driver")
    run = site.run(gpu_driver_branch=570, gpu_toolkit_version="1.20.0", gpu_drain=True)
    sh(lab, NODE, "rm /etc/lab/refused-driver")
    assert run.expect(flatcar="failed").nodes[NODE]["rollback"]["result"] == "proved"
    assert (loaded_driver(lab, NODE), extensions(lab)) == (OLD, before)
    assert "1.19.1" in sh(lab, NODE, "nvidia-ctk --version")


def test_an_upgrade_leaves_only_the_new_extensions(lab, site):
    site.run(gpu_driver_branch=570, gpu_drain=True).expect(flatcar="proved")
    name = "flatcar-nvidia-drivers-570-open"
    assert loaded_driver(lab, NODE) == NEW
    assert extensions(lab) == [f"{name}.raw", "gpuready-toolkit", f"{name}-{VERSION}.raw", "1.19.1"]


def test_another_toolkit_leaves_other_pods_running(lab, site):
    (pod,), before = deploy(lab, "web", NODE), boots(lab, NODE)
    run = site.run(gpu_toolkit_version="1.20.0", gpu_drain=True).expect(flatcar="proved")
    assert (run.nodes[NODE]["installed"]["toolkit"], boots(lab, NODE)) == ("1.20.0", before)
    assert lab.kubectl("exec", pod, "--", "echo", "here").strip() == "here"
    assert lab.kubectl("get", pod, "--output=jsonpath={..restartCount}") == "0"


def test_the_uninstall_leaves_it_as_it_was(lab, site, original):
    before = boots(lab, NODE)
    site.uninstall(gpu_drain=True).expect(flatcar="uninstalled")
    assert state_of(lab, NODE) ^ original == set()
    assert "/usr/share/containerd/config.toml" in sh(lab, NODE, CONFIG)
    assert (own_driver(lab), boots(lab, NODE)) == (DRIVERS[0], before)
    lab.reboot(NODE)
    assert "ok" in run_pod(lab, NODE, ["echo", "ok"])
