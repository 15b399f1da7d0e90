"""Clusters of the drivers magnum-cluster-api and magnum-capi-helm."""

import pytest
from in_process.journeys import change, fresh
from in_process.world import fail, kill
from samples import k8s_node

from ansible_collections.gpuready.k8s.plugins.plugin_utils._magnum import hosts
from ansible_collections.gpuready.k8s.plugins.plugin_utils._magnum.model import Cluster
from ansible_collections.gpuready.k8s.plugins.plugin_utils._settings.options import settings_from

VEXXHOST, HELM = {"node.cluster.x-k8s.io/nodegroup": "gpu"}, {"capi.stackhpc.com/node-group": "gpu"}
OFF, ON = {"auto_healing_enabled": "false"}, {"auto_healing_enabled": "true"}


def variables(node_labels=VEXXHOST, labels=None, template=None, addresses=(), keypair="mine", **options):
    record = {"uuid": "1", "name": "research", "status": "CREATE_COMPLETE", "keypair": keypair, "labels": labels}
    group = {"name": "gpu", "role": "worker", "node_addresses": list(addresses), "flavor_id": "g1", "image_id": "i"}
    node = k8s_node(labels=node_labels, operatingSystem="linux")
    node["status"]["addresses"] = [{"type": "InternalIP", "address": "10.0.0.5"}]
    (host,) = hosts.of_cluster(Cluster(record, [group], "ubuntu", template or {}), [node], settings_from(options))
    return host["variables"]


@pytest.mark.parametrize(
    ("given", "uses_pods"),
    [
        ({}, True),
        ({"magnum_jump_host": "me@bastion"}, False),
        ({"magnum_jump_host": "me@bastion", "keypair": None}, True),
        ({"magnum_connection": "ssh"}, False),
        ({"addresses": ["10.0.0.5"]}, False),
    ],
)
def test_ssh_is_not_tried_where_the_security_groups_admit_none(given, uses_pods):
    found = variables(**given)
    assert ("ansible_connection" in found, "ansible_host" in found) == (uses_pods, not uses_pods)


@pytest.mark.parametrize(
    ("given", "is_off"),
    [
        ({}, False),
        ({"labels": ON}, False),
        ({"labels": {"auto_healing_enabled": "never"}}, False),
        *(({"labels": {"auto_healing_enabled": word}}, True) for word in ("false", "False", " no ", "0", "off")),
        ({"node_labels": HELM, "template": OFF}, True),
        ({"node_labels": HELM, "template": OFF, "labels": ON}, False),
        ({"node_labels": VEXXHOST, "template": OFF}, False),
        # The Heat driver's healer can be seen and paused.
        ({"labels": OFF, "addresses": ["10.0.0.5"]}, False),
    ],
)
def test_healing_is_off_only_where_that_driver_reads_the_label_so(given, is_off):
    assert variables(**given).get("gpu_ignore_healers", False) == is_off


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (VEXXHOST, ["5 minutes", "on its disks", "-e gpu_ignore_healers=true", "--labels auto_healing_enabled=false"]),
        (HELM, ["5 minutes"]),
        ({}, ["in its management cluster. Then set gpu_ignore_healers: true."]),
    ],
)
def test_a_reboot_under_a_health_check_is_blocked_with_what_that_user_can_do(labels, words):
    world = fresh("fcos-prebuilt")
    metadata = world.cluster.node("gpu-0")["metadata"]
    metadata["labels"] |= labels
    metadata["annotations"]["cluster.x-k8s.io/machine"] = "research-gpu-x7k2p"
    run = world.run().expect("blocked")
    assert ([word for word in words if word not in run.node()["blockers"][0]["fix"]], run.taken) == ([], [])
    assert "boot.reboot" in world.run(gpu_ignore_healers=True).expect("proved").steps()


def under_health_check(name):
    world = fresh(name)
    world.cluster.node("gpu-0")["metadata"]["annotations"]["cluster.x-k8s.io/machine"] = "research-gpu-x7k2p"
    return world


@pytest.mark.parametrize("name", ["ubuntu-packages", "rocky-packages", "rocky-prebuilt"])
def test_a_fresh_node_unloads_nouveau_and_needs_no_reboot(name):
    world = under_health_check(name)
    steps = world.run().expect("proved").steps()
    assert steps.index("driver.nouveau") < steps.index("boot.unload") < steps.index("boot.start")
    assert (world.host.reboots, "drain.node" in steps, world.run().expect("proved").taken) == (0, False, [])


def test_nouveau_under_a_console_still_needs_the_reboot():
    world = under_health_check("ubuntu-packages")
    world.host.facts["modules_in_use"] = ["nouveau"]
    assert "may replace it" in world.run().expect("blocked").output


def test_a_node_that_may_reboot_does():
    steps = under_health_check("ubuntu-packages").run(gpu_ignore_healers=True).expect("proved").steps()
    assert ("boot.reboot" in steps, "boot.unload" in steps) == (True, False)


def test_a_driver_that_serves_is_not_unloaded_for_an_upgrade():
    world = under_health_check("ubuntu-packages")
    world.run().expect("proved")
    assert world.run(**change("ubuntu-packages")).expect("blocked").taken == []


def test_a_run_that_was_killed_after_the_unloading_is_finished():
    world = under_health_check("ubuntu-packages")
    world.run(faults={"boot.unload": kill})
    world.run().expect("proved")
    assert world.host.reboots == 0


def test_a_run_that_may_never_reboot_unloads_it_too():
    assert "boot.unload" in under_health_check("ubuntu-packages").run(gpu_reboot="never").expect("proved").steps()


@pytest.mark.parametrize("name", ["ubuntu-packages", "flatcar"])
@pytest.mark.parametrize(("is_held", "result"), [(False, "ordinary-pods"), (True, "failed")])
def test_a_rollback_does_not_reboot_it_either(name, is_held, result):
    world = under_health_check(name)

    def fail_in_use(take):
        world.host.facts["modules_in_use"] = ["nvidia"] if is_held else []
        fail(take)

    rollback = world.run(faults={"proof.pods": fail_in_use}).expect("failed").node()["rollback"]
    assert (rollback["result"], "may replace the node" in rollback["summary"]) == (result, is_held)
    assert world.host.reboots == 0
