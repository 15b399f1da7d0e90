"""What a run says of its plan, its progress and its outcome."""

import re
import threading

import pytest
from ansible import context
from in_process.journeys import JOURNEYS, change, serving
from in_process.world import fail
from playbook import ROOT

from ansible_collections.gpuready.k8s.plugins.plugin_utils import _waiting
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.plan import NodePlan, RunPlan
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.step import RunTasks, Step
from ansible_collections.gpuready.k8s.plugins.plugin_utils._run import command_line, plan_text
from ansible_collections.gpuready.k8s.plugins.plugin_utils._settings.schema import Settings

NAME = "rhel7-packages"
STAYS = {"gpu-2": {"gpu_driver_version": "550.90.07"}}


def test_like_nodes_stand_once_and_the_plan_ends_with_its_summary():
    world = serving(NAME, 3)
    world.cluster.add_pod("gpu-1", "training", gpus=1)
    (plan,) = (text for text in world.run(check=True, by_host=STAYS, **change(NAME)).lines if "Summary" in text)
    steps, summary = plan.split("\n\n")
    assert (steps.count("[REBOOT]"), steps.startswith("gpu-0, gpu-1: "), "from the Node" in steps) == (1, True, True)
    assert summary.splitlines() == [
        "Summary: changes on 2 of 3 nodes, with 2 reboots and 1 eviction.",
        "  gpu-0, gpu-1: driver 550.90.07 -> 550.163.01 proprietary by packages (gpu_driver_version is 550.163.01), "
        "toolkit 1.20.0",
        "  Order: gpu-0, then gpu-1",
        "  Evicted from gpu-1: work/training",
    ]


def test_a_diff_that_nodes_share_stands_once():
    def plan(before):
        diff = {"before_header": "/f", "after_header": "/f", "before": before, "after": "new"}
        return NodePlan([Step("a", "activate", "", RunTasks(""), (diff,))])

    diffs = plan_text.diffs(RunPlan(Settings(), {"a": plan("old"), "b": plan("other"), "c": plan("old")}))
    assert [(diff["after_header"], diff["before"]) for diff in diffs] == [("a, c: /f", "old"), ("b: /f", "other")]


def test_long_work_shows_its_step_and_its_time(monkeypatch):
    assert _waiting._HEARTBEAT_SECONDS <= 15
    monkeypatch.setattr(_waiting, "_HEARTBEAT_SECONDS", 0.01)
    slow = {"driver.download": lambda take: (threading.Event().wait(0.3), take())}
    run = serving(NAME).run(faults=slow, **change(NAME))
    steps = [step["id"] for step in run.node()["steps"]]
    place = f"step {steps.index('driver.download') + 1} of {len(steps)}"
    assert f"gpu-0: driver.download ({place}) is still at work (0 s)" in run.lines


def test_the_table_tells_changed_from_untouched():
    slow = {"boot.check": lambda take: (_waiting.time.sleep(30), take())}  # The fake clock runs ten times as fast.
    run = serving(NAME, 3).run(faults=slow, by_host=STAYS, **change(NAME))
    rows = [re.split("  +", row)[-2] for row in re.findall(r"(?m)^gpu-\d  .*", run.output)]
    assert rows == ["yes, 1 reboot, 5 min out", "yes, 1 reboot, 0 s out", "no"]
    assert [node["seconds_out"] for node in run.report["nodes"]] == [300, 0, None]


def test_a_rollback_counts_its_reboot_and_needs_no_way_back():
    run = serving(NAME).run(faults={"proof.pods": fail}, **change(NAME))
    assert (run.node()["reboots"], "To go back" in run.output) == (2, False)


@pytest.mark.parametrize("name", [name for name in JOURNEYS if name != "fcos-mig"])
def test_the_command_that_goes_back_does(name):
    world = serving(name)
    before = world.run().node()["installed"]
    back = re.search("To go back: (.*)", world.run(**change(name)).output)[1]
    variables = dict(re.findall(r"-e (\w+)=(\S+)", back))
    assert world.run(**change(name) | variables).expect("proved").node()["installed"] == before


def test_it_keeps_the_users_options_but_shows_no_secret(monkeypatch):
    extra = ("gpu_drain=true gpu_time_slices=4", "@my vars.yml", "@lab.yml", "gpu_ngc_key=hunter2")
    typed = {"args": ("all.yml",), "inventory": ("my hosts",), "tags": ("gpu",), "become_ask_pass": True}
    monkeypatch.setattr(context, "CLIARGS", {**typed, "extra_vars": extra})
    assert command_line.repeated({"gpu_drain": "true"}, ["a", "b"]) == (
        "ansible-playbook -i 'my hosts' all.yml --limit a,b --ask-become-pass --tags gpu -e gpu_time_slices=4 "
        "-e @lab.yml -e gpu_drain=true  # Put your other -e options first."
    )


@pytest.mark.parametrize(
    ("typed", "named"),
    [
        ("doctor.yml", "site.yml"),
        ("playbooks/doctor.yml", "playbooks/site.yml"),
        ("gpuready.k8s.doctor", "gpuready.k8s.site"),
        ("/srv/own.yml", "gpuready.k8s.site"),
    ],
)
def test_a_fix_names_the_command_that_works_here(monkeypatch, typed, named):
    monkeypatch.chdir(ROOT)
    scope = {"subset": "gpu-3", "extra_vars": ("gpu_cluster_mode=external gpu_doctor_bundle=true",)}
    monkeypatch.setattr(context, "CLIARGS", {"args": (typed,), "inventory": ("hosts.yml",), **scope})
    fix = command_line.localized("Run `ansible-playbook site.yml`.", with_drain=True)
    variables = "-e gpu_cluster_mode=external -e gpu_drain=true"
    assert fix == f"Run `ansible-playbook -i hosts.yml {named} --limit gpu-3 {variables}`."
