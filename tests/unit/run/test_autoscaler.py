"""Nodes under the Cluster Autoscaler, which removes one that is idle while it builds."""

import pytest
from in_process.journeys import fresh
from in_process.world import fail, kill

from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster import autoscaler, nodes

FCOS, KEPT = "fcos-prebuilt", "cluster-autoscaler.kubernetes.io/scale-down-disabled"
HEAT = {"magnum.openstack.org/nodegroup": "gpu"}


def autoscaled(count=1):
    world = fresh(FCOS, count)
    metadata = {"name": autoscaler.STATUS, "namespace": "magnum-system"}
    world.cluster.objects["configmaps"]["magnum-system", autoscaler.STATUS] = {"metadata": metadata}
    return world


def annotations(world, host="gpu-0"):
    return list(nodes.annotations_of(world.cluster.node(host)))


def test_it_is_kept_from_its_first_step_until_its_last():
    steps = autoscaled().run().expect("proved").steps()
    assert steps[0] == "stage.pause-remediation"
    for step_id in steps[: steps.index("release.resume-remediation")]:
        world = autoscaled()
        world.run(faults={step_id: kill})
        assert KEPT in annotations(world), step_id
        world.run().expect("proved")
        assert annotations(world) == [nodes.PROOF_ANNOTATION], step_id


def test_a_failed_build_lets_go_of_all_nodes():
    world = autoscaled(2)
    world.run(faults={("gpu-1", "driver.layer"): fail}).expect("not-run", "failed")
    assert [annotations(world, host) for host in world.hosts] == [[], []]


@pytest.mark.parametrize(("step_id", "is_kept"), [("driver.layer", False), ("boot.check", True)])
def test_a_node_that_vanishes_may_be_replaced_unless_we_have_changed_it(step_id, is_kept):
    world = autoscaled()

    def vanish(take):
        world.host.is_reachable = False
        take()

    world.run(faults={step_id: vanish}).expect("failed")
    assert (KEPT in annotations(world)) == is_kept


def test_a_run_that_only_stages_keeps_it_meanwhile_and_finishes_for_a_killed_one():
    world = autoscaled()
    world.run(faults={"driver.keep": kill}, gpu_reboot="never")
    assert KEPT in annotations(world)
    world.run(gpu_reboot="never").expect("staged")
    assert annotations(world) == []


def test_nothing_is_done_for_it_without_work_or_without_an_autoscaler():
    world = autoscaled()
    world.run()
    assert world.run().taken == []
    assert "stage.pause-remediation" not in fresh(FCOS).run().steps()


@pytest.mark.parametrize(
    ("labels", "annotated", "words"),
    [
        (HEAT, {}, "kubelet_options=--node-labels=magnum.openstack.org/gpu=true"),
        (HEAT | {"magnum.openstack.org/gpu": ""}, {}, None),
        ({}, {"cluster.x-k8s.io/machine": "m"}, "kubectl label node NAME cluster-api/accelerator="),
        ({"cluster-api/accelerator": "t4"}, {"cluster.x-k8s.io/machine": "m"}, None),
        ({}, {}, None),
    ],
)
def test_the_label_that_makes_it_wait_is_named_where_it_is_missing(labels, annotated, words):
    world = autoscaled()
    metadata = world.cluster.node("gpu-0")["metadata"]
    metadata["labels"] |= labels
    metadata["annotations"] |= annotated
    notices = world.run(check=True, gpu_ignore_healers=True).expect("planned").node()["notices"]
    assert [words in notice for notice in notices if "Cluster Autoscaler" in notice] == ([True] if words else [])
