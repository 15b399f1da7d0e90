"""What a Magnum cluster's status means, and how its machines are reached."""

import json

import pytest

from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._magnum import hosts
from ansible_collections.gpuready.k8s.plugins.plugin_utils._magnum.model import Cluster, require_complete
from ansible_collections.gpuready.k8s.plugins.plugin_utils._settings.options import settings_from
from ansible_collections.gpuready.k8s.plugins.plugin_utils._waiting import NotYet


def cluster(status="CREATE_COMPLETE", distro="fedora-coreos", **changes):
    group = {"name": "gpu", "role": "worker", "status": "CREATE_COMPLETE", "flavor_id": "g1", "image_id": "image"}
    record = {"uuid": "id", "name": "research", "status": status, "keypair": "key"}
    return Cluster(record, [group | {"node_addresses": ["10.0.0.5"]} | changes], distro)


@pytest.mark.parametrize("status", ["UPDATE_FAILED", "ROLLBACK_IN_PROGRESS", "ROLLBACK_COMPLETE", "DELETE_IN_PROGRESS"])
def test_states_that_no_waiting_helps(status):
    with pytest.raises(CollectionError, match=status):
        require_complete(cluster(status))


def test_a_node_group_at_work_is_waited_for_too():
    found = cluster("UPDATE_COMPLETE")
    require_complete(found)
    found.groups[0]["status"] = "UPDATE_IN_PROGRESS"
    with pytest.raises(NotYet, match="gpu is UPDATE_IN_PROGRESS"):
        require_complete(found)


def test_the_sample_of_magnum_s_api_reference_is_a_complete_cluster_with_a_keypair(shared_data):
    found = Cluster(json.loads((shared_data / "magnum/cluster-get-one-resp.json").read_text()), [], "")
    require_complete(found)
    assert found.title == "the cluster k8s" and not hosts.uses_pods(found, settings_from({}))


def test_only_private_addresses_go_through_the_jump_host():
    found = hosts.of_cluster(
        cluster(node_addresses=["10.0.0.5", "1.2.3.4"]), [], settings_from({"magnum_jump_host": "j"})
    )
    assert [host["variables"].get("ansible_ssh_common_args") for host in found] == ["-o ProxyJump=j", None]


@pytest.mark.parametrize(
    ("distro", "user"), [("flatcar", "core"), ("rockylinux", "rocky"), ("other", None), ("", None)]
)
def test_the_ssh_user(distro, user):
    assert hosts.of_cluster(cluster(distro=distro), [], settings_from({}))[0]["variables"].get("ansible_user") == user


def test_bad_names_are_refused():
    with pytest.raises(CollectionError, match=r"no node group gpus in the cluster research\. It has gpu"):
        cluster().workers(("gpus",))
    with pytest.raises(CollectionError, match="gpu_magnum_jump_host"):
        settings_from({"magnum_jump_host": "host -v"})
