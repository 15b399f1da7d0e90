"""The runner's pods under security context constraints. `scos` only makes the cluster pass for OKD, and runs no pod."""

import pytest
from in_cluster import OWN, deploy, mark, take_away, visit

from lab.magnum import runner_image

pytestmark = pytest.mark.lab
LAB_NODES = ["scos", "vm-cpu"]


def test_its_pods_are_admitted(lab, tmp_path):
    take_away(lab, "scos")
    runner_image.load(lab, "vm-cpu")
    deploy(lab, tmp_path, gpu_runner_schedule="@yearly")
    log = visit(lab, "first")
    assert mark(lab, "vm-cpu").get("result") == "no-gpu", log
    assert "gpuready-connection" not in lab.kubectl("get", "pods", OWN, "--output=name")
