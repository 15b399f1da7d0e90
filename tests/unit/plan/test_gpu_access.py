"""The ways to a GPU that a run opens and closes: others' plugins, the CDI spec and the RuntimeClass."""

from dataclasses import asdict

import pytest
from in_process.host import Host
from in_process.world import World
from samples import blocker, el7, ids, k8s_node, plan, plan_in, pod, step, with_driver

from ansible_collections.gpuready.k8s.plugins.module_utils import _paths
from ansible_collections.gpuready.k8s.plugins.module_utils._runtime.runtimes import RUNTIMES
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model import files
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.host_operations import ConfigureRuntime
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.module_calls import ArmRestorePoint
from ansible_collections.gpuready.k8s.plugins.plugin_utils._offering.cluster_state import ClusterState
from ansible_collections.gpuready.k8s.plugins.plugin_utils._runtime.toolkit import ENVVAR_KEY, MOUNTS_KEY

HOST_ONLY = ClusterState(host_only="there is no kubeconfig")
CONFIG = "/etc/containerd/config.toml"
HANDLER = 'plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia'
THEIR_HANDLER = f"""[{HANDLER}]
runtime_type = "io.containerd.runc.v2"
options.BinaryName = "/usr/bin/nvidia-container-runtime"
"""
CLOSED = f"{ENVVAR_KEY} = false\n"
BY_MOUNTS = f"{CLOSED}{MOUNTS_KEY} = true\n"


def unprepared(containerd):
    facts = with_driver(el7())
    facts["runtime"]["version"] = containerd
    return facts


def carry_out(facts, node_plan):
    assert not node_plan.blockers
    host = Host("gpu-0", facts)
    host.facts = facts
    for each in (each for each in node_plan.steps if not each.does(ArmRestorePoint) and each.phase == "activate"):
        if each.does(ConfigureRuntime):
            host.module("runtime_config", asdict(each.operation))
        else:
            host.module(each.operation.module, each.operation.arguments)
    return facts


def prepared(containerd, **variables):
    facts = unprepared(containerd)
    return carry_out(facts, plan(facts, **variables))


def toolkit_config(facts, text):
    facts["files"][_paths.TOOLKIT_CONFIG] = {"content": text}
    return facts


def theirs(root, containerd, more=""):
    """With the runtime as the node reports it, so without the values that stay there."""
    (root / "etc/containerd").mkdir(parents=True)
    (root / CONFIG.lstrip("/")).write_text(f"version = 2\n{THEIR_HANDLER}{more}")
    observed = RUNTIMES["containerd"].observe(str(root), version=containerd)
    return {**unprepared(containerd), "runtime": {**observed, "running": True}}


@pytest.mark.parametrize(
    ("containerd", "handler", "text", "strategy", "way_out"),
    [
        ("1.6.20", "", None, "envvar", CLOSED),
        ("1.7.24", "", BY_MOUNTS, "volume-mounts", f"{CLOSED}{MOUNTS_KEY} = false\n"),
        ("1.6.20", "", f'{CLOSED}nvidia-container-runtime.mode = "cdi"\n', "cdi-annotations", None),
        ("1.6.20", 'container_annotations = ["cdi.k8s.io/*"]\n', CLOSED, "cdi-annotations", None),
    ],
)
def test_host_only_keeps_a_strategy_that_works(tmp_path, containerd, handler, text, strategy, way_out):
    facts = theirs(tmp_path, containerd, handler)
    if text:
        toolkit_config(facts, text)
    refusal = blocker(plan_in(HOST_ONLY, facts))
    assert f"the strategy {strategy} may serve it" in refusal
    way_out = way_out or f'{CLOSED}[nvidia-container-runtime]\nmode = "jit-cdi"\n'
    assert way_out.splitlines()[-1] in refusal
    assert "toolkit.config" in ids(plan_in(HOST_ONLY, toolkit_config(facts, way_out)))


@pytest.mark.parametrize(
    ("containerd", "text", "variables"),
    [
        ("1.6.20", BY_MOUNTS, {}),
        ("1.7.24", BY_MOUNTS, {"gpu_dcgm_exporter": True}),
        ("1.7.24", f'{CLOSED}nvidia-container-runtime.mode = "cdi"\n', {}),
    ],
)
def test_host_only_goes_on_where_the_strategy_stays(tmp_path, containerd, text, variables):
    facts = toolkit_config(theirs(tmp_path, containerd), text)
    assert "toolkit.config" in ids(plan_in(HOST_ONLY, facts, **variables))


def test_host_only_after_containerd_has_gained_cdi():
    facts = prepared("1.6.20")
    assert ids(plan_in(HOST_ONLY, facts)) == []
    facts["runtime"]["version"] = "1.7.24"
    assert "the strategy volume-mounts" in blocker(plan_in(HOST_ONLY, facts))


def test_host_only_does_not_undo_what_the_user_has_set_up_since():
    facts = toolkit_config(prepared("1.7.24"), f"{ENVVAR_KEY} = true\n")
    facts["runtime"]["files"][CONFIG] += THEIR_HANDLER
    assert "the strategy envvar" in blocker(plan_in(HOST_ONLY, facts))


@pytest.mark.parametrize("containerd", ["1.6.20", "1.7.24"])
def test_host_only_repairs_a_reset_config_that_serves_nobody(containerd):
    assert "toolkit.config" in ids(plan_in(HOST_ONLY, toolkit_config(prepared(containerd), "")))


def busy(containerd, profile, **more):
    job = pod("training")
    job["spec"]["containers"][0]["resources"] = {"limits": {"nvidia.com/gpu": "1"}}
    labels = {"nvidia.com/gpu.present": "true", "gpuready.k8s/device-plugin": profile}
    node = k8s_node(offered=1, labels=labels, containerRuntimeVersion=f"containerd://{containerd}")
    return ClusterState("https://api", [node], pods={"worker-1": [job]}, **more)


def is_undisturbed(node_plan):
    has_drain = any(name.startswith("drain.") for name in ids(node_plan))
    return not has_drain and all(each.disruption == "none" for each in node_plan.steps)


def test_the_cdi_spec_is_switched_on_and_off_under_a_job():
    facts = prepared("1.7.24")
    assert _paths.CDI_SPEC_SWITCH not in facts["files"]
    assert f"\nConditionPathExists={_paths.CDI_SPEC_SWITCH}\n" in facts["files"][_paths.CDI_REFRESH_DROP_IN]["content"]
    assert f"[ -e {_paths.CDI_SPEC_SWITCH} ]" in files.shipped("gpuready-devices")
    for wanted in (True, False):
        node_plan = plan_in(busy("1.7.24", "cdi"), facts, gpu_cdi_spec=wanted)
        assert is_undisturbed(node_plan)
        assert "boot.start" in ids(node_plan)
        carry_out(facts, plan(facts, gpu_cdi_spec=wanted))
        assert (_paths.CDI_SPEC_SWITCH in facts["files"]) == wanted
        again = plan(facts, gpu_cdi_spec=wanted)
        assert (again.steps, [notice for notice in again.notices if "CDI" in notice]) == ([], [])


def test_older_scripts_are_replaced_under_a_job():
    facts = prepared("1.6.20")
    for path in (_paths.BOOT_SCRIPT, _paths.CDI_REFRESH_DROP_IN):
        facts["files"][path]["content"] = "# Written by gpuready.k8s, which overwrites changes.\n"
    facts["runtime"]["files"][facts["runtime"]["launcher"]] = "#!/bin/sh\nlow_level_runtime=runc\n"
    node_plan = plan_in(busy("1.6.20", "handler"), facts)
    assert {"runtime.config", "boot.script", "boot.start"} <= set(ids(node_plan))
    assert is_undisturbed(node_plan)
    assert any("gpu_cdi_spec: true" in notice for notice in node_plan.notices)


def has_handler(world):
    return HANDLER in world.host.facts["runtime"]["files"][CONFIG]


@pytest.mark.parametrize(("other", "is_mixed"), [("1.6.20", True), ("2.1.4", False)])
def test_a_new_cdi_node_gets_the_handler_only_in_a_mixed_cluster(other, is_mixed):
    world = World(unprepared("1.7.24"), unprepared(other))
    assert world.run().expect("proved", "proved").node()["runtime"]["profile"] == "cdi"
    assert has_handler(world) == is_mixed
    assert not world.run().is_changed


def test_a_cdi_node_that_joins_later_gets_the_handler():
    world = World(unprepared("1.7.24"), unprepared("1.6.20"))
    late = world.hosts.pop("gpu-0")
    world.cluster.hosts = {"gpu-0": late, **world.hosts}
    world.run().expect("proved")
    world.hosts = {"gpu-0": late}
    world.run().expect("proved")
    assert has_handler(world)


def test_a_serving_cdi_node_is_not_restarted_for_the_handler_unasked():
    facts, cluster = prepared("1.7.24"), busy("1.7.24", "cdi", has_runtime_class=True)
    node_plan = plan_in(cluster, facts, gpu_drain=True)
    assert is_undisturbed(node_plan)
    assert any("gpu_nvidia_handler: true" in notice for notice in node_plan.notices)
    assert "gpu_drain: true" in blocker(plan_in(cluster, facts, gpu_nvidia_handler=True))

    carry_out(facts, plan(facts, gpu_nvidia_handler=True))
    assert HANDLER in facts["runtime"]["files"][CONFIG]
    node_plan = plan_in(cluster, facts)
    assert "runtime.config" not in ids(node_plan)
    assert not any("RuntimeClass" in notice for notice in node_plan.notices)


def test_a_runtime_that_cannot_have_the_handler_is_still_set_up():
    facts = unprepared("1.7.24")
    table = HANDLER.removesuffix(".runtimes.nvidia")
    facts["runtime"]["files"][CONFIG] += (
        f'[{table}]\ndefault_runtime_name = "kata"\nruntimes.kata.runtime_type = "io.containerd.kata.v2"\n'
    )
    node_plan = plan_in(ClusterState("https://api", [k8s_node()], has_runtime_class=True), facts)
    assert step(node_plan, "runtime.config").operation.handler is None
    assert any("RuntimeClass nvidia" in notice and "kata" in notice for notice in node_plan.notices)
