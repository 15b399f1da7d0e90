"""What 0.1.0 stored, taken from runs in the lab, must open in every later release."""

import json
import shutil
import time
from pathlib import Path

import pytest
from samples import fcos, k8s_node, plan, step

from ansible_collections.gpuready.k8s.plugins.module_utils import _lock, _paths
from ansible_collections.gpuready.k8s.plugins.module_utils._facts import journal as journal_facts
from ansible_collections.gpuready.k8s.plugins.module_utils._facts.tree import Tree
from ansible_collections.gpuready.k8s.plugins.module_utils._journal import store
from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster import nodes, remediation
from ansible_collections.gpuready.k8s.plugins.plugin_utils._doctor import offline
from ansible_collections.gpuready.k8s.plugins.plugin_utils._doctor.output import report
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.supply import RECIPE, Inputs
from ansible_collections.gpuready.k8s.plugins.plugin_utils._platforms import traces
from ansible_collections.gpuready.k8s.plugins.plugin_utils._run import bundling
from ansible_collections.gpuready.k8s.plugins.plugin_utils._supply.bundle import Bundle

STORED = Path(__file__).with_name("format-1")
CHECKSUMS = {"NVIDIA-Linux-x86_64-535.309.01.run": "f2dbb1e90c9220ac9b26e5dfc87bcc0b511802097cc64f017ca0be2f1b3bd75d"}


def test_the_journal_of_a_change_that_was_cut_short():
    journal = store.parse((STORED / "journal-coreos.json").read_text())
    assert store.is_armed(journal)
    assert journal["pinned"] == journal["pending"]["boot"]
    assert (len(journal["original"]["requests"]), len(journal["pending"]["original"]["requests"])) == (6, 5)


def test_the_journal_of_a_proved_node():
    original = store.parse((STORED / "journal-el7.json").read_text())["original"]
    assert original["files"]["/etc/default/grub"]["before"]["mode"] == 0o644
    assert original["packages"]["kmod-nvidia-latest-dkms"] is None


@pytest.mark.parametrize("name", ["journal-coreos.json", "journal-el7.json"])
def test_neither_is_taken_for_one_that_was_begun_anew(tmp_path, name):
    (tmp_path / _paths.JOURNAL[1:]).parent.mkdir(parents=True)
    (tmp_path / _paths.JOURNAL[1:]).write_bytes((STORED / name).read_bytes())
    files = {path: {} for path in (_paths.BOOT_SCRIPT, _paths.BOOT_UNIT_FILE)}
    assert not traces.lacks_record({"journal": journal_facts.observe(Tree(str(tmp_path))), "files": files})


def test_the_lock(monkeypatch):
    monkeypatch.setattr(_lock, "LOCK", str(STORED / "lock.json"))
    monkeypatch.setattr(time, "time", lambda: 1798275000)
    assert (_lock.holder()["run"]["by"], _lock.holder()["seconds_left"]) == ("root@controller", 137)


def test_the_annotations_of_a_drained_node():
    node = k8s_node(annotations=json.loads((STORED / "annotations.json").read_text()), spec={"unschedulable": True})
    assert (nodes.cordoned_by_us(node), remediation.is_paused(node)) == (True, True)
    assert nodes.proof(node)["driver"] == "535.309.01"


def test_the_support_bundle():
    (case,) = offline.cases(STORED / "support-bundle.jsonl")
    assert report.node(case)["result"] == "healthy"


@pytest.mark.skipif(not shutil.which("gpgv"), reason="gpgv is not installed")
def test_saved_facts_ask_for_the_files_of_their_bundle_with_the_driver_by_todays_recipe(tmp_path):
    path = str(STORED / "facts.json")
    given = {"gpu_bundle_facts": path, "gpu_cache_dir": str(tmp_path), "gpu_driver_builder": "localhost"}
    (record,) = bundling.from_saved_facts(path, given | {"gpu_toolkit_version": "1.20.0", "gpu_checksums": CHECKSUMS})
    bundling.plan(record, str(tmp_path), [])
    wanted = {package_file.filename for package_file in record.plan.steps[0].operation.package_files}
    stored = Bundle(str(STORED)).checksums.keys() - {"python-x86_64.tar.gz"}
    assert wanted == {name.replace(".unsigned.", f".{RECIPE}.unsigned.") for name in stored}


def test_the_bundle_still_sets_up_a_fresh_node():
    stored = frozenset(Bundle(str(STORED)).checksums)
    variables = {"gpu_driver_version": "535.309.01", "gpu_toolkit_version": "1.20.0", "gpu_checksums": CHECKSUMS}
    (saved,) = json.loads((STORED / "facts.json").read_text())["nodes"].values()
    fresh = {**fcos(39), "kernel": saved["facts"]["kernel"]}
    fresh["ostree"]["booted"]["kernel"] = fresh["kernel"]
    node = plan(fresh, gpu_driver_method="auto", gpu_bundle=str(STORED), inputs=Inputs(stored), **variables)
    delivered = {package_file.filename for package_file in step(node, "driver.deliver").operation.package_files}
    assert delivered == stored - {"python-x86_64.tar.gz"}
