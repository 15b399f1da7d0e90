"""Which release gpu_update_os fetches. The versions are the stable stream's barriers, and one later release."""

import json
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from samples import blocker, fcos, observe, plan, step, with_driver

from ansible_collections.gpuready.k8s.plugins.module_utils._errors import NodeError
from ansible_collections.gpuready.k8s.plugins.module_utils._ostree import layer, status, stream
from ansible_collections.gpuready.k8s.plugins.module_utils._system import Result
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan.host import plan_host
from ansible_collections.gpuready.k8s.plugins.plugin_utils._platforms.ostree import os_update

IMAGE = "quay.io/fedora/fedora-coreos"
REMOTE, SIGNED = "fedora:fedora/x86_64/coreos/stable", f"ostree-image-signed:docker://{IMAGE}:stable"
F39, F41, BRIDGE, LAST_COMMIT = "39.20240407.3.0", "41.20250331.3.0", "42.20250929.3.0", "42.20251012.3.0"
F44, F45, DEAD_END = "44.20260707.3.1", "45.20261201.3.0", "44.20260801.3.0"
COMMITS = (F39, "40.20241019.3.0", F41, "42.20250818.3.0", BRIDGE, LAST_COMMIT)
ON_THE_BRIDGE = f"ostree-remote-image:fedora:docker://{IMAGE}@sha256:{BRIDGE}"
UNKNOWN_KEY = "failed to invoke method OpenImage: None of the signatures were accepted"


def facts_of(version, origin):
    facts = with_driver(fcos(int(version[:2])))
    facts["ostree"]["booted"].update(version=version, origin=origin)
    return facts


def graph(url, _proxy):
    images = "oci=true" in url
    dead = {"org.fedoraproject.coreos.updates.deadend": "true"}
    nodes = [
        {"version": v, "metadata": dead if v == DEAD_END else {}, "payload": f"{IMAGE}@sha256:{v}" if images else v}
        for v in ((*COMMITS, F44, DEAD_END, F45) if images else COMMITS)
    ]
    return json.dumps({"nodes": nodes, "edges": []})


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    """Runs the planned fetch, and returns rpm-ostree's commands. A release has the keys of the next two."""
    monkeypatch.setattr(stream, "POLICY", str(tmp_path / "policy.json"))
    monkeypatch.setattr(stream, "OPT_OUTS", (str(tmp_path / "opt-out.stamp"),))
    monkeypatch.setattr(stream, "KEY_DIRS", (str(tmp_path),))
    monkeypatch.setattr(stream._proxy, "adopt", lambda: None)
    monkeypatch.setattr(stream._http, "text", graph)

    def run(version, origin, errors=(), url="https://ostree.fedoraproject.org", keys=3):
        names = [f"RPM-GPG-KEY-fedora-{int(version[:2]) + ahead}-primary" for ahead in range(keys)]
        for name in names:
            (tmp_path / name).touch()
        if version >= BRIDGE:
            (tmp_path / "policy.json").write_text(json.dumps({"keyPaths": names}))
        taken, errors = [], list(errors)

        def transact(_self, *words):
            taken.append([word for word in words if word not in ("--bypass-driver", "--lock-finalization")])
            if errors:
                raise NodeError(errors.pop(0))

        monkeypatch.setattr(stream, "run", lambda _: Result(0, f"{url}\n", ""))
        monkeypatch.setattr(layer.Layer, "_transact", transact)
        planned = plan(facts_of(version, origin), gpu_update_os=True, gpu_driver_method="packages")
        followed = stream.Stream(**step(planned, "driver.fetch").operation.stream)
        base = status.Deployment(0, "", version, "aaa", origin, [], [], {}, False, False)
        state = SimpleNamespace(booted=base, next_boot=base, pending=None, transaction=None)
        monkeypatch.setattr(status, "read", lambda: state)
        monkeypatch.setattr(layer, "staged", Mock(**{"unrecorded.return_value": []}))
        monkeypatch.setattr(layer, "zincati", Mock())
        layer.Layer(layer.Request(), check_mode=False).update_base(followed)
        return taken

    return run


@pytest.mark.parametrize(
    ("version", "origin", "command"),
    [
        (F39, REMOTE, ["deploy", "--skip-branch-check", f"revision={F41}"]),
        (F41, REMOTE, ["rebase", ON_THE_BRIDGE]),
        ("42.20250818.3.0", f"ostree-remote-registry:fedora:{IMAGE}:stable", ["rebase", ON_THE_BRIDGE]),
        (BRIDGE, ON_THE_BRIDGE, ["rebase", SIGNED]),
        (LAST_COMMIT, REMOTE, ["rebase", SIGNED]),
        (F44, SIGNED, ["upgrade"]),
    ],
)
def test_every_node_moves_toward_the_signed_image_and_verifies_what_it_takes(fetch, version, origin, command):
    assert fetch(version, origin) == [command]


@pytest.mark.parametrize(("origin", "command"), [(REMOTE, ["rebase", SIGNED]), (SIGNED, ["deploy"])])
def test_a_node_without_the_newest_key_goes_as_far_as_its_keys_reach(fetch, origin, command):
    assert fetch(LAST_COMMIT, origin, [UNKNOWN_KEY])[1:] == [[*command, f"sha256:{F44}"]]


@pytest.mark.parametrize("errors", [["No space left on device"], [UNKNOWN_KEY] * 2])
def test_other_failures_stand(fetch, errors):
    with pytest.raises(NodeError, match=errors[-1]):
        fetch(LAST_COMMIT, REMOTE, errors)


def test_a_source_that_the_administrator_chose_stays(fetch, tmp_path):
    assert fetch(F41, REMOTE, url="https://mirror.example/ostree") == [["upgrade"]]
    assert fetch(F41, f"ostree-remote-registry:fedora:{IMAGE}-derived:stable") == [["upgrade"]]
    (tmp_path / "opt-out.stamp").touch()
    assert fetch(F41, REMOTE) == [["upgrade"]]
    pinned = facts_of(F44, f"ostree-image-signed:docker://{IMAGE}@sha256:00")
    assert "follows no stream" in blocker(plan(pinned, gpu_update_os=True, gpu_driver_method="packages"))


def test_lost_keys_and_a_graph_that_is_none_are_named(fetch, monkeypatch):
    with pytest.raises(NodeError, match=f"no signing key for any release of stable after {F39}"):
        fetch(F39, REMOTE, keys=1)
    monkeypatch.setattr(stream._http, "text", lambda *_: "<html>Please log in</html>")
    with pytest.raises(NodeError, match="coreos_graph in gpu_mirrors"):
        fetch(F39, REMOTE)


@pytest.mark.parametrize(("fetched", "is_told"), [(BRIDGE, True), (F44, False)])
def test_a_node_that_got_only_part_of_the_way_is_told_to_go_on(fetched, is_told):
    facts = facts_of(F41, REMOTE)
    facts["ostree"]["pending"] = {**facts["ostree"]["booted"], "base": "bbb", "version": fetched}
    node = observe(facts, gpu_update_os=True, gpu_driver_method="packages")
    node.os_fetched = True
    assert ["Run again" in notice for notice in os_update.notices(node)] == [True] * is_told


@pytest.mark.parametrize("more", [[], ["nvidia-container-toolkit-1.20.1-1"]])
def test_a_staged_update_that_has_a_toolkit_which_is_no_longer_wanted_is_refused(more):
    facts = facts_of(F41, REMOTE)
    booted = facts["ostree"]["booted"]
    facts["ostree"]["pending"] = {**booted, "base": "bbb", "version": F44, "packages": [*booted["packages"], *more]}
    node = observe(facts, gpu_update_os=True, gpu_driver_method="prebuilt")
    node.os_fetched = True
    causes = [error.cause for error in plan_host(node).blockers]
    assert ["also changes the toolkit" in cause for cause in causes] == [True] * len(more), causes
