import json

import pytest

from ansible_collections.gpuready.k8s.plugins.module_utils import _reboot
from ansible_collections.gpuready.k8s.plugins.module_utils._errors import NodeError
from ansible_collections.gpuready.k8s.plugins.module_utils._ostree import layer, staged, status

# The booted version, its number of layered packages, and what a pending deployment would bring.
CAPTURES = {
    "fcos-container-status.json": (
        "36.20220820.3.0",
        0,
        ["a change of the OS to ostree-unverified-registry:quay.io/fedora/fedora-coreos:testing-devel"],
    ),
    "fcos-with-overrides-status.json": (
        "37.20230122.3.0",
        0,
        ["a change of requested-base-removals", "package strace"],
    ),
    "workstation-status.json": ("33.21", 16, None),
    "zincati-staged.json": ("31.20200505.3.0", 0, ["a change of the OS to 31.20200517.3.0"]),
    "zincati-status-annotation.json": ("43.20251024.3.0", 0, None),
    "zincati-status.json": ("43.20251024.3.0", 0, None),
}


def test_every_capture(shared_data):
    found = {}
    for capture in (shared_data / "rpm-ostree").iterdir():
        state = status.parse(capture.read_text())
        changes = state.pending and list(staged.differences(state, [], []).values())
        found[capture.name] = (state.booted.version, len(state.booted.packages), changes)
        assert state.transaction is None
    assert found == CAPTURES


def test_zincatis_update_is_staged(shared_data):
    state = status.parse((shared_data / "rpm-ostree" / "zincati-staged.json").read_text())
    assert (state.pending.staged, state.booted.staged) == (True, False)
    assert state.pending.path.endswith(
        "/fedora-coreos/deploy/967b7b8d624e6d10ff51c2e81ef198fae966c567ac2e9b479771c693d0987949.0"
    )


def entry(booted, **fields):
    return {"osname": "os", "checksum": "c", "serial": 0, "booted": booted, **fields}


def test_a_rollback_deployment_is_not_pending():
    state = status.parse(json.dumps({"deployments": [entry(True), entry(False)], "transaction": ["Deploy", ":1", "/"]}))
    assert (state.pending, state.transaction) == (None, "Deploy")


@pytest.mark.parametrize("text", ["", "[]", '{"deployments": []}', "error: Could not connect"])
def test_no_status(text):
    with pytest.raises(NodeError, match="no booted deployment"):
        status.parse(text)


def test_kernel_arguments_are_named_without_their_values():
    state = status.parse(json.dumps({"deployments": [entry(False), entry(True)]}))
    found = staged.differences(state, ["ostree=/a"], ["ostree=/b", "token=hunter2"])
    assert list(found.values()) == ["kernel argument token"]


def change(request, arguments=()):
    fields = {"requested-packages": ["tmux", "old"], "requested-local-packages": ["local-1.0-1.x86_64"]}
    base = status.parse(json.dumps({"deployments": [entry(True, **fields)]})).booted
    return layer.plan_change(request, {name: name for name in request.packages}, base, list(arguments))


def test_only_what_is_missing_is_asked_for():
    request = layer.Request(["tmux", "new"], ["a=1", "b=2"], replaces=["old", "never-there"])
    assert change(request, ["a=1", "b=1"]) == layer.Change({"new": "new"}, ["old"], ["b=2"], [])


def test_only_what_is_there_is_removed():
    request = layer.Request(["local", "new"], ["a=1", "b=2"], state="absent")
    assert change(request, ["a=1", "b=1"]) == layer.Change({}, ["local-1.0-1.x86_64"], [], ["a=1"])


@pytest.mark.parametrize("fields", [{"finalization-locked": True}, {}], ids=["before 2024.6", "later"])
def test_a_staged_deployment_is_finalized_whatever_the_status_says_of_its_lock(monkeypatch, fields):
    state = status.parse(json.dumps({"deployments": [entry(False, staged=True, **fields), entry(True)]}))
    monkeypatch.setattr(_reboot, "is_ostree", lambda: True)
    monkeypatch.setattr(status, "read", lambda: state)
    monkeypatch.setattr(staged, "unrecorded", lambda _: {})
    assert _reboot._command(True, None)[1:] == ["finalize-deployment", "--allow-missing-checksum", "--allow-unlocked"]


@pytest.mark.parametrize("options", [{"unstage": True}, {"state": "absent", "replaces": ["old"]}])
def test_options_that_would_be_ignored_are_refused(options):
    with pytest.raises(NodeError, match=next(reversed(list(options)))):
        layer.Layer(layer.Request(["tmux"], [], **options), check_mode=True)
