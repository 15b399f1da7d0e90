"""What a run does where the proof cannot run, and how long a proof lasts."""

import pytest
from in_process.journeys import change, fresh, serving
from in_process.world import kill

from ansible_collections.gpuready.k8s.plugins.module_utils._paths import BOOT_SCRIPT, KERNEL_HOOK
from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster import nodes, pods
from ansible_collections.gpuready.k8s.plugins.plugin_utils._data import pins

NAME = "fcos-prebuilt"
NOWHERE = {"gpu_proof_image": "nowhere.example/sample:1"}
NEW_PLUGIN = {"gpu_device_plugin_version": "0.99.0"}


def proof(world, host="gpu-0"):
    return nodes.annotations_of(world.cluster.node(host)).get(nodes.PROOF_ANNOTATION)


def drivers(world):
    return [host.facts["driver"]["loaded"]["version"][:3] for host in world.hosts.values()]


@pytest.mark.parametrize("variables", [change(NAME), NEW_PLUGIN], ids=["driver", "plugin"])
def test_an_image_that_cannot_be_pulled_stops_a_change_before_it_begins(variables):
    world = serving(NAME, 2)
    world.cluster.unpullable.add("nowhere")
    before = proof(world)
    run = world.run(**variables, **NOWHERE).expect("failed", "not-run")
    assert run.node()["failure"]["step"] == "images.fetch"
    assert "cannot pull nowhere.example/sample:1" in run.output
    assert not [step for _, step in run.taken if step.startswith(("drain.", "cluster."))]
    assert (drivers(world), proof(world), world.cluster.pods(pods.PROOF)) == (["550"] * 2, before, [])


def test_it_spares_the_pods_of_a_fresh_node_too():
    world = fresh(NAME)
    world.cluster.add_pod("gpu-0", "web")
    world.cluster.unpullable.add("nowhere")
    assert world.run(**NOWHERE).expect("failed").node()["failure"]["step"] == "images.fetch"
    assert (world.cluster.evicted, world.host.reboots) == ([], 0)


@pytest.mark.parametrize("has_sandbox", [True, False])
def test_so_does_a_pull_that_hangs_but_not_a_runtime_that_may_need_the_change(has_sandbox):
    world = serving(NAME)
    world.cluster.unpullable.add("nowhere")
    world.cluster.pull_state = "ContainerCreating"

    def complain(method, path):
        for pod in world.cluster.pods(pods.PROOF) if not has_sandbox else ():
            event = {"metadata": {}, "involvedObject": pod["metadata"], "reason": "FailedCreatePodSandBox"}
            world.cluster.objects["events"]["gpuready", "event"] = event

    world.cluster.intercept = complain
    run = world.run(**change(NAME), **NOWHERE).expect("failed")
    assert ("drain.node" in run.steps()) != has_sandbox


def lose_the_image(world):
    world.cluster.pulled = {pair for pair in world.cluster.pulled if "sample" not in pair[1]}
    world.cluster.unpullable.add("sample")


def take_the_gpu(world):
    world.cluster.add_pod("gpu-0", "miner", gpus=1, owner="DaemonSet")


@pytest.mark.parametrize("obstacle", [lose_the_image, take_the_gpu])
def test_a_change_that_is_not_proved_keeps_its_way_back_and_stops_the_run(obstacle):
    world = serving(NAME, 3)
    earlier = world.host.facts["ostree"]["booted"]["name"]
    faults = {"boot.check": lambda take: (take(), obstacle(world))}
    run = world.run(faults=faults, **change(NAME)).expect("inconclusive", "not-run", "not-run", status=2)
    assert (run.node()["failure"]["step"], run.node()["rollback"]) == ("proof.pods", None)
    assert drivers(world) == ["580", "550", "550"]
    assert (world.host.facts["journal"]["way_back"], proof(world)) == (earlier, None)
    assert not world.cluster.node("gpu-0")["spec"]

    # The next run proves it before any other node changes, and can still take it back.
    world.cluster.unpullable.clear()
    world.cluster.objects["pods"].pop(("work", "miner"), None)
    broken = world.copy()
    faults = {"proof.pods": lambda take: (broken.host.facts["driver"].update(missing_device_nodes=["x"]), take())}
    assert broken.run(faults=faults, **change(NAME)).node()["rollback"]["result"] == "proved"
    assert drivers(broken) == ["550"] * 3
    run = world.run(**change(NAME)).expect(*["proved"] * 3)
    assert run.report["batches"][0] == ["gpu-0"]
    assert world.host.facts["journal"]["way_back"] is None


@pytest.mark.parametrize("name", [NAME, "rhel7-packages", "fcos-container"])
def test_repeating_the_run_does_not_roll_it_on(name):
    world = serving(name, 2)
    take_the_gpu(world)
    for _ in range(2):
        world.run(**change(name)).expect("inconclusive", "not-run", status=2)


def test_new_scripts_of_ours_cost_a_busy_node_nothing():
    """As after an upgrade of the collection."""
    world = serving(NAME)
    take_the_gpu(world)
    facts, before = world.host.facts, (proof(world), [pod["metadata"]["uid"] for pod in world.cluster.pods()])
    facts["files"][BOOT_SCRIPT]["content"] += "# An earlier one.\n"
    facts["runtime"]["files"][facts["runtime"]["launcher"]] += "# An earlier one.\n"
    assert {"boot.script", "runtime.config"} <= set(world.run().expect("inconclusive").steps())
    assert (proof(world), [pod["metadata"]["uid"] for pod in world.cluster.pods()]) == before
    assert world.run().expect("proved").taken == []


def test_the_next_run_renews_the_plugins_that_an_interrupted_one_has_not():
    world, secrets = serving(NAME, 2), {"gpu_image_pull_secrets": ["mirror"]}
    world.run(faults={"proof.pods": kill}, **secrets)
    run = world.run(**secrets).expect("proved", "proved")
    assert ("proof.pods" in run.steps("gpu-0"), "proof.pods" in run.steps("gpu-1")) == (False, True)
    assert all(pod["spec"]["imagePullSecrets"] for pod in world.cluster.pods())


def test_a_plugin_upgrade_goes_on_past_a_busy_node():
    world = serving(NAME, 2)
    take_the_gpu(world)
    world.run(**NEW_PLUGIN).expect("inconclusive", "proved")
    assert proof(world) is None, "the old one was of another plugin"


def test_a_mere_proof_that_cannot_run_fails_nothing_and_loses_nothing():
    world = serving(NAME)
    before = proof(world)
    world.cluster.unpullable.add("nowhere")
    world.run(gpu_prove_again=True, **NOWHERE).expect("inconclusive")
    take_the_gpu(world)
    assert "Its earlier proof still holds" in world.run(gpu_prove_again=True).expect("inconclusive").output
    assert proof(world) == before
    assert world.run(check=True).expect("proved").is_changed is False


def test_a_proof_that_fails_takes_the_earlier_one_away():
    world = serving(NAME)
    faults = {"proof.pods": lambda take: (world.host.facts["driver"].update(missing_device_nodes=["x"]), take())}
    world.run(faults=faults, gpu_prove_again=True).expect("failed")
    assert proof(world) is None


def test_the_sharing_of_one_node_is_nothing_to_the_others():
    world = serving(NAME, 2)
    take_the_gpu(world)
    before = proof(world)
    for slices in (2, 4):
        run = world.run(by_host={"gpu-1": {"gpu_time_slices": slices}}).expect("proved", "proved")
        assert (run.steps("gpu-0"), proof(world)) == ([], before)
        assert nodes.offered_gpus(world.cluster.node("gpu-1")) == {nodes.GPU: slices}


def test_new_settings_of_its_own_plugin_have_each_node_proved_again():
    world = serving(NAME, 2)
    run = world.run(gpu_image_pull_secrets=["mirror"]).expect("proved", "proved")
    assert run.report["batches"] == [["gpu-0"], ["gpu-1"]]
    assert all(pod["spec"]["imagePullSecrets"] for pod in world.cluster.pods())


@pytest.mark.parametrize("step_id", ["images.fetch", "proof.pods"])
def test_a_dead_runs_pods_are_deleted(step_id):
    world = serving(NAME)

    def die_before_deleting(method, path):
        if method == "DELETE":
            world.cluster.intercept = None
            kill(lambda: None)

    variables = change(NAME) if step_id == "images.fetch" else {"gpu_prove_again": True}
    world.cluster.intercept = die_before_deleting
    assert world.run(**variables).steps()[-1] == step_id
    assert len(world.cluster.pods(pods.PROOF)) == 1
    world.run().expect("proved")
    assert world.cluster.pods(pods.PROOF) == []


def test_many_idle_nodes_have_a_canary():
    world = fresh(NAME, 5)
    for host in world.hosts.values():
        host.bad_drivers.update(pins.DRIVER_VERSIONS)
    world.run().expect("failed", *["not-run"] * 4)
    assert [host.reboots for host in world.hosts.values()] == [2, 0, 0, 0, 0]
    assert [len(batch) for batch in fresh(NAME, 5).run(check=True).report["batches"]] == [1, 4]
    assert [len(batch) for batch in fresh(NAME, 3).run(check=True).report["batches"]] == [3]


def test_a_file_for_later_updates_costs_a_busy_node_nothing():
    world = serving("rhel7-packages")
    take_the_gpu(world)
    before = proof(world)
    del world.host.facts["files"][KERNEL_HOOK]
    assert "driver.guard" in world.run().expect("proved").steps()
    assert (proof(world), world.host.facts["journal"]["open"]) == (before, False)
