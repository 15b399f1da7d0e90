"""The public roles in a user's own play."""

from dataclasses import replace

import pytest
from in_process.journeys import JOURNEYS, change, fresh, serving
from in_process.world import World, fail, kill
from samples import el7, ids, observe

from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster import nodes
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.plan import Rollout
from ansible_collections.gpuready.k8s.plugins.plugin_utils._offering.cluster_state import ClusterState
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan.run import plan_node, plan_run

ROLES = DRIVER, TOOLKIT, RUNTIME, CLUSTER, VALIDATE = [
    f"gpu_{part}" for part in ("driver", "toolkit", "runtime", "cluster", "validate")
]
EL7, FCOS = "rhel7-packages", "fcos-prebuilt"
NEWER_TOOLKIT = {"gpu_toolkit_version": "1.20.1"}


def parts_of(world):
    """What each role is there for."""
    facts, node = world.host.facts, world.cluster.node("gpu-0")
    return [
        bool(facts["driver"]["loaded"]),
        "nvidia-container-toolkit" in facts["packages"],
        facts["runtime"]["launcher_executable"],
        bool(world.cluster.objects["daemonsets"] or nodes.PROFILE_LABEL in nodes.labels(node)),
        bool(nodes.proof(node)),
    ]


def cause(run, host="gpu-0"):
    return " ".join(f"{blocker['cause']} {blocker['fix']}" for blocker in run.node(host)["blockers"])


@pytest.mark.parametrize("name", JOURNEYS)
def test_each_does_its_part_and_no_more_and_together_they_leave_nothing_to_site(name):
    world = fresh(name)
    for number, role in enumerate(ROLES, 1):
        checked = world.run([role], check=True)
        assert (checked.taken, checked.node()["changed"]) == ([], True), checked.output
        run = world.run([role]).expect("proved" if role == VALIDATE else "prepared")
        assert [step["id"] for step in checked.node()["steps"]] == run.steps()
        assert run.node()["changed"]
        assert parts_of(world) == [index < number for index in range(5)]
        assert not world.run(ROLES[:number]).is_changed
        assert not world.cluster.node("gpu-0")["spec"].get("unschedulable")
        assert (world.host.facts["lock"], world.host.facts["journal"]["open"]) == (None, False)
    assert not world.run().expect("proved").is_changed
    world.run("uninstall").expect("uninstalled")


@pytest.mark.parametrize("done", range(4))
def test_a_missing_precondition_names_its_role(done):
    world = fresh(EL7)
    world.run(ROLES[:done])
    for role in ROLES[done + 1 :]:
        run = world.run([role]).expect("blocked")
        assert (f"Run the role gpuready.k8s.{ROLES[done]} first." in cause(run), run.taken) == (True, [])


def test_check_mode_takes_an_earlier_roles_plan_for_done():
    world = fresh(FCOS)
    assert "once gpu_driver has run" in world.run(ROLES, check=True).expect("planned").output
    world.run([TOOLKIT], check=True).expect("blocked")
    world.run(ROLES[:3])
    assert "once gpu_cluster has run" in world.run(ROLES, check=True).expect("planned").output


@pytest.mark.parametrize("name", [EL7, FCOS, "fcos-packages", "fcos-container", "ubuntu-packages"])
def test_a_serving_node_is_drained_and_proved_before_its_uncordon_and_keeps_the_other_parts(name):
    world, others = serving(name), {**NEWER_TOOLKIT, "gpu_device_plugin_version": "0.19.0"}
    world.cluster.add_pod("gpu-0", "training", gpus=1)
    assert "gpu_drain: true" in cause(world.run([DRIVER], **change(name) | {"gpu_drain": False}).expect("blocked"))
    run = world.run([DRIVER], **change(name), **others).expect("proved")
    steps = run.steps()
    assert steps.index("drain.node") < steps.index("proof.pods") < steps.index("release.node")
    assert (run.node()["installed"]["toolkit"], run.steps("cluster")) == ("1.20.0", [])
    assert not world.run([DRIVER], **change(name), **others).is_changed


@pytest.mark.parametrize("name", [EL7, FCOS])
def test_the_toolkit_leaves_a_driver_that_is_not_the_pinned_one(name):
    world = serving(name)
    before = world.host.facts["driver"]["loaded"]
    run = world.run([TOOLKIT], **change(name), **NEWER_TOOLKIT, gpu_update_os=True).expect("proved")
    assert (run.node()["installed"]["toolkit"], world.host.facts["driver"]["loaded"]) == ("1.20.1", before)


@pytest.mark.parametrize("name", [EL7, FCOS])
def test_a_failed_change_is_rolled_back_and_ends_the_play(name):
    world = serving(name, 2)
    before = world.host.facts["driver"]["loaded"]
    run = world.run([DRIVER, TOOLKIT], {"proof.pods": fail}, serial=1, **change(name)).expect("failed")
    assert (run.node()["rollback"]["result"], world.host.facts["driver"]["loaded"]) == ("proved", before)
    assert run.steps("gpu-1") == []
    assert not world.cluster.node("gpu-0")["spec"].get("unschedulable")


@pytest.mark.parametrize(
    ("role", "step"), [(DRIVER, "boot.check"), (TOOLKIT, "boot.check"), (RUNTIME, "runtime.config")]
)
def test_a_failure_on_a_fresh_node_is_rolled_back_without_our_namespace(role, step):
    world = fresh(FCOS)
    world.run(ROLES[: ROLES.index(role)])
    before = parts_of(world)
    run = world.run([role], {step: fail}).expect("failed")
    assert run.node()["rollback"]["result"] == "inconclusive", run.output
    assert parts_of(world) == before
    assert not world.cluster.node("gpu-0")["spec"].get("unschedulable")
    world.run(ROLES).expect("proved")


@pytest.mark.parametrize(
    ("serial", "limit", "fits"), [(2, 1, False), (1, 1, True), (2, 2, True), (2, "50%", True), (3, "50%", False)]
)
def test_the_plays_serial_sets_the_batches_up_to_max_unavailable(serial, limit, fits):
    world = serving(EL7, 4)
    run = world.run([DRIVER], serial=serial, gpu_max_unavailable=limit, **change(EL7))
    run.expect(*(["proved"] * 4 if fits else ["blocked"] * serial))
    assert fits or ("Set `serial: " in cause(run) and run.taken == [])


def test_idle_nodes_go_together_and_one_host_applies_the_objects():
    run = fresh(FCOS, 3).run(ROLES).expect(*["proved"] * 3)
    assert len(run.steps("cluster")) == len(set(run.steps("cluster"))) > 0


@pytest.mark.parametrize(("done", "state"), [(0, fresh), (2, fresh), (0, serving)], ids=["idle", "runtime", "serving"])
def test_the_control_plane_goes_one_at_a_time(done, state):
    world = state(FCOS, 2)
    world.run(ROLES[:done])
    for name in world.hosts:
        world.cluster.node(name)["metadata"]["labels"]["node-role.kubernetes.io/control-plane"] = ""
    assert "control plane" in cause(world.run([ROLES[done]], gpu_max_unavailable=2, **change(FCOS)))


def test_other_sharing_on_a_serving_node_is_the_cluster_roles_and_is_proved():
    world, slices = serving(EL7), {"gpu_time_slices": 4}
    assert "gpu_cluster first" in cause(world.run([VALIDATE], **slices))
    assert "Run site.yml" in cause(world.run([DRIVER], **change(EL7), **slices))
    world.run([CLUSTER], **slices).expect("proved")
    assert nodes.offered_gpus(world.cluster.node("gpu-0")) == {nodes.GPU: 4}


def test_a_new_plugin_on_a_serving_node_is_proved():
    assert "proof.pods" in serving(EL7).run([CLUSTER], gpu_device_plugin_version="0.19.0").expect("proved").steps()


@pytest.mark.parametrize(
    ("package", "role"), [("nvidia-container-toolkit", TOOLKIT), ("kmod-nvidia-latest-dkms", DRIVER)]
)
def test_a_damaged_node_is_not_proved_and_the_role_of_that_part_repairs_it(package, role):
    world = serving(EL7)
    world.host.facts["damage"] = {"/usr/lib64/file": package}
    assert f"{role} first" in cause(world.run([VALIDATE]).expect("blocked"))
    world.run([role]).expect("proved")
    assert not world.host.facts["damage"]


def test_what_one_role_has_staged_outlasts_the_others():
    world, wanted = serving(FCOS), {**change(FCOS), "gpu_reboot": "never"}
    world.run([DRIVER], **wanted).expect("staged")
    pending = world.host.facts["ostree"]["pending"]
    assert not world.run(ROLES, **wanted).expect("proved").is_changed
    assert "gpu_driver has staged" in cause(world.run([TOOLKIT], **wanted, **NEWER_TOOLKIT))
    assert world.host.facts["ostree"]["pending"] == pending
    assert world.run([DRIVER], **change(FCOS)).expect("proved").node()["installed"]["driver"]["branch"] == "580"


def test_a_role_proves_and_uncordons_what_a_killed_run_has_left():
    world = serving(EL7)
    world.run(faults={"boot.check": kill}, **change(EL7))
    assert "proof.pods" in world.run([RUNTIME]).expect("proved").steps()
    assert not world.cluster.node("gpu-0")["spec"].get("unschedulable")


def test_without_a_cluster_only_the_hosts_roles_run():
    world = World({**el7(), "kubelet_running": False}, gpu_cluster_mode="host-only")
    assert "DEVICE_LIST_STRATEGY" in world.run(ROLES[:3]).expect("host-only").output
    assert "needs a cluster" in cause(world.run([CLUSTER]).expect("blocked"))


def test_a_runtime_that_kubelet_does_not_use_is_not_configured():
    world = fresh(EL7)
    world.cluster.node("gpu-0")["status"]["nodeInfo"]["containerRuntimeVersion"] = "cri-o://1.23.3"
    world.run([DRIVER, TOOLKIT]).expect("prepared")
    run = world.run([RUNTIME]).expect("blocked")
    assert ("Its kubelet uses cri-o" in cause(run), run.taken) == (True, [])


@pytest.mark.parametrize("check", [True, False])
def test_the_clusters_objects_change_no_host_without_a_gpu(check):
    facts, _, first, _ = JOURNEYS[EL7]
    world = World(el7(gpus=[]), facts, **first)
    world.run(ROLES[:3])
    run = world.run([CLUSTER], check=check)
    assert [run.node(host)["changed"] for host in world.hosts] == [False, True]


def test_the_driver_needs_no_container_runtime():
    world = World({**el7(), "kubelet_running": False}, gpu_cluster_mode="host-only")
    world.host.facts["runtime"]["running"] = False
    world.run([DRIVER, TOOLKIT]).expect("host-only")


@pytest.mark.parametrize("role", [DRIVER, "gpu_doctor"])
def test_a_play_whose_hosts_do_not_keep_in_step_is_refused(role):
    run = fresh(EL7).run([role], strategy="ansible.builtin.free")
    assert (run.status, "strategy: linear" in run.output) == (2, True)


def test_the_doctor_gives_its_verdict_and_fails_a_host_that_it_cannot_read():
    run = serving(EL7).run(["gpu_doctor"])
    assert (run.status, run.node()["result"], run.taken) == (2, "unreadable", [])


def test_the_roles_results_are_not_taken_for_mistyped_variables():
    results = {f"{role}_result": {} for role in (*ROLES, "gpu_doctor")}
    assert "Did you mean" not in fresh(EL7).run(ROLES, **results).expect("proved").output


def test_no_node_joins_one_that_a_killed_run_has_left_cordoned():
    world = serving(EL7, 2)
    world.run(faults={"boot.check": kill}, **change(EL7))
    assert "gpu-0, gpu-1 at once" in cause(world.run([DRIVER], **change(EL7)))
    world.run([DRIVER], serial=1, **change(EL7)).expect("proved", "proved")


def test_a_percentage_is_of_the_hosts_with_gpus():
    facts, _, first, _ = JOURNEYS[EL7]
    world = World(facts, facts, *[el7(gpus=[])] * 6, **first)
    world.run()
    assert "allows 1" in cause(world.run([DRIVER], gpu_max_unavailable="25%", **change(EL7)))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda facts: facts["packages"].pop("nvidia-container-toolkit"), "no NVIDIA Container Toolkit"),
        (lambda facts: facts["damage"].update({"/usr/bin/nvidia-ctk": "nvidia-container-toolkit"}), "nvidia-ctk"),
        (lambda facts: facts["runtime"].update(launcher_executable=False), "runtime is not configured"),
    ],
)
def test_a_serving_node_is_not_disrupted_for_a_proof_that_cannot_pass(spoil, words):
    world = serving(EL7)
    spoil(world.host.facts)
    run = world.run([DRIVER], **change(EL7)).expect("blocked")
    assert (words in cause(run), run.taken) == (True, []), run.output


def test_nor_for_a_mig_layout_that_it_does_not_have():
    assert "MIG layout" in cause(serving("fcos-mig").run([TOOLKIT], **change("fcos-mig"), **NEWER_TOOLKIT))


def test_a_plugin_that_fails_in_a_later_batch_is_taken_back():
    world, faults = serving(EL7, 2), {("gpu-1", "proof.pods"): fail}
    run = world.run([CLUSTER], faults, serial=1, gpu_device_plugin_version="0.19.0").expect("proved", "failed")
    assert run.node("gpu-1")["rollback"]["result"] == "proved"
    assert "v0.19.0" not in str(world.cluster.objects["daemonsets"])


@pytest.mark.parametrize(("role", "variables"), [(TOOLKIT, {}), (TOOLKIT, NEWER_TOOLKIT), (VALIDATE, {})])
def test_a_deployment_that_a_killed_role_has_left_is_dropped_and_zincati_runs_again(role, variables):
    world = serving(FCOS)
    driver = world.host.facts["driver"]["loaded"]
    world.run([DRIVER], {"driver.layer": kill}, **change(FCOS))
    assert world.run([role], **variables).status == 0
    state = world.host.facts["ostree"]
    assert (state["pending"], state["zincati_paused"], world.host.facts["driver"]["loaded"]) == (None, False, driver)


def test_a_condition_can_leave_any_host_out():
    for skipped in ("gpu-0", "gpu-1"):
        world = fresh(EL7, 2)
        run = world.run(ROLES, by_host={skipped: {"when": False}}).expect("proved")
        assert run.steps(skipped) == []


@pytest.mark.parametrize("check", [True, False])
def test_a_driver_that_is_only_staged_does_not_count_as_done(check):
    run = fresh(FCOS).run(ROLES, check=check, gpu_reboot="never").expect("blocked")
    assert "without gpu_reboot: never" in cause(run)


def test_without_a_kubeconfig_a_role_says_what_it_leaves_out(monkeypatch, tmp_path):
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    run = serving(EL7).run([TOOLKIT], gpu_kubeconfig=None, **NEWER_TOOLKIT).expect("host-only")
    assert "Left out: draining" in run.node()["notices"][0]


def test_a_later_batch_is_proved_when_an_earlier_one_has_changed_the_operator():
    world = serving(EL7)
    host = replace(observe(world.host.facts), part="cluster")

    def steps(earlier):
        cluster = ClusterState("https://api", [world.cluster.node("gpu-0")])
        return ids(plan_run({"gpu-0": host}, {"gpu-0": plan_node(host)}, cluster, 2, earlier).nodes["gpu-0"])

    assert steps(Rollout()) == []
    assert "proof.pods" in steps(Rollout(changes_operator=True, alters_operands=True))
