"""The table and report.json tell what is on a node, also of a run that stops early."""

import re

import pytest
from in_process.journeys import change, fresh, serving
from in_process.world import fail

from ansible_collections.gpuready.k8s.plugins.plugin_utils._data import pins
from ansible_collections.gpuready.k8s.plugins.plugin_utils._run import bootstrap

NAME = "rhel7-packages"
OLD, NEW = "550.90.07", "550.163.01"


def cells(run):
    """The driver's and the toolkit's."""
    return re.split(r"  +", re.findall(r"(?m)^gpu-0  .*", run.output)[-1])[3:5]


def installed(run):
    found = run.node()["installed"]
    return found["driver"] and found["driver"]["version"], found["toolkit"]


def test_a_blocked_node_shows_what_it_has_and_why_that_is_to_change():
    world = serving(NAME)
    world.cluster.add_pod("gpu-0", "training", gpus=1)
    world.host.facts["packages"] |= dict.fromkeys(pins.TOOLKIT_PACKAGES, "1.17.7")
    run = world.run(gpu_driver_version=NEW).expect("blocked")
    assert cells(run) == [f"{OLD} -> {NEW} proprietary", f"1.17.7 -> {pins.TOOLKIT_VERSION}"]
    assert f"Driver {OLD} -> {NEW} proprietary: gpu_driver_version is {NEW}." in run.output
    assert re.search(rf"Toolkit 1.17.7 -> {pins.TOOLKIT_VERSION}: 1.17.7 has .*CVE-2025-23266", run.output)
    assert installed(run) == (OLD, "1.17.7")
    assert (run.node()["driver"]["version"], run.node()["toolkit"]) == (NEW, pins.TOOLKIT_VERSION)


def test_a_fresh_node_has_none():
    run = fresh(NAME).run(check=True)
    assert cells(run) == [f"none -> {OLD} proprietary", f"none -> {pins.TOOLKIT_VERSION}"]
    assert run.node()["installed"] == {"driver": None, "toolkit": None}


@pytest.mark.parametrize(
    ("playbook", "options", "result", "driver"),
    [
        ("site", {}, "proved", NEW),
        ("site", {"gpu_cluster_mode": "host-only", "gpu_skip_drain": True}, "host-only", NEW),
        ("site", {"gpu_reboot": "never"}, "staged", OLD),
        ("site", {"faults": {"boot.check": fail}}, "failed", OLD),
        ("site", {"faults": {"boot.reboot": fail}, "gpu_rollback": False}, "failed", NEW),
        ("uninstall", {}, "uninstalled", None),
    ],
)
def test_what_is_installed_is_read_after_the_change(playbook, options, result, driver):
    run = serving(NAME).run(playbook, **change(NAME), **options).expect(result)
    assert installed(run)[0] == driver
    assert ("->" in cells(run)[0]) == (driver == OLD)


def test_it_is_unknown_on_a_node_that_has_gone():
    world = serving(NAME)
    faults = {"boot.check": lambda take: (setattr(world.host, "is_reachable", False), take())}
    run = world.run(faults=faults, **change(NAME)).expect("failed")
    assert (run.node()["installed"], cells(run)) == (None, ["unknown"] * 2)


@pytest.mark.parametrize("step_id", ["driver.download", "drain.node", "boot.reboot", "proof.pods"])
def test_an_interrupted_run_names_the_nodes_that_stay_cordoned(step_id):
    def interrupt(take):
        take()
        raise KeyboardInterrupt

    world = serving(NAME, 2)
    run = world.run(faults={step_id: interrupt}, **change(NAME))
    assert run.results == ["failed", "not-run"]
    assert f"FAILED in {step_id}: The run was interrupted." in run.output
    assert ("It stays cordoned" in run.output) == bool(world.cluster.node("gpu-0")["spec"])


@pytest.mark.parametrize("obstacle", ["reports", "reports/report.json/file"])
def test_a_report_that_cannot_be_written_stops_the_run_before_any_change(tmp_path, obstacle):
    (tmp_path / obstacle).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / obstacle).touch()
    run = fresh(NAME).run(gpu_report_dir=str(tmp_path / "reports"))
    assert (run.status, run.taken) == (2, [])
    assert re.search(r"BLOCKED: .*report.json cannot be written", run.output)


def test_an_old_ansible_is_named(monkeypatch):
    monkeypatch.setattr(bootstrap, "ansible_version", "2.15.13")
    assert "has ansible-core 2.15.13, and gpuready.k8s needs 2.16" in fresh(NAME).run().expect("blocked").output


@pytest.mark.parametrize(("playbook", "variables"), [("uninstall", {}), ("site", {"gpu_host_layer": "absent"})])
def test_a_removal_that_may_not_reboot_is_owed(playbook, variables):
    world = serving("fcos-prebuilt")
    run = world.run(playbook, gpu_reboot="never", **variables).expect("staged")
    assert "boot.reboot" in [step["id"] for step in run.node()["owed"]]
    assert (run.taken, len(world.cluster.objects["daemonsets"])) == ([], 2)
