"""A message advises gpu_update_os only where a run would accept it."""

import pytest
from samples import blocker, el7, fcos, headers, plan, plan_packages, with_driver, world

from ansible_collections.gpuready.k8s.plugins.plugin_utils._platforms.registry import life_cycle_of

NEWER = "3.10.0-1160.119.1.el7.x86_64"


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
    for notices in (plan_packages(facts).notices, life_cycle_of(facts).held_updates(facts)):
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


@pytest.mark.parametrize("is_ours", [True, False])
def test_the_status_of_an_el7_driver_that_another_tool_installed(is_ours):
    facts = with_driver(el7())
    facts["mutable"]["kernels"] = {NEWER: False}
    if not is_ours:
        del facts["packages"]["kmod-nvidia-latest-dkms"]
    assert (not plan(facts, gpu_update_os=True).blockers) == is_ours
    assert ("gpu_update_os" in life_cycle_of(facts).held_updates(facts)[0]) == is_ours
