import pytest
from samples import (
    BASE,
    EL7_KERNEL,
    blocker,
    el7,
    fcos,
    headers,
    ids,
    journal,
    k8s_node,
    observe,
    package,
    plan,
    plan_in,
    pod,
    step,
    with_driver,
    world,
)

from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.host_operations import KeepPython
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.node_operations import Drain, PauseRemediation
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.plan import NodePlan, NodeSnapshot, Pool
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.step import Step
from ansible_collections.gpuready.k8s.plugins.plugin_utils._offering.cluster_state import ClusterState
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan import journal as way
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan.batches import batches, limit_of
from ansible_collections.gpuready.k8s.plugins.plugin_utils._platforms.ostree import os_update
from ansible_collections.gpuready.k8s.plugins.plugin_utils._platforms.registry import life_cycle_of

NEWER = "3.10.0-1160.2.1.el7.x86_64"
GPU = [{"name": "main", "image": "app", "resources": {"limits": {"nvidia.com/gpu": "1"}}}]


def cluster(*pods, healers=()):
    return ClusterState("https://api", [k8s_node(offered=1)], {"worker-1": list(pods)}, healers={"worker-1": healers})


def node(*phases, **snapshot):
    steps = [Step("a.b", phase, "", KeepPython()) for phase in phases or ("activate", "prove")]
    return NodePlan(steps, driver=True, snapshot=NodeSnapshot(**snapshot))


def order(plans, limit):
    return " ".join(map("".join, batches(plans, limit_of(plans, limit))))


@pytest.mark.parametrize(
    ("limit", "expected"), [("1", "a b c d xy"), ("2", "a bc d xy"), ("50%", "a bcd xy"), ("1%", "a b c d xy")]
)
def test_batches(limit, expected):
    plans = {"x": node("prove"), **dict.fromkeys("abcd", node()), "y": node("prove"), "z": node("finish")}
    assert order(plans, limit) == expected


def test_idle_nodes_then_a_canary_of_each_platform_and_the_control_plane_one_by_one():
    plans = dict.fromkeys("mn", node(is_control_plane=True, is_idle=True)) | dict.fromkeys("ab", node(platform="1"))
    plans |= dict.fromkeys("cd", node(platform="2")) | dict.fromkeys("ijkl", node(is_idle=True))
    assert order({**plans, "o": node("prove", cordoned_by_us=True)}, "3") == "io jkl ac bd m n"


def test_a_batch_keeps_to_the_limit_of_a_machine_config_pool():
    plans = {host: node(pool=Pool(pool, 2)) for host, pool in zip("abcdefg", "wwwwxwx", strict=True)}
    assert order(plans, "9") == "a bcdefg", "none of them goes out"
    for one in plans.values():
        one.steps.append(Step("drain.pause-remediation", "activate", "", PauseRemediation([])))
    assert order(plans, "9") == "a bc defg"


def test_a_runtime_restart_evicts_gpu_pods_and_no_others():
    pods = (pod("web"), pod("training", containers=GPU))
    assert "would evict work/training." in blocker(plan_in(cluster(*pods), with_driver(el7())))
    assert step(plan_in(cluster(pods[0]), with_driver(el7())), "drain.node").operation == Drain(only_gpu_pods=True)


def test_a_job_that_is_waited_for_needs_no_consent():
    job = pod("job", None, containers=GPU, restartPolicy="Never")
    assert "wait for work/job" in step(plan_in(cluster(job), fcos(), gpu_job_timeout=60), "drain.node").summary
    endless = cluster(pod("server", containers=GPU))
    assert "gpu_drain: true" in blocker(plan_in(endless, fcos(), gpu_job_timeout=60))


def test_a_healer_that_cannot_be_paused_blocks_only_a_reboot():
    state = cluster(healers=[{"title": "a healer", "path": None, "fix": "Pause it."}])
    assert "a healer may replace it" in blocker(plan_in(state, fcos()))
    assert step(
        plan_in(state, fcos(), gpu_ignore_healers=True), "drain.pause-remediation"
    ).operation == PauseRemediation(healers=[])
    assert "boot.start" in ids(plan_in(state, with_driver(el7())))


def test_never_stages_without_consent_and_only_once():
    facts = fcos()
    found = plan_in(cluster(pod("training")), facts, gpu_reboot="never")
    assert {one.phase for one in found.steps} == {"stage", "finish"}
    assert (found.result, "boot.reboot" in [one.id for one in found.owed]) == ("staged", True)
    facts["journal"] = journal(open=True, staged=step(found, "driver.keep").operation.staged)
    assert "driver.layer" in ids(plan_in(cluster(), facts, gpu_reboot="never")), "the deployment has gone"
    facts["ostree"]["pending"] = facts["ostree"]["booted"]
    assert ids(plan_in(cluster(), facts, gpu_reboot="never")) == []


def test_an_el7_upgrade_builds_before_the_drain_and_needs_its_way_back():
    facts = with_driver(el7())
    facts["packages"] |= dict.fromkeys(("dkms", "gcc", "make", "elfutils-libelf-devel"), "1.0")
    assert step(plan(facts, gpu_driver_version="550.163.01"), "driver.prebuild").phase == "stage"
    only_new = {"cuda/repos": [one for one in world(facts)["cuda/repos"] if one["version"] == "550.163.01"]}
    assert "could not be rolled back" in blocker(plan(facts, only_new, gpu_driver_version="550.163.01"))
    assert "driver.packages" in ids(plan(facts, only_new, gpu_driver_version="550.163.01", gpu_rollback=False))


def test_an_el7_kernel_without_a_module_is_named_and_updated_only_when_asked():
    facts = with_driver(el7())
    facts["mutable"]["kernels"] = {NEWER: False, "3.10.0-957.el7.x86_64": False}
    published = {"own": [*world(facts)["own"], *headers(NEWER, ("kernel", "kernel-devel")), package("kernel", "9")]}
    assert f"Kernel {NEWER} has no NVIDIA module, and is held back" in plan(facts, published).notices[0]
    assert "boot.reboot" not in ids(plan(facts, published))
    assert "boot.reboot" not in ids(plan(facts, gpu_update_os=True))
    assert step(plan(facts, published, gpu_update_os=True), "boot.reboot").operation.into == NEWER


def test_an_update_is_planned_for_its_own_fedora_release():
    facts = with_driver(fcos())
    facts["ostree"]["pending"] = {**facts["ostree"]["booted"], "base": "bbb", "version": "40.20240416.3.1"}
    fetched = observe(facts, gpu_update_os=True)
    fetched.os_fetched = True
    assert os_update.as_updated(fetched)["os"]["version"] == "40"
    assert ids(plan(facts))[2] == "driver.unstage", "it was staged by a run that had gpu_update_os"


def test_an_os_that_follows_no_stream_is_not_updated():
    facts = fcos()
    assert "driver.fetch" in ids(plan(facts, gpu_update_os=True))
    facts["ostree"]["booted"]["origin"] = "ostree-unverified-registry:quay.io/okd/scos-content@sha256:00"
    assert "follows no stream" in blocker(plan(facts, gpu_update_os=True))


def test_an_old_way_back_never_undoes_someone_elses_os_update():
    facts = {**fcos(), "journal": journal(open=True, way_back="old.0")}
    facts["ostree"]["other_bases"] = {"old.0": BASE["base"]}
    assert life_cycle_of(facts).previous_boot(observe(facts)) == "old.0"
    facts["ostree"]["other_bases"] = {"old.0": "an earlier base"}
    assert step(plan(facts), "journal.record").operation.anew
    assert not way.is_unproved(observe({**el7(kernel=NEWER), "journal": journal(open=True, way_back=EL7_KERNEL)}))


def test_the_lock_of_a_run_that_died_after_its_last_step_is_removed():
    settled = {**with_driver(el7()), "journal": journal()}
    assert way.closing(observe(settled)) == []
    locked = {**settled, "lock": {"run": {"id": "dead"}, "seconds_left": 900}}
    assert [each.id for each in way.closing(observe(locked))] == ["journal.unlock"]
