"""A cluster whose objects come from Git: tuning, the status, the owner's tasks and a host that is down."""

import json
import re
import socket

import pytest
import yaml
from playbook import ROOT, boots, create, deploy, is_cordoned, run_pod, sh, state_of

pytestmark = [pytest.mark.slow, pytest.mark.lab]
LAB_NODES = ("fcos39", "debian")
COREOS, DEBIAN = LAB_NODES
PROVED = dict.fromkeys(LAB_NODES, "proved")
OPTIONS = {
    "nvidia": {"NVreg_EnableGpuFirmware": 0, "NVreg_RegistryDwords": "A=1;B=2"},
    "nvidia-uvm": {"uvm_disable_hmm": 1},
}
EXTERNAL = {"gpu_cluster_mode": "external", "gpu_drain": True}
TUNED = {**EXTERNAL, "gpu_module_options": OPTIONS, "gpu_power_limit": 65}


def tuning(lab, node):
    """The option, the watts and the persistence mode."""
    query = "nvidia-smi --query-gpu=power.limit,persistence_mode --format=csv,noheader,nounits | head -n 1"
    return sh(lab, node, f"sed -n 's/^EnableGpuFirmware: //p' /proc/driver/nvidia/params; {query}").replace("\n", ", ")


def objects(lab):
    return lab.kubectl("get", "daemonsets,namespaces", "--all-namespaces", "--output=name")


@pytest.fixture(scope="module", autouse=True)
def original(lab):
    return state_of(lab, *LAB_NODES)


@pytest.fixture
def down(site):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        line = f"gone ansible_host=127.0.0.1 ansible_port={reserved.getsockname()[1]}"
        (site.folder / "more.ini").write_text(f"[gpu_nodes]\n{line}\n")
        yield ("-i", "more.ini")


def task_file(site, name, *tasks):
    (site.folder / name).write_text(yaml.safe_dump(list(tasks)))
    return name


def test_from_the_manifests_to_tuned_nodes_that_are_proved(lab, site):
    site.run(playbook=ROOT / "manifests.yml").expect(**dict.fromkeys(LAB_NODES, "rendered"))
    lab.kubectl("apply", f"--filename={site.folder}/gpu-manifests")
    run = site.run(**TUNED).expect(**PROVED)
    assert (run.report["cluster_steps"], [node["reboots"] for node in run.nodes.values()]) == ([], [1, 1])
    assert [tuning(lab, node) for node in LAB_NODES] == ["0, 65.00, Enabled"] * 2
    assert (site.run(**TUNED).changed, site.run(playbook=ROOT / "manifests.yml").changed) == (0, 0)


def test_the_status_tells_of_the_others_when_a_host_is_down(lab, site, down):
    deploy(lab, "training", COREOS, gpus=1)
    run = site.run(*down, playbook=ROOT / "status.yml", **TUNED)
    assert (run.status, run.changed, run.results) == (2, 0, {COREOS: "ok", DEBIAN: "cve", "gone": "unreachable"}), run
    assert run.nodes[COREOS]["usage"]["nvidia.com/gpu"]["in_use"] == 1


def test_the_plan_and_the_wait_name_a_disruption_budget(lab, site):
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "training"}}}
    name = create(
        lab, {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "b"}, "spec": spec}
    )
    run = site.run(f"--limit={COREOS}", **EXTERNAL, gpu_drain_timeout="3s").expect(**{COREOS: "failed"})
    assert "The PodDisruptionBudget default/b allows no disruption now" in run.output
    assert "In default: The disruption budget b needs 1 healthy" in run.nodes[COREOS]["failure"]["cause"]
    lab.kubectl("delete", name, "deployment/training", "--cascade=foreground")


def test_a_task_of_the_owners_that_fails_takes_the_change_back(lab, site):
    failing = task_file(site, "check.yml", {"name": "Run the burn-in", "command": "false"})
    run = site.run(**EXTERNAL, gpu_after_proof_tasks=failing).expect(**{COREOS: "failed", DEBIAN: "not-run"})
    node = run.nodes[COREOS]
    assert ("Run the burn-in" in node["failure"]["cause"], node["rollback"]["result"]) == (True, "proved"), run
    assert (tuning(lab, COREOS), is_cordoned(lab, COREOS)) == ("0, 65.00, Enabled", False)


def test_a_task_that_loses_its_host_stops_the_rollout(site, down):
    lost = task_file(site, "lost.yml", {"raw": "true", "delegate_to": "gone"})
    run = site.run(*down, f"--limit={COREOS},{DEBIAN}", **EXTERNAL, gpu_before_drain_tasks=lost)
    assert run.expect(**{COREOS: "failed", DEBIAN: "not-run"}).nodes[COREOS]["failure"]["step"] == "tasks.before-drain"


def test_the_run_goes_on_without_a_host_that_is_down_and_runs_the_owners_tasks(lab, site, down):
    note = {"shell": "sed -n 's/^EnableGpuFirmware: //p' /proc/driver/nvidia/params >>/var/tmp/noted"}
    tasks = dict.fromkeys(("gpu_before_drain_tasks", "gpu_after_proof_tasks"), task_file(site, "note.yml", note))
    run = site.run(*down, **EXTERNAL, **tasks, gpu_skip_blocked=True, gpu_persistence=False)
    run.expect(**PROVED, gone="blocked")
    assert [sh(lab, node, "cat /var/tmp/noted; rm /var/tmp/noted") for node in LAB_NODES] == ["0\n18"] * 2
    assert [tuning(lab, node) for node in LAB_NODES] == ["18, 70.00, Disabled"] * 2
    assert re.search(rf"(?m)^{COREOS} .* yes, 1 reboot, \d+ s out +proved", run.output)


def test_persistence_and_a_power_limit_need_no_reboot_and_a_wrong_limit_names_the_range(lab, site):
    before = [boots(lab, node) for node in LAB_NODES]
    site.run(**EXTERNAL, gpu_power_limit=60).expect(**PROVED)
    run = site.run(**EXTERNAL, gpu_power_limit=300).expect(**{COREOS: "failed", DEBIAN: "not-run"})
    assert "between 60.00 W and 70.00 W" in run.output
    assert [tuning(lab, node) for node in LAB_NODES] == ["18, 60.00, Enabled"] * 2
    site.run(**EXTERNAL, gpu_persistence=False).expect(**PROVED)
    assert [tuning(lab, node) for node in LAB_NODES] == ["18, 70.00, Disabled"] * 2
    assert [boots(lab, node) for node in LAB_NODES] == before


def test_a_plugin_of_the_users_own(lab, site):
    found = json.loads(lab.kubectl("--namespace=gpuready", "get", "daemonsets", "--output=json"))["items"]
    spec = next(one for one in found if one["metadata"]["name"] == "nvidia-device-plugin-handler")["spec"]["template"][
        "spec"
    ]
    lab.kubectl("--namespace=gpuready", "delete", "daemonsets", "--all", "--cascade=foreground")
    template = {"metadata": {"labels": {"app": "own"}}, "spec": spec}
    own = {"selector": {"matchLabels": {"app": "own"}}, "template": template}
    create(
        lab,
        {
            "apiVersion": "apps/v1",
            "kind": "DaemonSet",
            "metadata": {"name": "own", "namespace": "gpuready"},
            "spec": own,
        },
    )
    site.run(f"--limit={COREOS}", **EXTERNAL).expect(**{COREOS: "proved"})
    assert "Test PASSED" in run_pod(lab, COREOS, gpus=1)


def test_the_uninstall_leaves_the_objects(lab, site, original):
    before = objects(lab)
    site.uninstall(**EXTERNAL).expect(**dict.fromkeys(LAB_NODES, "uninstalled"))
    assert objects(lab) == before
    assert not [line for line in state_of(lab, *LAB_NODES) - original if "gpuready" in line]
