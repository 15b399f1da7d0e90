"""A run with other variables than the one before it, which has left its change half done."""

import pytest
from in_process.journeys import change, serving
from in_process.world import kill

NEWER_TOOLKIT = {"gpu_toolkit_version": "1.20.1", "gpu_drain": True}
SAME_TOOLKIT = {"gpu_toolkit_version": "1.20.0", "gpu_drain": True}


def leave_staged(world, how, variables):
    if how == "killed":
        world.run(faults={"driver.layer": kill}, **variables)
    else:
        world.run(gpu_reboot="never", **variables).expect("staged")
    assert world.host.facts["ostree"]["pending"]


def installed(world):
    facts = world.host.facts
    assert (facts["ostree"]["pending"], facts["ostree"]["zincati_paused"]) == (None, False)
    return facts["driver"]["loaded"]["version"], facts["packages"]["nvidia-container-toolkit"]


@pytest.mark.parametrize("how", ["killed", "never"])
@pytest.mark.parametrize("name", ["fcos-prebuilt", "fcos-packages"])
class TestADeploymentThatIsNoLongerWanted:
    def test_is_dropped(self, name, how):
        world = serving(name)
        before = installed(world)
        leave_staged(world, how, change(name) | NEWER_TOOLKIT)
        assert "boot.reboot" not in world.run().expect("proved").steps()
        assert installed(world) == before

    def test_does_not_bring_its_driver_along_with_a_toolkit(self, name, how):
        world = serving(name)
        driver, _ = installed(world)
        leave_staged(world, how, change(name))
        world.run(**NEWER_TOOLKIT).expect("proved")
        assert installed(world) == (driver, "1.20.1")

    def test_does_not_bring_its_toolkit_along_with_a_driver(self, name, how):
        world = serving(name)
        leave_staged(world, how, NEWER_TOOLKIT)
        world.run(**change(name) | SAME_TOOLKIT).expect("proved")
        driver, toolkit = installed(world)
        assert (driver[:3], toolkit) == (str(change(name)["gpu_driver_branch"]), "1.20.0")

    def test_does_not_come_along_with_a_repair(self, name, how):
        world = serving(name)
        before = installed(world)
        leave_staged(world, how, change(name) | NEWER_TOOLKIT)
        world.host.facts["damage"] = {"/usr/bin/nvidia-ctk": "nvidia-container-toolkit"}
        assert "driver.repair" in world.run(gpu_drain=True).expect("proved").steps()
        assert installed(world) == before


def test_a_deployment_that_is_still_wanted_is_kept():
    world = serving("fcos-prebuilt")
    leave_staged(world, "never", change("fcos-prebuilt"))
    assert "driver.unstage" not in world.run(**change("fcos-prebuilt")).expect("proved").steps()
