"""The cache, the bundle and the saved facts."""

import json
import shutil

import pytest
from samples import fcos

from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.observation import Observation
from ansible_collections.gpuready.k8s.plugins.plugin_utils._run import bundling
from ansible_collections.gpuready.k8s.plugins.plugin_utils._settings.schema import Settings
from ansible_collections.gpuready.k8s.plugins.plugin_utils._supply import bundle, saved_facts
from ansible_collections.gpuready.k8s.plugins.plugin_utils._supply.cache import Cache


def test_an_entry_is_made_once_and_again_when_it_is_damaged(tmp_path):
    made, cache = [], Cache(str(tmp_path))

    def make(path):
        made.append(path.write_text("whole"))

    cache.entry("a.rpm", make)
    cache.entry("a.rpm", make).write_text("torn")
    assert (len(made), cache.names()) == (1, {"a.rpm"})
    assert (cache.entry("a.rpm", make).read_text(), len(made)) == ("whole", 2)


def test_an_index_is_fetched_once_in_each_run(tmp_path):
    answers = iter([b"old", b"new"])
    caches = [Cache(str(tmp_path / "cache"), tmp_path / run) for run in ("first", "first", "second")]
    assert [cache.for_this_run(lambda _: next(answers), "http://a/index") for cache in caches] == [
        b"old",
        b"old",
        b"new",
    ]


def test_a_failure_leaves_no_entry_and_is_not_repeated_in_that_run(tmp_path):
    tries = []

    def make(path):
        tries.append(path.write_text("half"))
        raise CollectionError("It does not compile.", "Take another.")

    for run in ("first", "first", "second"):
        (tmp_path / run).mkdir(exist_ok=True)
        with pytest.raises(CollectionError, match=r"It does not compile\. Take another\."):
            Cache(str(tmp_path / "cache"), tmp_path / run).entry("a.rpm", make)
    assert (len(tries), list((tmp_path / "cache").glob("*a.rpm"))) == (2, [])


@pytest.fixture
def folder(tmp_path):
    for name in ("a.rpm", "b.rpm"):
        (tmp_path / name).write_text(name)
        bundle.add(str(tmp_path / "bundle"), {name: tmp_path / name}, [f"registry.example/{name[0]}:1"])
    return tmp_path / "bundle"


def test_a_bundle_grows_and_names_each_file_that_is_wrong(folder):
    assert (folder / "images.txt").read_text().split() == ["registry.example/a:1", "registry.example/b:1"]
    assert bundle.Bundle(str(folder)).problems() == []
    (folder / "a.rpm").write_text("other")
    (folder / "b.rpm").unlink()
    damaged, gone = map(str, bundle.Bundle(str(folder)).problems())
    assert (f"{folder}/a.rpm is damaged" in damaged, f"{folder}/b.rpm cannot be read" in gone) == (True, True)


@pytest.mark.parametrize(
    ("index", "words"),
    [
        ('{"format": 1, "fil', "bundle.json is damaged"),
        ('{"format": 2}', "Use the newer"),
        ("[]", "does not have format 1"),
        (json.dumps({"format": 1, "images": [], "files": {"../a.rpm": "0" * 64}}), "not a file's name"),
    ],
)
def test_a_bad_index_is_refused_and_never_overwritten(folder, index, words):
    (folder / "bundle.json").write_text(index)
    for use in (lambda: bundle.Bundle(str(folder)), lambda: bundle.add(str(folder), {}, [])):
        with pytest.raises(CollectionError, match=words):
            use()
    assert (folder / "bundle.json").read_text() == index


def saved(tmp_path, facts, **given):
    host = Observation("gpu-0", Settings(driver_branch=570), facts=facts)
    path = str(saved_facts.write(str(tmp_path), {"gpu-0": saved_facts.entry(host)}))
    (record,) = bundling.from_saved_facts(path, {"gpu_bundle_facts": path, "gpu_cache_dir": str(tmp_path), **given})
    bundling.plan(record, str(tmp_path), [])
    return record.plan


@pytest.mark.skipif(not shutil.which("gpgv"), reason="gpgv is not installed")
def test_saved_facts_keep_the_nodes_variables_and_no_runtime_config(tmp_path):
    plan = saved(tmp_path, fcos(44), gpu_driver_builder="localhost")
    assert (str(plan.driver), plan.method) == ("570.211.01 open", "prebuilt")
    assert plan.steps[0].operation.images[0] == "nvcr.io/nvidia/k8s-device-plugin:v0.20.0"
    assert "containerd/config.toml" not in (tmp_path / "facts.json").read_text()
    assert saved(tmp_path, fcos(44), gpu_driver_builder="localhost", gpu_driver_branch=580).driver.branch == 580


def test_saved_facts_need_a_builder_and_must_be_whole(tmp_path):
    assert "gpu_driver_builder" in str(saved(tmp_path, fcos()).blockers[0])
    assert "facts are damaged" in str(saved(tmp_path, {**fcos(), "driver": None}).blockers[0])
    with pytest.raises(CollectionError, match="no kernel release"):
        saved(tmp_path, {**fcos(), "kernel": "../6.5"})
