import json

import pytest

from ansible_collections.gpuready.k8s.plugins.module_utils._runtime import runtimes
from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan.runtime import operator_toolkit

RUNTIME = "docker"
RELEASE = "20.10.27"
TOOLKIT = "/usr/local/nvidia/toolkit/nvidia-container-runtime"
LAYOUTS = {
    "empty": "",
    "empty object": "{ }\n",
    "one line": '{"debug":true}',
    "tabs": '{\n\t"runtimes": {},\n\t"default-runtime": "runc"\n}\n',
    "null": '{"runtimes": null}\n',
    "another runtime": '{\n  "runtimes": {"kata": {"path": "/k"}}\n}\n',
    "adopted": '{\n    "runtimes": {\n        "nvidia": {"args": [], "path": "nvidia-container-runtime"}\n    }\n}',
    "proxy login": '{\n  "proxies": {"http-proxy": "http://me:hunter2@proxy:3128"}\n}\n',
}


def load(text):
    return json.loads(text.removeprefix("\ufeff") or "{}")


def there_and_back(tree, original):
    tree.write(original)
    before, old = tree.snapshot(), load(original)
    edit = tree.apply(RELEASE)
    assert (edit.mode, edit.handler, edit.restart_needed, edit.low_level_runtime) == ("handler", None, True, "runc")
    handlers = {**(old.get("runtimes") or {}), "nvidia": {"path": tree.LAUNCHER}}
    assert load(tree.read()) == {**old, "default-runtime": "nvidia", "runtimes": handlers}
    assert tree.read().count("\r\n") == (tree.read().count("\n") if "\r" in original else 0)
    assert "hunter2" not in str(edit)
    assert not tree.plan(RELEASE, always=True).changed
    assert tree.apply(RELEASE, "absent").restart_needed
    assert tree.snapshot() == before


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tree, layout, spell):
    there_and_back(tree, spell(LAYOUTS[layout]))


def test_real_configs(tree, shared_data, spell):
    samples = sorted(shared_data.glob("runtime-configs/docker-*"))
    assert samples
    for sample in samples:
        there_and_back(tree, spell(sample.read_text()))


def test_a_file_that_we_created_goes_unless_others_added_to_it(tree):
    tree.apply(RELEASE)
    tree.apply(RELEASE, "absent")
    assert tree.snapshot() == {}
    tree.apply(RELEASE)
    tree.write(json.dumps({**load(tree.read()), "debug": True}))
    assert not tree.plan(RELEASE).changed
    tree.apply(RELEASE, "absent")
    assert load(tree.read()).items() >= {"debug": True}.items()
    assert "nvidia" not in tree.read()


def test_the_old_default_stays_the_low_level_runtime(tree):
    crun = {"path": "/usr/bin/crun", "runtimeArgs": ["--debug"]}
    tree.write(json.dumps({"default-runtime": "crun", "runtimes": {"crun": crun}}))
    assert tree.apply(RELEASE).low_level_runtime == "/usr/bin/crun"
    assert load(tree.read())["runtimes"]["nvidia"] == {**crun, "path": tree.LAUNCHER}


def test_the_operators_runtimes_are_taken_over(tree):
    handlers = {"nvidia": {"args": [], "path": TOOLKIT}, "nvidia-cdi": {"args": [], "path": f"{TOOLKIT}.cdi"}}
    tree.write(json.dumps({"default-runtime": "nvidia", "runtimes": handlers}, indent=4))
    before = tree.snapshot()
    assert operator_toolkit({"runtime": tree.observe(RELEASE)})
    assert tree.apply(RELEASE).low_level_runtime == "runc"
    assert not operator_toolkit({"runtime": tree.observe(RELEASE)})
    tree.apply(RELEASE, "absent")
    assert tree.snapshot() == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"debug": true,}', "not valid JSON"),
        ("[]", "not a JSON object"),
        ('{"runtimes": {}, "runtimes": {}}', "twice"),
        ('{"runtimes": ["nvidia"]}', "not an object"),
        ('{"default-runtime": "io.containerd.kata.v2"}', "has no path"),
        ("{}".encode("utf-16"), "UTF-16"),
    ],
)
def test_refusals(tree, text, cause):
    tree.write(text)
    with pytest.raises(CollectionError, match=cause):
        tree.plan(RELEASE)


def test_an_option_that_would_stop_dockerd(tree):
    tree.start("/usr/bin/dockerd-current --add-runtime docker-runc=/usr/libexec/docker/docker-runc-current", "docker")
    with pytest.raises(CollectionError, match="--add-runtime"):
        tree.plan("1.13.1")


def test_docker_is_chosen_over_the_containerd_that_serves_it(tree):
    tree.start("/usr/bin/dockerd", "docker")
    tree.write("containerd", "/proc/30/comm")
    tree.write("/usr/bin/containerd\0", "/proc/30/cmdline")
    assert runtimes.observe(str(tree.root))["name"] == "containerd"
    tree.write("", "/run/dockershim.sock")
    assert runtimes.observe(str(tree.root))["name"] == "docker"


@pytest.mark.parametrize("text", ['{"changes": null}', '{"changes": [{}]}'])
def test_a_damaged_undo_file_is_named(tree, text):
    tree.write(text, "/etc/docker/gpuready-undo.json")
    with pytest.raises(CollectionError, match=r"gpuready-undo\.json is damaged"):
        tree.plan("27.1.0", "absent")


def test_a_newer_record_of_our_changes_is_not_guessed_at(tree):
    tree.write("{}")
    tree.apply(RELEASE)
    (record,) = tree.root.rglob("*undo.json")
    record.write_text('{"format": 2}')
    with pytest.raises(CollectionError, match="has format 2"):
        tree.plan(RELEASE, "absent")
