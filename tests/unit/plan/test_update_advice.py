"""A message advises gpu_update_os only where a run would accept it."""

import pytest
from samples import blocker, el7, fcos, headers, observe, plan, plan_packages, with_driver, world

from ansible_collections.gpuready.k8s.plugins.plugin_utils._status.assess import assess
from ansible_collections.gpuready.k8s.plugins.plugin_utils._status.cluster import Cluster

NEWER = "3.10.0-1160.119.1.el7.x86_64"
BUNDLE = {"gpu_bundle": "/bundle"}


def held_updates(facts, **variables):
    return assess(observe(facts, **variables), Cluster())["held_updates"]


@pytest.mark.parametrize(
    ("origin", "follows_a_stream"),
    [
        ("fedora:fedora/x86_64/coreos/stable", True),
        (f"ostree-unverified-registry:quay.io/okd/scos-content@sha256:{'0' * 64}", False),
        ("0" * 64, False),
    ],
)
def test_a_layer_that_holds_updates_back(origin, follows_a_stream):
    facts = with_driver(fcos(), "560.35.03")
    facts["ostree"]["booted"].update(origin=origin, packages=["akmod-nvidia-560.35.03"])
    facts["ostree"]["failed_update"] = "error: Could not depsolve transaction"
    assert (not plan_packages(facts, gpu_update_os=True).blockers) == follows_a_stream
    way = "gpu_update_os: true" if follows_a_stream else "gpu_host_layer: absent"
    for notices in (plan_packages(facts).notices, held_updates(facts)):
        for words in ("holds back OS updates", "Zincati cannot update it"):
            assert [way in notice for notice in notices if words in notice] == [True]
    assert not plan(facts, gpu_host_layer="absent").blockers


@pytest.mark.parametrize("method", ["packages", "prebuilt"])
def test_an_el7_kernel_that_would_lack_the_driver(method):
    facts, is_served = el7(), method == "packages"
    facts["mutable"]["kernels"] = {NEWER: False}
    published = {"own": [*world(facts)["own"], *headers(NEWER, ("kernel", "kernel-devel"))]}
    assert (not plan(facts, published, gpu_driver_method=method, gpu_update_os=True).blockers) == is_served
    (notice,) = (one for one in plan(facts, published, gpu_driver_method=method).notices if NEWER in one)
    assert ("gpu_update_os" in notice) == is_served
    facts["mutable"]["default_kernel"] = NEWER
    assert ("gpu_update_os" in blocker(plan(facts, published, gpu_driver_method=method))) == is_served


def test_it_is_not_advised_where_it_is_set_and_finds_no_kernel():
    facts = el7()
    facts["mutable"]["kernels"] = {NEWER: False}
    (notice,) = (one for one in plan(facts, gpu_update_os=True).notices if NEWER in one)
    facts["mutable"]["default_kernel"] = NEWER
    assert "gpu_update_os" not in notice + blocker(plan(facts, gpu_update_os=True))


def test_a_blocked_node_is_not_sent_to_a_kernel_for_which_no_run_would_build():
    facts = with_driver(el7())
    facts["mutable"]["kernels"] = {NEWER: False}
    assert plan(facts, gpu_mig_layout="1g.10gb").blockers
    assert held_updates(facts, gpu_mig_layout="1g.10gb")[0].endswith("Do not boot it while site.yml is blocked.")


def foreign(facts):
    del facts["packages"]["kmod-nvidia-latest-dkms"]
    return facts


@pytest.mark.parametrize(
    ("facts", "variables", "way"),
    [
        (el7(), {}, "gpu_update_os"),
        (with_driver(el7()), {}, "gpu_update_os"),
        (with_driver(el7()), BUNDLE, "boot that kernel"),
        (with_driver(el7()), {"gpu_driver_method": "preinstalled"}, "the tool that installed the driver"),
        (foreign(with_driver(el7())), {}, "the tool that installed the driver"),
    ],
    ids=["fresh", "ours", "bundle", "told-to-keep", "foreign"],
)
def test_site_and_status_give_the_same_way_to_a_newer_el7_kernel(facts, variables, way):
    facts["mutable"]["kernels"] = {NEWER: False}
    assert (not plan(facts, gpu_update_os=True, **variables).blockers) == (way == "gpu_update_os")
    (notice,) = (one for one in plan(facts, **variables).notices if NEWER in one)
    assert way in notice and notice in held_updates(facts, **variables)


@pytest.mark.parametrize(
    ("facts", "variables"),
    [
        (with_driver(fcos(), "560.35.03"), BUNDLE),
        (with_driver(fcos(), "560.35.03"), {"gpu_driver_method": "preinstalled"}),
        (fcos(), {"gpu_driver_image": "registry.example/driver:560.35.03-fedora39"}),
    ],
    ids=["bundle", "preinstalled", "container"],
)
def test_a_failed_update_that_a_run_would_refuse_to_repeat(facts, variables):
    facts["ostree"]["failed_update"] = "error: Could not depsolve transaction"
    assert "gpu_update_os" in blocker(plan(facts, gpu_update_os=True, **variables))
    for notices in (plan(facts, **variables).notices, held_updates(facts, **variables)):
        assert "Zincati cannot update it: error: Could not depsolve transaction" in notices
        assert "gpu_update_os" not in " ".join(notices)
