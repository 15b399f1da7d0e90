"""A run takes the steps that --check shows, in that order."""

import pytest
from in_process.journeys import JOURNEYS, change, fresh, serving


def rehearse(world, playbook, result, **variables):
    shown = world.run(playbook, check=True, **variables).expect("planned")
    assert shown.taken == []
    run = world.run(playbook, **variables).expect(result)
    assert run.steps() == [step["id"] for step in shown.node()["steps"]]
    assert len(set(run.steps())) == len(run.steps())
    assert run.steps("cluster") == [step["id"] for step in shown.report["cluster_steps"]]
    again = world.run(playbook, **variables).expect(result)
    assert (again.taken, again.is_changed) == ([], False)
    return run


@pytest.mark.parametrize("name", JOURNEYS)
def test_install_change_and_uninstall_follow_their_plans(name):
    world = fresh(name)
    rehearse(world, "site", "proved")
    rehearse(world, "site", "proved", **change(name))
    rehearse(world, "uninstall", "uninstalled", gpu_drain=True)


@pytest.mark.parametrize("name", ["centos7-prebuilt", "rocky-prebuilt"])
def test_a_node_that_compiles_has_its_repositories_by_then(name):
    steps = fresh(name).run().expect("proved").steps()
    assert steps.index("driver.repositories") < steps.index("build.packages")


def test_the_boot_that_the_driver_needs_brings_the_mig_layout():
    world = fresh("fcos-mig")
    world.run().expect("proved")
    assert world.host.reboots == 1


def test_only_the_builder_compiles_and_only_once():
    assert serving("fcos-builder", 3).compilers == ["builder"]
    assert serving("fcos-prebuilt", 3).compilers == ["gpu-0"]
