"""Nodes that release 0.1.0 has set up, in the hands of today's playbooks."""

import subprocess

import pytest
from playbook import ROOT, Site, boots, deploy, loaded_driver, pods_of, run_pod, state_of

RELEASE = "7fef048"
# On RHEL 7 that release needed the repository `optional` to be enabled.
LAB_NODES = ("fcos39", "centos7")
PROVED = dict.fromkeys(LAB_NODES, "proved")
_HAS_RELEASE = not subprocess.run(["git", "-C", ROOT, "cat-file", "-e", RELEASE], check=False).returncode
pytestmark = [
    pytest.mark.slow,
    pytest.mark.lab,
    pytest.mark.skipif(not _HAS_RELEASE, reason=f"this checkout's history lacks {RELEASE}"),
]


def test_they_are_taken_over_without_a_reboot_or_an_eviction_and_uninstalled_cleanly(lab, site, tmp_path):
    untouched, release = state_of(lab, *LAB_NODES), tmp_path / "release"
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, release], check=True)
    subprocess.run(["git", "-C", release, "checkout", "--quiet", RELEASE], check=True)
    Site(lab, tmp_path, playbook=release / "site.yml").run().expect(**PROVED)
    work = {node: deploy(lab, f"work-{node}", node) for node in LAB_NODES}
    before = [(boots(lab, node), loaded_driver(lab, node)) for node in LAB_NODES]

    assert site.run().expect(**PROVED).changed
    assert [(boots(lab, node), loaded_driver(lab, node)) for node in LAB_NODES] == before
    assert {node: pods_of(lab, f"work-{node}") for node in LAB_NODES} == work
    assert all("Test PASSED" in run_pod(lab, node, gpus=1) for node in LAB_NODES)
    assert site.run().expect(**PROVED).changed == 0

    lab.kubectl("delete", "deployments", "--all")
    site.uninstall(gpu_drain=True).expect(**dict.fromkeys(LAB_NODES, "uninstalled"))
    assert state_of(lab, *LAB_NODES) == untouched
