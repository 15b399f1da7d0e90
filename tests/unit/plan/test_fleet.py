"""What keeps a run over many nodes cheap."""

import cProfile
import pstats

import pytest
from operator_samples import gpu_member
from samples import el7, observe, with_driver

from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.host_operations import KeepPython
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.plan import NodePlan, RunPlan
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.step import Step
from ansible_collections.gpuready.k8s.plugins.plugin_utils._offering.cluster_state import ClusterState
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan.run import plan_node, plan_run
from ansible_collections.gpuready.k8s.plugins.plugin_utils._run import play_hosts
from ansible_collections.gpuready.k8s.plugins.plugin_utils._run.store import Record
from ansible_collections.gpuready.k8s.plugins.plugin_utils._settings.schema import Settings


def calls_to_plan(count):
    observed = {
        f"gpu-{n}": observe(with_driver(el7()) | {"boot_id": f"boot-{n}"}, host=f"gpu-{n}") for n in range(count)
    }
    plans = {host: plan_node(node) for host, node in observed.items()}
    with cProfile.Profile() as profile:
        run = plan_run(observed, plans, ClusterState("https://api", list(map(gpu_member, range(count)))))
    assert sum(map(len, run.batches)) == count
    return pstats.Stats(profile).total_calls


def test_the_work_of_planning_grows_no_faster_than_the_fleet():
    assert calls_to_plan(100) < 10.1 * calls_to_plan(10)


def plays(may_change=True, with_temporary_python=None, **plans):
    run = RunPlan(Settings(), nodes={"idle": NodePlan(), **plans})
    records = {host: Record(observe(with_driver(el7())), plan) for host, plan in run.nodes.items()}
    if with_temporary_python:
        records[with_temporary_python].host.temporary_python = "/var/lib/borrowed"
    return play_hosts.plays(run, records, may_change)


def test_nodes_that_are_right_are_in_no_further_play():
    assert plays() == {}
    assert plays(with_temporary_python="idle") == {"finish": ["idle"]}


@pytest.mark.parametrize("may_change", [True, False])
def test_only_a_run_that_may_change_something_stages(may_change):
    busy = NodePlan([Step("a.b", "stage", "", KeepPython())])
    assert plays(may_change, busy=busy) == {"finish": ["idle", "busy"]} | ({"stage": ["busy"]} if may_change else {})
    assert plays(may_change, busy=busy, bad=NodePlan(blockers=[CollectionError("No.")])) == {
        "finish": ["idle", "busy", "bad"]
    }
