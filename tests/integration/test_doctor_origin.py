"""The nine failures behind the project, on nodes that somebody else has set up. The tests run in order."""

import pytest
from doctoring import await_text, diagnose, errors, pod_on
from integration.test_lab_nodes import PLUGIN, finish, start_pod
from integration.test_lab_openshift import HOOKS, boot_with_driver, put, put_hook
from playbook import BUSYBOX, SAMPLE, sh

from lab.distro.el7 import EPEL
from lab.distro.nvidia import CUDA
from lab.operator.helpers import NO_DATA, custom_driver
from lab.operator.images import CUSTOM_DRIVERS
from lab.operator.releases import MIDDLE, OLD

pytestmark = [pytest.mark.slow, pytest.mark.lab]
needs_operator = pytest.mark.skipif(bool(NO_DATA), reason=str(NO_DATA))
LAB_NODES = ("fcos39",)
MAKE_NODES = "nvidia-smi -L; nvidia-modprobe -u -c 0"


@needs_operator
def test_1_no_driver_image_for_fedora(lab, site):
    lab.operator.install(MIDDLE)
    await_text(lab, "-fedora39: not found", "events")
    finding = diagnose(lab, site, "fcos39", "driver-image-missing-for-os", "module")
    assert "nvcr.io/nvidia/driver:550.54.14-fedora39" in finding["evidence"]


@needs_operator
def test_4_an_ubuntu_toolkit_on_a_fedora_driver_root(lab, site):
    lab.operator.install(
        MIDDLE, {"driver": custom_driver(CUSTOM_DRIVERS[1]), "toolkit": {"version": "v1.10.0-ubuntu20.04"}}
    )
    lab.kubectl("delete", "pods", "--namespace=gpu-operator", "--selector=app=nvidia-driver-daemonset")
    await_text(lab, "ldcache error", "pods")
    finding = diagnose(lab, site, "fcos39", "ldconfig-path-wrong", "toolkit")
    assert "/run/nvidia/driver/sbin/ldconfig.real" in finding["evidence"]
    assert "toolkit.version" in finding["fix"]


@needs_operator
def test_a_node_that_the_operator_serves_is_healthy(lab, site):
    lab.operator.install(MIDDLE, {"driver": custom_driver(CUSTOM_DRIVERS[1]), "toolkit": {"version": "v1.14.6-ubi8"}})
    lab.operator.wait_ready()
    run = site.doctor().expect(fcos39="healthy")
    assert [each["id"] for each in run.nodes["fcos39"]["findings"]] == ["toolkit-below-security-floor"]


@needs_operator
def test_3_a_driver_container_without_device_nodes(lab, site):
    """The lab's registry, which has the driver's image, comes with the operator."""
    lab.up("fcos39")
    lab.operator.start_driver_unit("fcos39")
    sh(lab, "fcos39", "rm -f /dev/nvidia* /run/nvidia/driver/dev/nvidia*")
    assert "/run/nvidia/driver" in diagnose(lab, site, "fcos39", "device-nodes-missing", "devices")["fix"]


def test_2_a_kernel_without_headers(lab, site):
    """yum takes the newest kernel-devel, and reports success although DKMS has built nothing."""
    lab.up("rhel7")
    repositories = {"cuda": (CUDA, f"{CUDA}/D42D0685.pub"), "epel": (f"{EPEL}/7/x86_64", f"{EPEL}/RPM-GPG-KEY-EPEL-7")}
    for name, (url, key) in repositories.items():
        text = f"[{name}]\nname={name}\nbaseurl=https://{url}\ngpgkey=https://{key}\ngpgcheck=1\n"
        put(lab, "rhel7", f"/etc/yum.repos.d/{name}.repo", text)
    sh(lab, "rhel7", "yum -y --enablerepo=rhel-7-server-optional-rpms install nvidia-driver-latest-dkms")
    assert "3.10.0" in diagnose(lab, site, "rhel7", "kernel-headers-missing", "module")["fix"]


@needs_operator
def test_9_the_driver_toolkit_on_okd(lab, site):
    lab.up("okd35")
    values = {"nfd": {"enabled": False}, "driver": custom_driver(CUSTOM_DRIVERS[0])}
    lab.operator.install(OLD, values | {"operator": {"use_ocp_driver_toolkit": False}})
    lab.operator.install_nfd()
    await_text(lab, "executable file not found", "pods")
    assert "--set-string" in diagnose(lab, site, "okd35", "ocp-driver-toolkit-on-okd", "module")["fix"]


def test_7_a_hook_in_a_folder_that_crio_does_not_read(lab, site):
    lab.up("ocp43")
    boot_with_driver(lab, "ocp43")
    sh(lab, "ocp43", MAKE_NODES)
    put(lab, "ocp43", "/etc/nvidia-container-runtime/config.toml", '[nvidia-container-runtime]\nmode = "legacy"\n')
    put_hook(lab, "ocp43", "/run/containers/oci/hooks.d/nvidia.json", {"always": True})
    finding = diagnose(lab, site, "ocp43", "oci-hook-not-loaded", "runtime")
    assert "/run/containers/oci/hooks.d/nvidia.json" in finding["evidence"]


def test_8_uvm_nodes_that_came_after_the_relabelling(lab, site):
    sh(lab, "ocp43", f"mv /run/containers/oci/hooks.d/nvidia.json {HOOKS}; chcon -t container_file_t /dev/nvidia[0c]*")
    options = {"host_paths": dict.fromkeys(["/var/lib/kubelet/device-plugins"], "/var/lib/kubelet/device-plugins")}
    start_pod(lab, "ocp43", PLUGIN, securityContext={"privileged": True}, **options)
    with pod_on(lab, "ocp43", '"phase": "Failed"'):
        evidence = diagnose(lab, site, "ocp43", "selinux-device-denied", "devices")["evidence"]
        assert "/dev/nvidia-uvm-tools has" in evidence
        assert "CUDA_ERROR_NOT_INITIALIZED" in evidence

        sh(lab, "ocp43", "chcon -t container_file_t /dev/nvidia*")
        assert "Test PASSED" in finish(
            lab, start_pod(lab, "ocp43", SAMPLE, resources={"limits": {"nvidia.com/gpu": 1}})
        )
        assert errors(site.doctor().expect(ocp43="healthy")) == []


def test_6_a_hook_that_stops_every_pod(lab, site):
    sh(lab, "ocp43", "touch /etc/lab/toolkit-needs-glibc")
    with pod_on(lab, "ocp43", "GLIBC_2.27", ["true"], gpus=0, image=BUSYBOX):
        diagnose(lab, site, "ocp43", "toolkit-glibc-too-new", "toolkit")


@needs_operator
def test_5_the_operators_toolkit_on_rhel7(lab, site):
    lab.up("ocp-rhel7")
    boot_with_driver(lab, "ocp-rhel7")
    sh(lab, "ocp-rhel7", f"{MAKE_NODES}; chcon -t container_file_t /dev/nvidia*; rm /usr/bin/nvidia-c[otd]*")
    values = {"nfd": {"enabled": False}, "driver": {"enabled": False}, "toolkit": {"version": "v1.10.0-ubi8"}}
    lab.operator.install(OLD, values)
    lab.operator.install_nfd()
    await_text(lab, "GLIBC_2.27", "pods")
    assert "toolkit.version" in diagnose(lab, site, "ocp-rhel7", "toolkit-glibc-too-new", "toolkit")["fix"]
