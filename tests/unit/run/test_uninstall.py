"""`uninstalled` means that our driver has gone, also where the journal or the GPU went first."""

import pytest
from in_process.journeys import change, fresh, serving

from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster import nodes

OURS = ["fcos-prebuilt", "fcos-packages", "fcos-container", "rhel7-packages", "centos7-prebuilt", "rocky-packages"]


def left(world):
    facts = world.host.facts
    names = [name for name in (*facts["packages"], *facts["files"]) if "gpuready" in name or name.count("nvidia")]
    found = [name for name in names if not name.endswith("config.toml")]
    return facts["driver"]["loaded"], found, facts["blacklist_arguments"], nodes.labels(world.cluster.node("gpu-0"))


@pytest.mark.parametrize("is_changed_since", [False, True])
@pytest.mark.parametrize("name", OURS)
def test_without_the_journal(name, is_changed_since):
    world = serving(name)
    world.host.lose_journal()
    if is_changed_since:
        world.run(**change(name)).expect("proved")
    assert "Its journal has been lost" in world.run("uninstall").expect("uninstalled").output
    assert left(world) == (None, [], [], {})


def test_somebody_elses_driver_stays_then_too():
    world = serving("rhel7-preinstalled")
    world.host.lose_journal()
    world.run("uninstall").expect("uninstalled")
    assert left(world)[:2] == ({"version": "550.90.07", "flavor": "proprietary"}, [])


def test_so_do_others_packages_with_nvidia_in_their_names():
    world, theirs = serving("rhel7-packages"), {"pcp-pmda-nvidia-gpu": "4.3.2", "nvidia-docker2": "2.13.0"}
    world.host.facts["packages"] |= {**theirs, "yum-plugin-nvidia": "0.5"}
    world.host.lose_journal()
    world.run("uninstall").expect("uninstalled")
    assert left(world)[1] == list(theirs)


def test_a_distributions_driver_that_may_be_ours_is_not_passed_over():
    world = serving("ubuntu-packages")
    world.host.lose_journal()
    assert "whether we installed nvidia-dkms-570-server-open" in world.run("uninstall").expect("blocked").output
    world.run("uninstall", gpu_driver_method="preinstalled").expect("uninstalled")
    assert world.host.facts["driver"]["loaded"]


@pytest.mark.parametrize("name", ["fcos-prebuilt", "rhel7-packages"])
def test_without_the_gpu(name):
    world = serving(name)
    world.host.facts["gpus"] = []
    assert "its PCI bus no longer has one" in world.run().expect("no-gpu").output
    world.run("uninstall").expect("uninstalled")
    assert left(world) == (None, [], [], {})
    assert world.cluster.objects["daemonsets"] == {}
    world.run("uninstall").expect("no-gpu")


def test_the_layer_comes_off_without_the_gpu_too():
    world = serving("fcos-prebuilt")
    world.host.facts["gpus"] = []
    world.run(gpu_host_layer="absent").expect("removed")
    assert world.host.facts["packages"] == {}


@pytest.mark.parametrize("name", ["fcos-prebuilt", "rhel7-preinstalled", "ubuntu-packages"])
def test_a_node_that_we_have_never_changed_stays_as_it_is(name):
    assert fresh(name).run("uninstall").expect("uninstalled").taken == []


def test_without_leave_to_reboot_all_of_it_is_owed():
    world = serving("rhel7-packages")
    before = left(world)
    (node,) = world.run("uninstall", gpu_reboot="never").report["nodes"]
    assert {"journal.restore", "boot.reboot"} <= {step["id"] for step in node["owed"]}
    assert left(world) == before


def test_without_a_journal_or_a_list_of_packages_it_cannot_say_that_nothing_is_left():
    world = serving("rhel7-packages")
    world.host.lose_journal()
    world.host.facts["packages"] = None
    assert "packages could not be read" in world.run("uninstall").expect("blocked").output
