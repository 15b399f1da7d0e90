"""MIG that somebody else has set up, on nodes that are given to the operator."""

import pytest
from operator_samples import OPERANDS, adopted, by_helm, given_values, plan_with, run_blocker, spec_of
from samples import H100, blocker, fcos, ids, k8s_node, observe, step, with_driver

from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.node_operations import Unmark
from ansible_collections.gpuready.k8s.plugins.plugin_utils._offering.cluster_state import ClusterState
from ansible_collections.gpuready.k8s.plugins.plugin_utils._offering.registry import offering_of
from ansible_collections.gpuready.k8s.plugins.plugin_utils._operator.model import Installation, OperatorState
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan.run import plan_node, plan_run
from lab.operator import labels as operator_labels
from lab.operator import nfd
from lab.operator.releases import NEW

MANAGER, ASKED = OPERANDS + "mig-manager", "nvidia.com/mig.config"
# As the chart makes it.
POLICY = {"spec": {"mig": {"strategy": "single"}, "migManager": {"config": {"default": "all-disabled"}}}}
HALVES = ["3g.40gb", "3g.40gb"]


def divided(*gpus):
    """Each GPU is its instances, or None with MIG off."""
    facts = with_driver(fcos(gpus=[H100] * len(gpus)))
    facts["mig"] = [{"enabled": one is not None, "pending": one is not None, "instances": one or []} for one in gpus]
    return facts


def applied_layout(facts, before=None):
    """What the operator's MIG manager applies after the run, or None if it does not."""
    node = plan_with(adopted(POLICY), facts, labels=before).nodes["gpu-0"]
    # The node is held first, which clears the operator's switches.
    labels = {key: value for key, value in (before or {}).items() if not key.startswith(OPERANDS)}
    labels |= step(node, "labels.node").operation.labels
    labels |= {f"{nfd.PREFIX}pci-10de.present": "true", "nvidia.com/mig.capable": "true"}
    labels |= operator_labels.changes(labels, NEW, POLICY["spec"])
    return labels.get(ASKED) if labels[MANAGER] == "true" else None


def test_an_adopted_operator_does_not_turn_it_off():
    assert applied_layout(divided(HALVES)) is None
    assert applied_layout(divided(HALVES), {ASKED: "all-disabled"}) is None


def test_nor_a_mode_that_waits_for_a_reset_or_could_not_be_read():
    pending, unread = divided(None), {**divided(None), "mig": None}
    pending["mig"][0]["pending"] = True
    assert (applied_layout(pending), applied_layout(unread)) == (None, None)


def test_the_manager_is_left_to_work_where_it_destroys_nothing():
    assert applied_layout(divided(None)) == "all-disabled"
    assert applied_layout(fcos(gpus=[H100])) == "all-disabled"
    assert applied_layout(divided(HALVES), {ASKED: "all-3g.40gb"}) == "all-3g.40gb"


def test_a_manager_that_the_user_has_switched_off_stays_off():
    assert applied_layout(divided(HALVES), {ASKED: "all-1g.10gb", MANAGER: "false"}) is None


def test_a_running_manager_that_would_turn_it_off_at_a_restart_blocks():
    run = plan_with(adopted(POLICY), divided(HALVES), labels={ASKED: "all-disabled", MANAGER: "true"})
    assert f"kubectl label --overwrite node worker-0 {MANAGER}=false" in blocker(run.nodes["gpu-0"])


@pytest.mark.parametrize("version", ["23.9.2", "26.7.0"])
def test_our_own_operator_spares_the_nodes_outside_the_run_too(shared_data, version):
    run = plan_with(by_helm(shared_data, version), fcos())
    assert given_values(run)["migManager"] == spec_of(run)["migManager"] == {"config": {"default": ""}}
    assert "migManager" not in spec_of(plan_with(adopted(POLICY), fcos()))


def test_the_proof_expects_the_instances_that_the_operator_offers():
    def expected(**variables):
        node = observe(divided(HALVES, HALVES), **variables)
        return offering_of(node.settings).expected(node.facts, node.settings)

    assert expected(gpu_cluster_mode="operator") == {"nvidia.com/gpu": 4}
    assert expected(gpu_cluster_mode="operator", gpu_time_slices=3) == {"nvidia.com/gpu": 12}
    assert expected() == {"nvidia.com/gpu": 2}


@pytest.mark.parametrize(
    ("gpus", "policy", "words"),
    [
        ([["1g.10gb", "1g.10gb", "3g.40gb"]], POLICY, "`gpu_mig_layout: {1g.10gb: 2, 3g.40gb: 1}`"),
        ([HALVES, None], POLICY, "one profile on all its GPUs"),
        ([[]], POLICY, "nvidia-smi -mig 0"),
        ([HALVES], {"spec": {"mig": {"strategy": "mixed"}}}, "strategy `single`"),
        ([HALVES], {"spec": {}}, "strategy `single`"),
    ],
)
def test_instances_that_no_pod_would_get_block_before_anything_changes(gpus, policy, words):
    assert words in run_blocker(plan_with(adopted(policy), divided(*gpus)))


def test_the_layout_that_the_blocker_names_keeps_the_instances():
    facts = divided(["1g.10gb", "1g.10gb", "3g.40gb"])
    run = plan_with(adopted(POLICY), facts, gpu_mig_layout={"1g.10gb": 2, "3g.40gb": 1})
    assert not run.blocked
    assert not run.nodes["gpu-0"].reboots


def test_a_new_operator_from_olm_serves_them():
    found = OperatorState("v1.34.0", target=Installation("olm", "gpuready", "26.7.0"))
    assert not plan_with(found, divided(HALVES)).blocked


@pytest.mark.parametrize(("gpu", "kept"), [(HALVES, [MANAGER]), (None, [])])
def test_an_uninstall_gives_the_node_back_without_letting_the_manager_in(gpu, kept):
    node = observe(divided(gpu))
    node.uninstalls = True
    cluster = ClusterState(
        "https://api", [k8s_node(labels={"gpuready.k8s/device-plugin": "operator", MANAGER: "false"})]
    )
    leaving = plan_run({"gpu-0": node}, {"gpu-0": plan_node(node)}, cluster).nodes["gpu-0"]
    assert step(leaving, "labels.node").operation == Unmark(keep=kept)
    if kept:
        assert step(leaving, "labels.mig").operation.labels == {MANAGER: "false", OPERANDS + "operands": None}
        assert ids(leaving).index("drain.plugin") < ids(leaving).index("labels.mig") < ids(leaving).index("labels.node")
