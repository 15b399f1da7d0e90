"""Which Nodes the in-cluster runner takes up, and what it never does."""

import pytest
from samples import el7, k8s_node, observe, with_driver

from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster import nodes
from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster.applying import Change
from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._in_cluster import manifest, marks, variables
from ansible_collections.gpuready.k8s.plugins.plugin_utils._offering.cluster_state import ClusterState
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan import never_upgrade
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan.run import plan_node
from ansible_collections.gpuready.k8s.plugins.plugin_utils._settings.options import settings_from

PLUGIN = {nodes.PROFILE_LABEL: "cdi"}
PROVED = {nodes.PROOF_ANNOTATION: '{"format": 1, "key": {"boot_id": "boot-1"}}'}


def node(*results, **changes):
    found = k8s_node(**{"operatingSystem": "linux"} | changes)
    for result in results:
        found["metadata"]["annotations"] |= marks.patch(found, result, "config", 1000)["metadata"]["annotations"]
    return found


@pytest.mark.parametrize(
    ("found", "verdict"),
    [
        (node(), "prepare"),
        (node(annotations={marks.ANNOTATION: "garbled"}), "prepare"),
        (node(annotations={marks.ANNOTATION: '{"format": 2}'}), "leave"),
        (node(ready=False), "leave"),
        (node(operatingSystem="windows"), "leave"),
        (node(labels={"node-role.kubernetes.io/master": ""}), "leave"),
        (node(spec={"unschedulable": True}), "leave"),
        (node(spec={"taints": [{"key": "ToBeDeletedByClusterAutoscaler"}]}), "leave"),
        (node(offered=1), "note-served"),
        (node(labels=PLUGIN), "note-served"),
        (node("served"), "leave"),
        (node("proved", labels=PLUGIN), "leave"),
        (node("no-gpu"), "leave"),
        (node("failed"), "leave"),
        (node("failed", offered=1, labels=PLUGIN, annotations=dict(PROVED)), "note-served"),
        (node("blocked"), "leave"),
        (node("started", "not-run"), "prepare"),
        (node("started", offered=1, labels=PLUGIN), "prepare"),
        (node("started", spec={"unschedulable": True}, annotations={nodes.CORDON_ANNOTATION: "{}"}), "prepare"),
        (node("started", "started", "started"), "give-up"),
    ],
)
def test_verdicts(found, verdict):
    assert marks.verdict(found, "config", 1060) == verdict


def test_a_failure_holds_until_the_configuration_changes_and_a_blocker_for_a_while():
    later = 1000 + marks.BLOCKED_SECONDS
    assert marks.verdict(node("failed"), "config", later * 1000) == "leave"
    assert marks.verdict(node("failed"), "another", 1001) == "prepare"
    assert marks.verdict(node("blocked"), "config", later) == "prepare"
    assert marks.verdict(node("proved"), "another", later) == "leave"


def test_a_machine_that_was_rebuilt_under_its_node_is_new():
    rebuilt = node("proved", labels=PLUGIN)
    rebuilt["status"]["nodeInfo"]["machineID"] = "machine-2"
    assert marks.verdict(rebuilt, "config", 1060) == "prepare"


def test_what_blocks_the_whole_run_is_not_held_against_a_node():
    refusal, entry = {"cause": "Why.", "fix": "How."}, {"result": "blocked", "failure": None, "blockers": []}
    assert marks.outcome({"blockers": [refusal]}, entry) == ("blocked", "Why. How.")
    assert marks.outcome({"blockers": []}, entry | {"blockers": [refusal]}) == ("blocked", "Why. How.")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"runner_image": None}, "needs an image"),
        ({"cluster_mode": "operator"}, "only the rights for device-plugin"),
        ({"vgpu_token": "/srv/client.tok"}, "gpu_vgpu_token is a file on this machine"),
        ({"update_os": True}, "gpu_update_os changes"),
        ({"reboot": "never"}, "gpu_reboot is never"),
        ({"python_url": "/srv/python.tar.gz"}, "a file on this machine"),
    ],
)
def test_variables_that_it_cannot_honour(options, words):
    with pytest.raises(CollectionError, match=words):
        variables.check(settings_from({"runner_image": "image"} | options))


def test_the_config_map_cannot_allow_upgrades():
    assert variables.for_the_run({"gpu_never_upgrade": False}, "config", "/work", "own")["gpu_never_upgrade"] is True


def test_removing_it_by_its_label_spares_the_device_plugin_s_namespace():
    objects = manifest.objects(settings_from({"runner_image": "image"}), {})
    unlabelled = [one for one in objects if manifest.NAME not in one["metadata"]["labels"].values()]
    assert [(one["kind"], one["metadata"]["name"]) for one in unlabelled] == [("Namespace", "gpuready")]


@pytest.mark.parametrize(
    ("wish", "words"),
    [
        ({"gpu_driver_version": "550.163.01"}, "replace driver 550.90.07 with 550.163.01"),
        ({"gpu_toolkit_version": "1.20.1"}, "replace toolkit 1.20.0 with 1.20.1"),
    ],
)
def test_never_upgrade_refuses_to_replace_what_a_node_has(wish, words):
    assert not plan_node(observe(with_driver(el7()), **wish)).blockers
    assert words in plan_node(observe(with_driver(el7()), gpu_never_upgrade=True, **wish)).blockers[0].cause
    assert not plan_node(observe(el7(), gpu_never_upgrade=True, **wish)).blockers


def test_never_upgrade_creates_objects_and_changes_none():
    new, old = Change({"kind": "DaemonSet"}, None, {}), Change({"kind": "DaemonSet"}, {"spec": 1}, {})
    state = ClusterState(outdated=[old, new], unwanted=[{"kind": "DaemonSet"}])
    never_upgrade.keep_objects(settings_from({"never_upgrade": True}), state)
    assert (state.outdated, state.unwanted) == ([new], [])
