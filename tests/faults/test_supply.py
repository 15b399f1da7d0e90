"""Packages that do not arrive whole, or do not work."""

import pytest
from playbook import fingerprint, is_cordoned, loaded_driver, sh

pytestmark = pytest.mark.lab
LAB_NODES = ("fcos39-akmods", "rhel7")
CACHES = {"fcos39-akmods": "/var/cache/rpm-ostree", "rhel7": "/var/cache/yum"}


def forget_downloads(lab, node):
    sh(lab, node, f"rm -rf {CACHES[node]}/* /ostree/repo/pkgcache/*nvidia*")


@pytest.mark.parametrize("node", LAB_NODES)
def test_a_repository_that_is_down_and_damaged_downloads(lab, scenario, node):
    variables = scenario.other_driver(node)
    before = fingerprint(lab, node)
    with lab.faults.downloads("repomd.xml", "down"):
        assert "503" in scenario.fails_before_the_drain(node, "blocked", **variables)
    assert fingerprint(lab, node) == before
    for kind in ("down", "truncated", "corrupt"):
        forget_downloads(lab, node)
        with lab.faults.downloads(f"-{variables['gpu_driver_version']}-", kind):
            assert "ownloading packages" in scenario.fails_before_the_drain(node, **variables)
        scenario.check_ordinary_pods()
    scenario.recover(node, **variables)


@pytest.mark.parametrize("node", LAB_NODES)
def test_a_wrong_signing_key_and_a_full_disk(lab, scenario, node):
    variables = scenario.other_driver(node)
    assert "has the fingerprint" in scenario.fails_before_the_drain(
        node, "blocked", **variables, gpu_key_fingerprints={}
    )
    forget_downloads(lab, node)
    sh(lab, node, f"mount -t tmpfs -o size=4k full {CACHES[node]}")
    scenario.fails_before_the_drain(node, **variables)
    sh(lab, node, f"umount {CACHES[node]}")
    scenario.recover(node, **variables)


@pytest.mark.parametrize("node", LAB_NODES)
def test_a_module_that_does_not_build(scenario, node):
    variables = scenario.other_driver(node)
    with scenario.switched(node, "build-fails"):
        assert "too few arguments" in scenario.fails_before_the_drain(node, **variables)
    scenario.recover(node, **variables)


@pytest.mark.parametrize("node", LAB_NODES)
def test_a_module_that_does_not_load(lab, scenario, node):
    variables, before = scenario.other_driver(node), loaded_driver(lab, node)
    with scenario.switched(node, "bad-driver", variables["gpu_driver_version"]):
        assert scenario.fail(node, **variables)["rollback"]["result"] == "proved"
    assert (loaded_driver(lab, node), is_cordoned(lab, node)) == (before, False)
    scenario.recover(node, **variables)


def test_el7_does_not_build_again_while_it_is_drained(scenario):
    variables = scenario.other_driver("rhel7")
    scenario.fail("rhel7", "staged", **variables, gpu_reboot="never")
    with scenario.switched("rhel7", "build-fails"):
        scenario.recover("rhel7", **variables)
