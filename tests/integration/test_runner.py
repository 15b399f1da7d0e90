"""The in-cluster runner, under its own service account. A node is added by letting its kubelet register."""

import pytest
from in_cluster import add, await_result, deploy, take_away, visits
from lab_fixtures import needs_disposable_machine
from playbook import is_cordoned, offered, run_pod

from lab.magnum import runner_image
from lab.nodes import NODES

pytestmark = [pytest.mark.lab, pytest.mark.slow, needs_disposable_machine]
LAB_NODES = ["cpu", "twin1"]


def test_a_node_that_arrives_later_gets_its_gpu(lab, tmp_path):
    take_away(lab, "twin1")
    runner_image.load(lab, "cpu")
    deploy(lab, tmp_path)
    assert await_result(lab, "cpu")["result"] == "no-gpu"

    add(lab, "twin1")
    assert await_result(lab, "twin1")["result"] == "proved"
    assert offered(lab, "twin1") == {"nvidia.com/gpu": 1} and not is_cordoned(lab, "twin1")
    assert "Test PASSED" in run_pod(lab, "twin1", gpus=1)
    ended = lab.wait(lambda: visits(lab), "the visit's end").values()
    assert {pod["spec"]["nodeName"] for pod in ended} == {NODES["cpu"].hostname}
