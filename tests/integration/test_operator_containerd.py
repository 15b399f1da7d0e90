"""The operator on Fedora CoreOS 39 with containerd: as its users have it, adopted, and in turn with our own plugin."""

import threading
from contextlib import contextmanager

import pytest
from playbook import fingerprint, offered, programs_on, run_pod, sh, without_guard

from ansible_collections.gpuready.k8s.plugins.plugin_utils._data.pins import TOOLKIT_CVES
from lab.operator.helpers import DRIVER_UNIT, NO_DATA, NO_SAMPLE
from lab.operator.releases import NEW

pytestmark = [pytest.mark.slow, pytest.mark.lab, pytest.mark.skipif(bool(NO_DATA), reason=str(NO_DATA))]
LAB_NODES = ("fcos39",)
OPERATOR = {"gpu_cluster_mode": "operator", "gpu_operator_timeout": 150}
PLUGIN = "nvidia-device-plugin"


@contextmanager
def never_two_plugins(lab):
    counts, ended = set(), threading.Event()

    def watch():
        while not ended.wait(0.5):
            counts.add(programs_on(lab, "fcos39").count(PLUGIN))

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
    assert max(counts) == 1


def test_no_driver_image_exists_for_fedora(lab, site, tmp_path):
    variables = {"gpu_cluster_mode": "operator", "gpu_operator_version": "23.9.2", "gpu_operator_timeout": 40}
    variables |= {"gpu_operator_manages": "driver-and-toolkit", "gpu_accept_cves": list(TOOLKIT_CVES)}
    image = "nvcr.io/nvidia/driver:550.54.14-fedora39"
    assert f"would pull {image} for fcos39" in site.run(**variables).expect(fcos39="blocked").output
    assert not lab.operator.policy()

    path, guard = "plugins/plugin_utils/_operator/images.py", "platforms.is_ours(host.facts) and"
    run = without_guard(lab, tmp_path, path, guard, "False and").run(**variables).expect(fcos39="failed")
    cause = run.nodes["fcos39"]["failure"]["cause"]
    assert "The validator's stage driver-validation is not done" in cause
    assert "Its log:" in cause
    assert image in cause
    assert "waiting for the operator to make worker-11 ready" in run.output


def test_a_driver_unit_and_the_operators_toolkit_stay_without_consent(lab, site):
    lab.up("fcos39")
    lab.operator.start_driver_unit("fcos39")
    lab.operator.install(NEW, {"driver": {"enabled": False}, "cdi": {"enabled": False}, **NO_SAMPLE})
    lab.operator.wait_ready()
    site.doctor().expect(fcos39="healthy")
    before = fingerprint(lab, "fcos39"), lab.operator.policy()["spec"]
    for variables in ({}, OPERATOR):
        assert "gpu_takeover: true" in site.run(**variables).expect(fcos39="blocked").output
    assert (fingerprint(lab, "fcos39"), lab.operator.policy()["spec"]) == before


def test_that_operator_is_adopted_and_both_are_taken_over(lab, site):
    run = site.run(**OPERATOR, gpu_takeover=True, gpu_drain=True, gpu_drain_force=True).expect(fcos39="proved")
    assert run.report["operator"] == {"source": "adopt", "namespace": "gpu-operator", "version": "26.7.0"}
    assert sh(lab, "fcos39", f"systemctl is-active {DRIVER_UNIT}", check=False) == "inactive"
    assert "/usr/local/nvidia" not in sh(lab, "fcos39", "containerd config dump")
    assert "nvidia-container-toolkit-ctr" not in programs_on(lab, "fcos39")
    assert site.run(**OPERATOR).expect(fcos39="proved").changed == 0


def test_our_own_plugin_takes_the_operators_place(lab, site):
    with never_two_plugins(lab):
        site.run().expect(fcos39="proved")
    assert not lab.operator.pods("nvidia-")
    assert site.run().expect(fcos39="proved").changed == 0


def test_and_gives_it_back_with_time_slices(lab, site):
    with never_two_plugins(lab):
        site.run(**OPERATOR, gpu_time_slices=3).expect(fcos39="proved")
    assert lab.operator.pods(PLUGIN)
    assert offered(lab, "fcos39") == {"nvidia.com/gpu": 3}
    assert "Test PASSED" in run_pod(lab, "fcos39", gpus=1)
    assert site.run(**OPERATOR, gpu_time_slices=3).expect(fcos39="proved").changed == 0
