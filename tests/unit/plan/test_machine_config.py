"""What the machine-config-operator's annotations and pools allow."""

import pytest
from canned_api import CannedApi
from samples import fcos, k8s_node, plan_in, step

from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster import machine_pools, nodes, openshift
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.node_operations import AwaitMachineConfig
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.plan import Pool
from ansible_collections.gpuready.k8s.plugins.plugin_utils._offering.cluster_state import ClusterState
from ansible_collections.gpuready.k8s.plugins.plugin_utils._waiting import NotYet

POOLS = "/apis/machineconfiguration.openshift.io/v1/machineconfigpools"


def managed(name="worker-1", pool="worker", ready=True, spec=None, **changes):
    config = f"rendered-{pool}-{'0a' * 16}"
    notes = {"state": "Done", "currentConfig": config, "desiredConfig": config, **changes}
    annotations = {f"machineconfiguration.openshift.io/{key}": value for key, value in notes.items()}
    return k8s_node(name, annotations=annotations, ready=ready, spec=spec)


def workers(count):
    return [managed(f"worker-{number}") for number in range(count)]


def pools(**limits):
    specs = {name: {} if limit is None else {"maxUnavailable": limit} for name, limit in limits.items()}
    return CannedApi({POOLS: [{"metadata": {"name": name}, "spec": spec} for name, spec in specs.items()]})


@pytest.mark.parametrize(
    ("images", "way"),
    [
        ({"currentImage": "os@sha256:1", "desiredImage": "os@sha256:2"}, "from os@sha256:1 to os@sha256:2"),
        ({"desiredImage": "os@sha256:1"}, "from the stock OS to os@sha256:1"),
        ({"currentImage": "os@sha256:1"}, "from os@sha256:1 to the stock OS"),
    ],
)
def test_a_node_that_says_done_but_is_due_for_another_image_is_waited_for(images, way):
    with pytest.raises(NotYet, match=way):
        openshift.require_done(managed(**images))


def test_a_node_on_its_image_is_done():
    assert openshift.unfinished_update(managed(currentImage="os@sha256:1", desiredImage="os@sha256:1")) is None
    assert openshift.unfinished_update(managed(state="Working")) == "Working"
    assert openshift.unfinished_update(k8s_node()) is None


@pytest.mark.parametrize(("setting", "limit"), [(None, 1), (3, 3), (0, 1), ("39%", 3), ("5%", 1)])
def test_the_limit_is_reckoned_as_the_operator_does(setting, limit):
    assert machine_pools.read(pools(worker=setting), workers(10))["worker-0"] == Pool("worker", limit)


def test_one_request_serves_all_nodes_and_none_is_made_elsewhere():
    api = pools(worker=2, **{"gpu-a100": 4})
    found = machine_pools.read(api, [*workers(200), managed("gpu", "gpu-a100"), k8s_node("windows")])
    assert (found["worker-199"], found["gpu"], "windows" in found) == (Pool("worker", 2), Pool("gpu-a100", 4), False)
    assert machine_pools.read(api, [k8s_node()]) == {}
    assert api.requests == [POOLS]


def test_nodes_that_others_have_taken_away_count():
    ours = managed("ours", spec={"unschedulable": True})
    ours["metadata"]["annotations"][nodes.CORDON_ANNOTATION] = "{}"
    away = [managed("a", ready=False), managed("b", spec={"unschedulable": True}), managed("c", state="Working")]
    everyone = [*workers(5), *away, ours, managed("other", "infra", ready=False)]
    assert machine_pools.read(pools(worker=5), everyone)["worker-0"] == Pool("worker", 2)
    assert machine_pools.read(pools(worker=2), everyone)["worker-0"] == Pool("worker", 1)


def test_pools_that_may_not_be_read_have_the_default():
    assert machine_pools.read(CannedApi({POOLS: 403}), workers(5))["worker-0"] == Pool("worker", 1)


def test_there_is_no_room_while_the_operator_uses_it_all():
    api = pools(worker=1)
    api.answers["/api/v1/nodes"] = [managed("gpu"), managed("cpu", state="Working")]
    with pytest.raises(NotYet, match="updating cpu, and the pool worker allows no more"):
        machine_pools.require_room(api, "gpu")
    for other in (managed("cpu"), managed("cpu", state="Degraded"), managed("cpu", "infra", state="Working")):
        api.answers["/api/v1/nodes"] = [managed("gpu"), other]
        assert machine_pools.require_room(api, "gpu") is None


@pytest.mark.parametrize(("state", "needs_room"), [("Done", False), ("Working", True)])
def test_a_node_waits_for_room_only_where_its_pool_was_seen_to_be_full(state, needs_room):
    other = managed("cpu", state=state)
    other["status"]["nodeInfo"] = {}
    everyone = [managed(), other]
    node = plan_in(ClusterState("https://api", everyone, pools=machine_pools.read(pools(worker=1), everyone)), fcos())
    assert step(node, "drain.machine-config").operation == AwaitMachineConfig(needs_room)
    assert node.snapshot.pool[:2] == ("worker", 1)
