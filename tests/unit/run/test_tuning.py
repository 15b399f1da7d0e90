"""The modules' options, the power limit and persistence, from their first run to the uninstall."""

import pytest
from in_process.journeys import change, fresh, serving
from in_process.world import fail, kill

from ansible_collections.gpuready.k8s.plugins.module_utils import _paths

NAME = "rhel7-packages"
NAMES = [NAME, "rhel7-preinstalled", "fcos-prebuilt", "flatcar", "ubuntu-packages"]
NO_GSP = {"gpu_module_options": {"nvidia": {"NVreg_EnableGpuFirmware": 0}}}
TUNED = {**NO_GSP, "gpu_power_limit": "65 W"}


def state(world):
    return world.host.facts["module_options"]["nvidia"]["EnableGpuFirmware"], world.host.watts


def reboots(run):
    return run.node()["reboots"]


@pytest.mark.parametrize("name", NAMES)
def test_a_fresh_node_gets_it_all_with_one_reboot(name):
    world = fresh(name)
    world.host.facts["persistenced_running"] = name == "rhel7-preinstalled"
    assert (reboots(world.run(**TUNED).expect("proved")), state(world)) == (1, ("0", 65))
    assert world.run(**TUNED).taken == []
    assert (world.run(**TUNED, **change(name)).results, state(world)) == (["proved"], ("0", 65))
    assert reboots(world.run("uninstall").expect("uninstalled")) == 1
    assert (world.host.watts, _paths.MODULE_OPTIONS in world.host.facts["files"]) == (70, False)


@pytest.mark.parametrize("name", NAMES)
def test_options_come_and_go_with_a_drain_and_a_reboot(name):
    world = serving(name)
    world.cluster.add_pod("gpu-0", "training", gpus=1)
    assert "gpu_drain" in world.run(**NO_GSP).expect("blocked").output
    world.run("status", **NO_GSP).expect("drift", status=2)
    assert (reboots(world.run(**NO_GSP, gpu_drain=True).expect("proved")), state(world)) == (1, ("0", 70))
    assert (reboots(world.run().expect("proved")), state(world)) == (1, ("18", 70))
    assert (world.run().taken, _paths.MODULE_OPTIONS in world.host.facts["files"]) == ([], False)


@pytest.mark.parametrize(("first", "then", "wanted"), [({}, TUNED, ("0", 65)), (TUNED, {}, ("18", 70))])
def test_a_run_that_is_killed_after_any_step_is_finished_and_one_that_fails_is_taken_back(first, then, wanted):
    start = serving(NAME)
    start.run(**first).expect("proved")
    for step_id in (step for step in start.copy().run(**then).steps() if step.startswith(("boot.", "proof.pods"))):
        world = start.copy()
        world.run(faults={step_id: kill}, **then)
        assert (world.run(**then).results, state(world), world.run(**then).taken) == (["proved"], wanted, []), step_id
        world = start.copy()
        world.run(faults={step_id: lambda take: (take(), fail(take))}, **then).expect("failed")
        assert (state(world), world.run(**first).results) == (state(start), ["proved"]), step_id


def test_a_name_that_the_module_does_not_know_is_not_ignored():
    typo = {"gpu_module_options": {"nvidia": {"NVreg_EnableGPUFirmware": 0}}}
    for world, result in ((serving(NAME), "blocked"), (fresh(NAME), "failed")):
        assert "Did you mean NVreg_EnableGpuFirmware?" in world.run(**typo).expect(result).output


def test_an_option_that_has_not_taken_effect_fails_the_run():
    world = serving(NAME)
    world.host.forced_options = {"EnableGpuFirmware": "1"}
    assert "nvidia has NVreg_EnableGpuFirmware=1, and not 0" in world.run(**NO_GSP).expect("failed").output


@pytest.mark.parametrize("value", ["a\ninstall nvidia /bin/sh", "$(reboot)", "`reboot`", 'a" b', "a\\", "a b"])
def test_text_that_modprobe_or_its_shell_would_act_on_is_refused(value):
    for options in ({"NVreg_RegistryDwords": value}, {value: 1}):
        assert serving(NAME).run(gpu_module_options={"nvidia": options}).expect("blocked").taken == []


def test_other_text_is_quoted():
    world = serving(NAME)
    world.run(gpu_module_options="{nvidia: {NVreg_RegistryDwords: A=1;B=0x2}}").expect("proved")
    assert 'nvidia NVreg_RegistryDwords="A=1;B=0x2"\n' in world.host.facts["files"][_paths.MODULE_OPTIONS]["content"]


def test_a_power_limit_disturbs_no_pod_and_a_wrong_one_stops_at_the_canary():
    world = serving(NAME, 2)
    world.cluster.add_pod("gpu-0", "training", gpus=1)
    run = world.run(gpu_power_limit=60).expect("proved", "proved")
    assert (reboots(run), world.cluster.evicted, world.host.watts) == (0, [], 60)
    world.run(gpu_power_limit=300).expect("failed", "not-run")
    assert world.host.watts == 60


def test_persistence_goes_off_and_on_without_a_reboot():
    world, states = serving(NAME), []
    for wanted in (False, True):
        assert reboots(world.run(gpu_persistence=wanted).expect("proved")) == 0
        assert world.run(gpu_persistence=wanted).taken == []
        world.run(faults={"proof.pods": fail}, gpu_persistence=not wanted).expect("failed")
        states.append(world.host.facts["units"][_paths.PERSISTENCE_UNIT])
    assert states == ["inactive", "active"]


@pytest.mark.parametrize("variables", [NO_GSP, {"gpu_power_limit": 60}, {"gpu_persistence": False}])
def test_a_driver_container_is_not_ours_to_tune(variables):
    assert "a container loads its driver" in serving("fcos-container").run(**variables).expect("blocked").output


def test_a_power_limit_needs_the_persistence_daemon():
    assert (
        "then forgets gpu_power_limit" in serving("rhel7-preinstalled").run(gpu_power_limit=60).expect("blocked").output
    )


def test_a_rollback_keeps_a_limit_that_the_owner_has_set():
    world = serving(NAME)
    world.host.watts = 62
    world.run(faults={"boot.power-unit": fail}, gpu_power_limit=65).expect("failed")
    assert world.host.watts == 62


def test_an_option_that_the_module_does_not_show_still_gets_its_reboot_after_a_kill():
    world, hidden = serving(NAME), {"gpu_module_options": {"nvidia": {"NVreg_RmNvlinkBandwidth": "HALF"}}}
    world.run(faults={"boot.options": kill}, **hidden)
    assert (reboots(world.run(**hidden).expect("proved")), world.run(**hidden).taken) == (1, [])


def test_false_from_an_ini_inventory_is_a_number_to_the_kernel():
    world = serving(NAME)
    world.run(gpu_module_options="{nvidia: {NVreg_EnableGpuFirmware: false}}").expect("proved")
    assert state(world) == ("0", 70)
