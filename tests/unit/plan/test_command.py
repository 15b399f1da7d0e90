"""Commands that Ansible would pass without having done anything."""

import json
import sys
from pathlib import Path

import pytest
from playbook import ROOT, Site


@pytest.fixture
def site(tmp_path):
    (tmp_path / "hosts.ini").write_text("[gpu_nodes]\ngpu-0 ansible_connection=local\n")
    return Site(None, tmp_path, Path(sys.executable).parent)


def test_tags_that_select_nothing_are_refused(site):
    run = site.run("-i", "hosts.ini", "--check", "--tags=driver")
    assert (run.status, "--tags driver selects nothing" in run.output) == (2, True), run


def test_a_playbook_that_imports_ours_can_run_its_other_parts(site):
    own = {"hosts": "localhost", "gather_facts": False, "tasks": [{"debug": {"msg": "their task"}, "tags": "web"}]}
    (site.folder / "all.yml").write_text(json.dumps([{"import_playbook": str(ROOT / "site.yml"), "tags": "gpu"}, own]))
    site.environment["ANSIBLE_COLLECTIONS_PATH"] = str(ROOT / "collections")
    run = site.run("-i", "hosts.ini", "--check", "--tags=web", playbook="all.yml")
    assert (run.status, "their task" in run.output, run.report) == (0, True, {}), run
    assert "no hosts in the group gpu_nodes" in site.run("--tags=gpu", playbook="all.yml").output
