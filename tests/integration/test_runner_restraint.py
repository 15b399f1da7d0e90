"""What the in-cluster runner leaves alone."""

import pytest
from in_cluster import add, deploy, mark, take_away, visit
from lab_fixtures import needs_disposable_machine
from playbook import boots, is_cordoned, sh

from lab.magnum import runner_image
from lab.nodes import NODES

pytestmark = [pytest.mark.lab, pytest.mark.slow, needs_disposable_machine]
LAB_NODES = ["cpu", "rhel7", "centos7"]


def test_a_failed_node_waits_for_another_configuration_which_upgrades_nothing(lab, tmp_path):
    take_away(lab, "centos7")
    runner_image.load(lab, "cpu")
    # Only that node has the image.
    lab.kubectl("label", "node", NODES["cpu"].hostname, "gpuready.k8s/has-gpu=false")
    deploy(lab, tmp_path, gpu_runner_schedule="@yearly")
    log = visit(lab, "first")
    assert mark(lab, "rhel7")["result"] == "proved", log

    sh(lab, "centos7", "touch /etc/lab/build-fails")
    add(lab, "centos7")
    log, failure = visit(lab, "failing"), mark(lab, "centos7")
    assert failure["result"] == "failed" and "DKMS did not build" in failure["reason"], log
    assert not is_cordoned(lab, "centos7")
    sh(lab, "centos7", "rm /etc/lab/build-fails")
    assert (visit(lab, "idle"), mark(lab, "centos7")) == ("There is no new GPU node.\n", failure)

    plugin = ("get", "daemonsets", "--namespace=gpuready", "--output=jsonpath={..image}")
    before = lab.kubectl(*plugin), boots(lab, "rhel7"), mark(lab, "rhel7")
    deploy(lab, tmp_path, gpu_runner_schedule="@yearly", gpu_device_plugin_version="0.21.0")
    log = visit(lab, "changed")
    assert mark(lab, "centos7")["result"] == "proved", log
    assert (lab.kubectl(*plugin), boots(lab, "rhel7"), mark(lab, "rhel7")) == before
