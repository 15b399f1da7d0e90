"""The main job on the newest ansible-core, installed from a git URL; then what happens when parts break."""

import pytest
from playbook import Site, boots, committed_copy, run_pod, sh

pytestmark = [pytest.mark.slow, pytest.mark.lab]
LAB_NODES = ("fcos44", "centos7")
TOOLKIT_CONFIG = "/etc/nvidia-container-runtime/config.toml"
LIST_DEVICES = ["ls", "/dev"]


@pytest.fixture(scope="module")
def site(lab, tmp_path_factory):
    repository = committed_copy(tmp_path_factory.mktemp("repository"))
    site = Site(lab, tmp_path_factory.mktemp("user"), playbook="gpuready.k8s.site")
    site.galaxy("install", f"git+file://{repository}")
    return site


def test_it_does_the_same_job_and_reboots_only_where_it_must(lab, site):
    run = site.run().expect(fcos44="proved", centos7="proved")
    assert run.nodes["fcos44"]["driver"] == {"branch": "580", "version": "580.173.02", "flavor": "proprietary"}
    assert run.nodes["fcos44"]["notices"] == []
    assert (boots(lab, "fcos44"), boots(lab, "centos7")) == (2, 1)
    assert "Test PASSED" in run_pod(lab, "fcos44", gpus=2)
    assert site.run().expect(fcos44="proved", centos7="proved").changed == 0


def test_a_lost_toolkit_config_hands_out_no_gpu_and_is_restored(lab, site):
    sh(lab, "centos7", f"rm {TOOLKIT_CONFIG}")
    devices = run_pod(lab, "centos7", LIST_DEVICES)
    assert "null" in devices
    assert "nvidia" not in devices
    assert "toolkit.config" in site.run("--limit=centos7").expect(centos7="proved").steps("centos7")


def test_ordinary_pods_start_without_the_toolkit(lab):
    sh(lab, "centos7", "mv /usr/bin/nvidia-container-runtime /root")
    assert "null" in run_pod(lab, "centos7", LIST_DEVICES)
    sh(lab, "centos7", "mv /root/nvidia-container-runtime /usr/bin")


@pytest.mark.parametrize("fault", ["exit 1", "exec sleep 999"], ids=["fails", "hangs"])
def test_kubelet_starts_when_the_boot_unit_does_not(lab, fault):
    sh(lab, "fcos44", f"printf '#!/bin/sh\\n{fault}\\n' >/usr/local/sbin/gpuready-devices")
    # The unit's own deadline, scaled down. One without a deadline would hang here too.
    sh(
        lab,
        "fcos44",
        "sed -i 's/^TimeoutStartSec=[1-9].*/TimeoutStartSec=3/' /etc/systemd/system/gpuready-devices.service",
    )
    lab.reboot("fcos44")
    assert sh(lab, "fcos44", "systemctl is-active gpuready-devices", check=False) == "failed"
    assert "null" in run_pod(lab, "fcos44", LIST_DEVICES)


def test_the_next_run_repairs_the_boot_unit_without_a_reboot(lab, site):
    before = boots(lab, "fcos44")
    site.run().expect(fcos44="proved", centos7="proved")
    assert boots(lab, "fcos44") == before


def test_an_image_that_cannot_be_pulled_is_no_verdict(site):
    run = site.run(
        "--limit=fcos44", gpu_prove_again=True, gpu_proof_image="127.0.0.1:1/nowhere:1", gpu_proof_timeout=10
    )
    assert "cannot pull 127.0.0.1:1/nowhere:1" in run.expect(fcos44="inconclusive").output
