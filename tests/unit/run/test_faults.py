"""Each step of real plans fails in turn, or is the controller's last."""

import pytest
from in_process.journeys import JOURNEYS, change, fresh, serving
from in_process.world import fail, kill

from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster import nodes, pods
from ansible_collections.gpuready.k8s.plugins.plugin_utils._run.remote import Unreachable

# Their failure comes after a good proof, which it does not undo.
AFTER_THE_PROOF = ("release.", "driver.tidy", "journal.tidy")
# The steps around a host's own change are the same for all methods, so two platforms stand for the others in those.
WHOLLY = ("fcos-prebuilt", "rhel7-packages")
OWN_PARTS = ("build.", "driver.", "toolkit.", "boot.")


def start(name, kind):
    if kind == "install":
        return fresh(name), {}
    world = serving(name)
    world.cluster.add_pod("gpu-0", "training", gpus=1)
    return world, change(name)


def software(world):
    facts = world.host.facts
    packages = {name: version for name, version in facts["packages"].items() if "nvidia" in name}
    return facts["driver"]["loaded"], packages, facts["runtime"]["files"], facts["mig"]


def require_finished(world, goal, variables, step_id):
    world.run(**variables).expect("proved")
    facts, k8s_node = world.host.facts, world.cluster.node("gpu-0")
    assert software(world) == software(goal), step_id
    assert not (facts["lock"] or facts["journal"]["open"] or facts["journal"]["pinned"]), step_id
    assert not (facts["ostree"] and (facts["ostree"]["pending"] or facts["ostree"]["zincati_paused"])), step_id
    assert not k8s_node["spec"].get("unschedulable"), step_id
    assert list(nodes.annotations_of(k8s_node)) == [nodes.PROOF_ANNOTATION], step_id
    assert world.cluster.pods(pods.PROOF) == [], step_id


def each_step(name, kind, fault):
    """Yields the world after each fault, with the world before it; and then requires that the next run finishes."""
    before, variables = start(name, kind)
    goal = before.copy()
    for _, step_id in goal.run(**variables).expect("proved").taken:
        if name not in WHOLLY and not step_id.startswith(OWN_PARTS):
            continue
        world = before.copy()
        yield step_id, before, world, world.run(faults={step_id: fault}, **variables)
        require_finished(world, goal, variables, step_id)


@pytest.mark.parametrize("kind", ["install", "change"])
@pytest.mark.parametrize("name", JOURNEYS)
def test_a_step_that_fails_leaves_the_node_as_it_was(name, kind):
    for step_id, before, world, run in each_step(name, kind, fail):
        run.expect("failed")
        assert run.node()["failure"]["step"] == step_id
        assert not world.host.facts["lock"], step_id
        k8s_node = world.cluster.node("gpu-0")
        assert bool(k8s_node["spec"].get("unschedulable")) == (step_id == "release.node"), run.output
        assert ("It stays cordoned" in run.output) == (step_id == "release.node"), run.output
        if not step_id.startswith(AFTER_THE_PROOF):
            assert software(world)[1:3] == software(before)[1:3], run.output
            assert nodes.offered_gpus(k8s_node) == nodes.offered_gpus(before.cluster.node("gpu-0")), run.output
        if kind == "change" and not step_id.startswith(AFTER_THE_PROOF):
            assert software(world) == software(before), run.output
            assert world.host.runs_cuda, run.output


@pytest.mark.parametrize("kind", ["install", "change"])
@pytest.mark.parametrize("name", JOURNEYS)
def test_the_next_run_finishes_for_a_controller_that_was_killed(name, kind):
    for step_id, _, world, run in each_step(name, kind, kill):
        assert run.taken[-1][1] == step_id
        if "training" in world.cluster.evicted:
            assert "drain.node" in run.steps()


@pytest.mark.parametrize("fault", [fail, kill])
@pytest.mark.parametrize("name", ["fcos-mig", "rhel7-packages", "fcos-container"])
def test_the_next_uninstall_finishes(name, fault):
    goal = serving(name)
    for _, step_id in goal.run("uninstall").expect("uninstalled").taken:
        world = serving(name)
        world.run("uninstall", faults={step_id: fault})
        world.run("uninstall").expect("uninstalled")
        assert software(world) == software(goal), step_id
        assert world.host.facts["journal"] is None
        k8s_node = world.cluster.node("gpu-0")
        assert (nodes.labels(k8s_node), nodes.annotations_of(k8s_node), k8s_node["spec"]) == ({}, {}, {}), step_id
        assert world.cluster.objects["daemonsets"] == {}, step_id


@pytest.mark.parametrize("name", ["fcos-prebuilt", "fcos-container", "rhel7-packages", "rocky-prebuilt"])
def test_a_driver_that_does_not_load_is_rolled_back_and_goes_no_further(name):
    world, trial = serving(name, 3), serving(name)
    before = world.host.facts["driver"]["loaded"]
    world.host.bad_drivers.add(trial.run(check=True, **change(name)).node()["driver"]["version"])
    run = world.run(**change(name)).expect("failed", "not-run", "not-run")
    assert run.node()["rollback"]["result"] == "proved"
    assert [host.facts["driver"]["loaded"] for host in world.hosts.values()] == [before] * 3
    assert "drain.node" not in run.steps("gpu-1")


def test_a_step_is_repeated_when_its_connection_comes_back():
    def lose_the_answer(take):
        take()
        raise Unreachable("It cannot be reached: Broken pipe")

    steps = [step for step in fresh("rhel7-packages").run().steps() if not step.startswith(("release.", "boot.reboot"))]
    run = fresh("rhel7-packages").run(faults=dict.fromkeys(steps, lose_the_answer)).expect("proved")
    assert all(run.steps().count(step) == 2 for step in steps)


def test_a_node_that_does_not_come_back_stays_cordoned_and_kept_from_healers():
    world = serving("fcos-prebuilt")

    def vanish(take):
        world.host.is_reachable = False
        take()

    run = world.run(faults={"boot.check": vanish}, **change("fcos-prebuilt")).expect("failed")
    assert "It stays cordoned: it cannot be reached" in run.output
    assert "karpenter.sh/do-not-disrupt" in nodes.annotations_of(world.cluster.node("gpu-0"))
    world.host.is_reachable = True
    world.run(**change("fcos-prebuilt")).expect("proved")
    assert not world.cluster.node("gpu-0")["spec"]
