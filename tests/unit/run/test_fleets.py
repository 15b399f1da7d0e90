"""Fleets as they are: hosts that are down, the owner's own tasks, and disruption budgets."""

import pytest
from in_process.cluster import refusal
from in_process.journeys import change, fresh, serving
from in_process.world import kill

NAME = "rhel7-packages"
SKIP = {"gpu_skip_blocked": True}


def with_one_down(count):
    world = serving(NAME, count)
    world.host.is_reachable = False
    return world


def test_a_host_that_is_down_stops_the_run_which_names_the_ways_on():
    run = with_one_down(2).run(**change(NAME)).expect("blocked", "not-run")
    assert (run.taken, "gpu_skip_blocked: true, or leave them out with --limit" in run.output) == ([], True)
    assert "gpu_skip_blocked" not in with_one_down(1).run().expect("blocked").output


@pytest.mark.parametrize("variables", [{}, SKIP])
def test_a_node_that_needs_nothing_has_its_result(variables):
    with_one_down(2).run(**variables).expect("blocked", "proved")


def test_a_node_that_is_not_ready_counts_against_the_limit():
    run = with_one_down(6).run(**change(NAME), **SKIP, gpu_max_unavailable=3).expect("blocked", *["proved"] * 5)
    assert run.report["batches"] == [["gpu-1"], ["gpu-2", "gpu-3"], ["gpu-4", "gpu-5"]]
    run = with_one_down(2).run(**change(NAME), **SKIP).expect("blocked", "blocked")
    assert (run.taken, "allows 1, and these Nodes are out of service: gpu-0." in run.output) == ([], True)


@pytest.mark.parametrize("wrong", [{"gpu_drain": "maybe"}, {"gpu_drain": False}, {"gpu_driver_version": "999.1.1"}])
@pytest.mark.parametrize("playbook", ["site", "uninstall"])
def test_a_blocked_node_that_is_ready_is_left_as_it_is_and_takes_no_room(playbook, wrong):
    world = serving(NAME, 2)
    world.cluster.add_pod("gpu-0", "training", gpus=1)
    wrong = {"gpu_drain": False} if playbook == "uninstall" else wrong
    run = world.run(playbook, by_host={"gpu-0": wrong}, **change(NAME), **SKIP)
    run.expect("blocked", "proved" if playbook == "site" else "uninstalled")
    assert (run.steps(), world.cluster.node("gpu-0")["status"]["allocatable"]) == ([], {"nvidia.com/gpu": "1"})


def test_a_fresh_cluster_gets_its_objects_without_the_first_host():
    world = fresh(NAME, 2)
    world.host.is_reachable = False
    world.run(**SKIP).expect("blocked", "proved")


@pytest.fixture
def tasks(tmp_path):
    def write(before="debug", after="debug"):
        found = {"gpu_before_drain_tasks": before, "gpu_after_proof_tasks": after}
        for name, action in found.items():
            (tmp_path / name).write_text(f"- {{name: Tell Slurm, {action}: }}\n")
        return {name: str(tmp_path / name) for name in found}

    return write


def done(run):
    return [step["id"] for step in run.node()["steps"] if step["done"]]


@pytest.mark.parametrize("playbook", ["site", ["gpu_driver"]])
def test_the_owners_tasks_run_around_a_change_and_only_then(tasks, playbook):
    world = serving(NAME)
    assert not any("tasks." in step for step in done(world.run(playbook, gpu_prove_again=True, **tasks())))
    order = ["driver.download", "tasks.before-drain", "drain.node", "proof.pods", "tasks.after-proof", "release.node"]
    run = world.run(playbook, **change(NAME), **tasks()).expect("proved")
    assert [step for step in done(run) if step in order] == order


def test_a_failure_before_the_drain_stops_the_rollout_with_the_node_serving(tasks):
    world = serving(NAME, 2)
    run = world.run(**change(NAME), **tasks(before="fail")).expect("failed", "not-run")
    assert "FAILED in tasks.before-drain: The task `Tell Slurm` has failed" in run.output
    assert ("drain.node" in done(run), world.cluster.node("gpu-0")["status"]["allocatable"] != {}) == (False, True)


def test_a_failure_after_the_proof_rolls_the_node_back(tasks):
    world = serving(NAME, 2)
    node = world.run(**change(NAME), **tasks(after="fail")).expect("failed", "not-run").node()
    assert (node["rollback"]["result"], node["installed"]["driver"]["version"]) == ("proved", "550.90.07")
    assert world.cluster.node("gpu-0")["spec"] == {}


def test_a_host_that_is_lost_in_those_tasks_stops_the_later_batches(tasks):
    world, fine = serving(NAME, 4), tasks()["gpu_before_drain_tasks"]
    lost = {"gpu-1": {"gpu_after_proof_tasks": tasks(after="ping")["gpu_after_proof_tasks"]}}
    run = world.run(by_host=lost, **change(NAME), gpu_max_unavailable=2, gpu_before_drain_tasks=fine)
    assert "It stays cordoned" in run.expect("proved", "failed", "proved", "not-run").output


def test_a_change_that_was_cut_off_still_gets_the_tasks_for_its_end(tasks):
    world = serving(NAME)
    world.run(faults={"boot.check": kill}, **change(NAME), **tasks())
    assert "tasks.after-proof" in done(world.run(**change(NAME), **tasks()).expect("proved"))


@pytest.mark.parametrize(
    ("content", "words"), [(None, "cannot be read"), ("- a: [\n", "not valid YAML"), ("debug:\n", "not a list")]
)
def test_a_task_file_that_cannot_run_is_a_blocker(tmp_path, content, words):
    if content:
        (tmp_path / "own.yml").write_text(content)
    assert words in serving(NAME).run(gpu_after_proof_tasks=str(tmp_path / "own.yml")).expect("blocked").output


@pytest.mark.parametrize(
    ("namespace", "selector", "allowed", "is_named"),
    [
        ("work", {"matchLabels": {"app": "db"}}, 0, True),
        ("work", {}, 0, True),
        ("work", {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["db"]}]}, 0, False),
        ("work", {}, 1, False),
        ("other", {}, 0, False),
    ],
)
def test_the_plan_names_a_budget_that_allows_no_disruption(namespace, selector, allowed, is_named):
    world = serving(NAME)
    world.cluster.add_pod("gpu-0", "db-0", metadata={"labels": {"app": "db"}})
    world.cluster.objects["poddisruptionbudgets"][namespace, "db"] = {
        "metadata": {"namespace": namespace, "name": "db"},
        "spec": {"selector": selector},
        "status": {"disruptionsAllowed": allowed},
    }
    output = world.run(check=True, **change(NAME)).expect("planned").output
    assert ("/db allows no disruption now, and covers work/db-0." in output) == is_named


def test_the_wait_names_it_too_without_the_right_to_list_budgets():
    def refuse(_method, path):
        if path.endswith("/poddisruptionbudgets"):
            raise refusal(403, "forbidden")
        if path.endswith("/eviction"):
            message = "The disruption budget db needs 1 healthy pods and has 1 currently"
            raise refusal(429, "Cannot evict pod", causes=[{"reason": "DisruptionBudget", "message": message}])

    world = serving(NAME)
    world.cluster.add_pod("gpu-0", "db-0")
    world.cluster.intercept = refuse
    waits = [line for line in world.run(**change(NAME)).expect("failed").lines if "gpu-0: waiting for" in line]
    assert "In work: The disruption budget db needs 1" in waits[0]


def test_a_blocked_node_that_we_have_left_cordoned_takes_its_room():
    world = serving(NAME, 2)
    world.run(faults={"boot.check": kill}, **change(NAME))
    world.run(by_host={"gpu-0": {"gpu_drain": "maybe"}}, **change(NAME), **SKIP).expect("blocked", "blocked")


def test_a_host_only_change_that_was_cut_off_gets_the_tasks_for_its_end(tasks):
    world, variables = (
        serving(NAME),
        {**change(NAME), **tasks(), "gpu_cluster_mode": "host-only", "gpu_skip_drain": True},
    )
    world.run(faults={"boot.check": kill}, **variables)
    assert "tasks.after-proof" in done(world.run(**variables).expect("host-only"))
