"""Nodes whose driver is a part of their OS's image."""

from dataclasses import replace

import pytest
from samples import K80, blocker, fcos, gpu, ids, observe, plan, step, with_driver

from ansible_collections.gpuready.k8s.plugins.module_utils import _paths
from ansible_collections.gpuready.k8s.plugins.module_utils._versions import OWN_DRIVER
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan.run import plan_node

SYSTEMS = {
    "coreos": {"id": "fedora", "version": "44", "variant": "coreos"},
    "fedora": {"id": "fedora", "version": "44", "variant": None},
    "centos": {"id": "centos", "version": "10", "variant": None},
    "rhel": {"id": "rhel", "version": "9.6", "variant": None},
}
each_system = pytest.mark.parametrize("system", SYSTEMS)


def booted(system, package=OWN_DRIVER):
    facts = with_driver(fcos(44, containerd="2.1.0"), "580.178.04", "open")
    facts["os"] = {**SYSTEMS[system], "immutable": True}
    facts["packages"][package] = facts["packages"].pop("akmod-nvidia")
    return facts


@each_system
def test_its_driver_stays_and_nothing_is_layered(system):
    node = plan(booted(system))
    assert (node.method, str(node.driver), node.reboots) == ("preinstalled", "580.178.04 open", False)
    assert "driver.layer" not in ids(node)


def test_someone_elses_bootc_image_gets_our_script_in_etc():
    written = {one["path"]: one for one in step(plan(booted("centos", "kmod-nvidia")), "boot.files").operation.files}
    assert not [path for path in written if path.startswith("/usr")]
    assert f"ExecStart=/bin/sh {_paths.IMAGE_BOOT_SCRIPT}\n" in written[_paths.BOOT_UNIT_FILE]["content"]
    assert _paths.IMAGE_BOOT_SCRIPT in written


@each_system
def test_an_image_for_another_gpu_is_named(system):
    facts = booted(system)
    facts["gpus"], facts["driver"]["loaded"] = [gpu(K80)], None
    assert "is for other GPUs: K80 (Kepler, 10de:102d) is served only up to branch 470" in blocker(plan(facts))


@each_system
@pytest.mark.parametrize("variables", [{"gpu_driver_branch": 595}, {"gpu_toolkit_version": "1.20.1"}])
def test_another_version_takes_another_image(system, variables):
    assert "Build a new image with image.yml" in blocker(plan(booted(system), **variables))


def test_bootc_does_not_reboot_in_vain_for_nouveau():
    facts = booted("fedora")
    facts["modules"], facts["driver"]["loaded"] = ["nouveau"], None
    assert "rd.driver.blacklist=nouveau" in blocker(plan(facts))


@each_system
def test_switches_need_an_image_with_fabric_manager(system):
    assert "Add NVSwitch to gpu_target_gpus" in blocker(plan({**booted(system), "nvswitches": 6}))


def test_bootc_needs_rpm_ostree():
    assert "rpm-ostree status" in blocker(plan({**booted("rhel"), "ostree": None}))


@pytest.mark.parametrize(
    ("variables", "path"),
    [({"gpu_cluster_mode": "operator"}, _paths.OPERATOR_CDI_HOOK), ({"gpu_mig_layout": "1g.10gb"}, _paths.MIG_SCRIPT)],
)
def test_nothing_is_planned_for_a_read_only_folder(variables, path):
    assert path in blocker(plan({**booted("centos"), "gpus": [gpu("20b2")]}, **variables))


@each_system
def test_an_uninstall_leaves_the_images_files(system):
    facts = booted(system)
    facts["files"] = {path: {"content": ""} for path in (_paths.IMAGE_BOOT_SCRIPT, _paths.BOOT_UNIT_FILE)}
    node = plan_node(replace(observe(facts), uninstalls=True))
    assert ids(node) == []
    assert "a part of its image" in node.notices[0]
