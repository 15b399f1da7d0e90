"""Commands that Ansible would pass without having done anything."""

import json
import sys
from pathlib import Path

import pytest
from playbook import ROOT, Site


@pytest.fixture
def site(tmp_path):
    (tmp_path / "hosts.ini").write_text("web\n[gpu_nodes]\ngpu-0 ansible_ssh_executable=false\n")
    site = Site(None, tmp_path, Path(sys.executable).parent)
    site.environment["ANSIBLE_COLLECTIONS_PATH"] = str(ROOT / "collections")
    return site


def test_tags_that_select_nothing_are_refused(site):
    run = site.run("-i", "hosts.ini", "--check", "--tags=driver")
    assert (run.status, "--tags driver selects nothing" in run.output) == (2, True), run


def test_a_playbook_that_imports_ours_can_run_its_other_parts(site):
    own = {"hosts": "localhost", "gather_facts": False, "tasks": [{"debug": {"msg": "their task"}, "tags": "web"}]}
    (site.folder / "all.yml").write_text(json.dumps([{"import_playbook": str(ROOT / "site.yml"), "tags": "gpu"}, own]))
    run = site.run("-i", "hosts.ini", "--check", "--tags=web", playbook="all.yml")
    assert (run.status, "their task" in run.output, run.report) == (0, True, {}), run
    assert "no hosts in the group gpu_nodes" in site.run("--tags=gpu", playbook="all.yml").output


@pytest.mark.parametrize(
    ("playbook", "variables", "words"),
    [("site.yml", {}, "selects no host"), ("bundle.yml", {"gpu_bundle_facts": "x"}, "--limit cannot be used")],
)
def test_a_limit_that_leaves_nothing_is_refused(site, playbook, variables, words):
    run = site.run("-i", "hosts.ini", "--check", "--limit=web", playbook=ROOT / playbook, **variables)
    assert (run.status != 0, words in run.output) == (True, True), run


@pytest.mark.parametrize(("playbook", "result"), [("site.yml", "blocked"), ("doctor.yml", "unreadable")])
def test_a_failure_counts_where_the_inventory_has_its_own_name_for_localhost(site, playbook, result):
    (site.folder / "own.ini").write_text("[gpu_nodes]\n127.0.0.1 ansible_ssh_executable=false ansible_connection=ssh\n")
    site.run("-i", "own.ini", "--check", playbook=ROOT / playbook).expect(**{"127.0.0.1": result})


def test_a_host_that_has_failed_before_our_plays_is_a_blocker(site):
    (site.folder / "more.ini").write_text("[gpu_nodes]\ngpu-1 ansible_ssh_executable=false\n")
    failing = {"fail": {}, "when": "inventory_hostname == 'gpu-0'"}
    plays = [{"hosts": "all", "gather_facts": False, "tasks": [failing]}, {"import_playbook": str(ROOT / "site.yml")}]
    (site.folder / "all.yml").write_text(json.dumps(plays))
    run = site.run("-i", "hosts.ini", "-i", "more.ini", "--check", playbook="all.yml")
    assert "failed in an earlier task" in run.nodes["gpu-0"]["blockers"][0]["cause"]


def role_play(site, role, *arguments, **keywords):
    show = {"debug": {"msg": f"{{{{ inventory_hostname }}}} is {{{{ {role}_result.result }}}}"}}
    tasks = [{"block": [{"import_role": {"name": f"gpuready.k8s.{role}"}}], "always": [show]}]
    play = {"hosts": "gpu_nodes", "gather_facts": False, "tasks": tasks, **keywords}
    (site.folder / "own.yml").write_text(json.dumps([play]))
    (site.folder / "more.ini").write_text("[gpu_nodes]\ngpu-1 ansible_ssh_executable=false\n")
    return site.run("-i", "hosts.ini", "-i", "more.ini", *arguments, playbook="own.yml")


@pytest.mark.parametrize(("role", "result"), [("gpu_toolkit", "blocked"), ("gpu_doctor", "unreadable")])
def test_a_role_sees_its_batch_alone_and_leaves_its_result_after_a_failure_too(site, role, result):
    run = role_play(site, role, serial=1)
    assert (run.status, f"gpu-0 is {result}" in run.output, "gpu-1" in run.output) == (2, True, False), run


def test_a_role_checks_its_variables_types_and_the_plays_strategy(site):
    assert "argument 'gpu_drain' is of type" in role_play(site, "gpu_driver", "-e", "gpu_drain=maybe").output
    assert "Set `strategy: linear`" in role_play(site, "gpu_validate", strategy="free").output


@pytest.mark.parametrize("playbook", ["site", "status", "doctor"])
def test_a_refused_run_replaces_its_own_older_reports_and_no_others(site, playbook):
    folder = site.folder / "gpu-report"
    folder.mkdir()
    for name in (f"report-{playbook}.json", "report-uninstall.json", "gpuready.prom"):
        (folder / name).write_text("older")
    run = site.run(playbook=ROOT / f"{playbook}.yml")
    assert (run.report["playbook"], run.report["nodes"]) == (playbook, [])
    assert "no hosts in the group gpu_nodes" in run.report["blockers"][0]["cause"]
    assert json.loads((folder / f"report-{playbook}.json").read_text()) == run.report
    assert (folder / "report-uninstall.json").read_text() == "older"
    assert ("gpuready_status_blocked 1" in (folder / "gpuready.prom").read_text()) == (playbook == "status")


def test_status_reports_a_host_that_is_down(site):
    run = site.run("-i", "hosts.ini", playbook=ROOT / "status.yml")
    assert (run.status, run.results) == (2, {"gpu-0": "unreachable"}), run


@pytest.mark.parametrize("playbook", ["site.yml", "uninstall.yml", "status.yml", "doctor.yml"])
def test_gpu_hosts_names_another_group(site, playbook):
    (site.folder / "more.ini").write_text("[kube_node]\nnode-1 ansible_ssh_executable=false\n")
    plays = [{"import_playbook": str(ROOT / playbook), "vars": {"gpu_hosts": "kube_node"}}]
    (site.folder / "own.yml").write_text(json.dumps(plays))
    run = site.run("-i", "hosts.ini", "-i", "more.ini", "--check", playbook="own.yml")
    assert (run.status, list(run.nodes)) == (2, ["node-1"]), run


def test_gpu_hosts_is_a_pattern_that_must_select_something(site):
    assert list(site.run("-i", "hosts.ini", "--check", gpu_hosts="all:!web").nodes) == ["gpu-0"]
    assert "no hosts in the pattern db*" in site.run("-i", "hosts.ini", "--check", gpu_hosts="db*").output


def test_gpu_hosts_that_no_play_can_see_is_not_ignored(site):
    (site.folder / "more.ini").write_text("[gpu_nodes:vars]\ngpu_hosts=web\n")
    assert "where a play cannot see it" in site.run("-i", "hosts.ini", "-i", "more.ini", "--check").output
    (site.folder / "own.ini").write_text("[kube_node]\nnode-1\n[all:vars]\ngpu_hosts=kube_node\n")
    run = site.run("-i", "own.ini", playbook=ROOT / "status.yml")
    assert (run.status, "where a play cannot see it" in run.report["blockers"][0]["cause"]) == (2, True), run
