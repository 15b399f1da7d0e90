"""Nodes whose driver is a part of their OS's image."""

import pytest
from samples import K80, blocker, fcos, gpu, ids, plan, step, with_driver

from ansible_collections.gpuready.k8s.plugins.module_utils import _paths
from ansible_collections.gpuready.k8s.plugins.module_utils._versions import OWN_DRIVER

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
