"""The runner and the pod connection on CRI-O and Kubernetes 1.23, under security context constraints."""

import pytest
from in_cluster import OWN, deploy, mark, visit
from lab_fixtures import needs_disposable_machine
from playbook import offered

from lab.magnum import runner_image
from lab.nodes import NODES

pytestmark = [pytest.mark.lab, pytest.mark.slow, needs_disposable_machine]
LAB_NODES = ["okd35", "cpu"]


def test_its_rights_are_enough_on_okd(lab, tmp_path):
    runner_image.load(lab, "cpu")
    # Only that node has the image.
    lab.kubectl("label", "node", NODES["cpu"].hostname, "gpuready.k8s/has-gpu=false")
    deploy(lab, tmp_path, gpu_runner_schedule="@yearly")
    log = visit(lab, "first")
    assert mark(lab, "okd35")["result"] == "proved", log
    assert offered(lab, "okd35") == {"nvidia.com/gpu": 1}
    assert "gpuready-connection" not in lab.kubectl("get", "pods", OWN, "--output=name")
