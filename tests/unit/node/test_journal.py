import json
import os
import re

import pytest

from ansible_collections.gpuready.k8s.plugins.module_utils import _disk, _dkms, _host_files, _lock
from ansible_collections.gpuready.k8s.plugins.module_utils._errors import NodeError
from ansible_collections.gpuready.k8s.plugins.module_utils._journal import restore_points, store, transactions
from ansible_collections.gpuready.k8s.plugins.module_utils._system import boot_id


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    folder = tmp_path / "state"
    monkeypatch.setattr(store, "JOURNAL", str(folder / "journal.json"))
    monkeypatch.setattr(_lock, "LOCK", str(folder / "lock.json"))
    monkeypatch.setattr(restore_points, "GPU_FEATURES", str(tmp_path / "features/gfd"))
    monkeypatch.setattr(restore_points, "is_ostree", lambda: False)
    monkeypatch.setattr(_dkms, "tidy_up", lambda: None)
    monkeypatch.setattr(_disk, "_SYSTEM", ("/dev/shm",))
    return folder


def change(path, **entry):
    restore_points.begin([], [], anew=False)
    restore_points.arm()
    _host_files.ensure([{"path": str(path), **entry}], check_mode=False)


def restore(point):
    return restore_points.restore(point, None, 60)


def test_an_uninstall_takes_up_what_a_lost_journal_had(tmp_path):
    ours, link = tmp_path / "gpuready.conf", tmp_path / "their-name.service"
    ours.write_text("from before the loss")
    link.symlink_to("/dev/null")
    change(ours, content="from after it")
    restore_points.close()
    restore_points.uninstall([str(ours), str(link)], [], 60)
    assert not os.path.lexists(ours) and not os.path.lexists(link)


def test_the_journal_is_on_the_disk_before_a_change_and_the_change_before_its_end(state, tmp_path, monkeypatch):
    events, path = [], tmp_path / "config"

    def note(what):
        events.append((what, path.exists(), store.is_armed(store.read())))

    monkeypatch.setattr(os, "fsync", lambda descriptor: note(os.readlink(f"/proc/self/fd/{descriptor}")))
    monkeypatch.setattr(store, "sync_system", lambda: note("all"))
    change(path, content="ours")
    assert events.index((str(state), False, True)) < events.index((str(tmp_path), True, True))
    events.clear()
    restore_points.close()
    assert (events[0], events[-1]) == (("all", True, True), (str(state), True, False))


def test_a_rollback_goes_back_one_change_and_an_uninstall_all(tmp_path):
    path = tmp_path / "config"
    path.write_bytes(b"\xef\xbb\xbftheirs\r\n\xff")
    path.chmod(0o640)
    change(path, content="first", mode="0600")
    restore_points.close()
    change(path, content="second")
    restore("pending")
    assert path.read_text() == "first"
    restore("original")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"\xef\xbb\xbftheirs\r\n\xff", 0o640)


def test_an_interrupted_change_and_its_sequel_are_one(tmp_path):
    change(tmp_path / "new/deep/file", content="first")
    change(tmp_path / "new/deep/file", content="second")
    change(tmp_path / "new/link", link="/dev/null")
    restore("pending")
    assert os.listdir(tmp_path) == ["state"]


def test_what_someone_has_edited_since_stays(tmp_path):
    path = tmp_path / "config"
    change(path, content="ours")
    path.write_text("ours, edited")
    assert (restore("pending")["kept"], path.read_text()) == ([str(path)], "ours, edited")


def test_an_edit_between_two_of_ours_is_not_lost(tmp_path):
    path = tmp_path / "config"
    path.write_text("a")
    change(path, content="a ours")
    restore_points.close()
    path.write_text("a ours theirs")
    change(path, content="a ours theirs ours")
    assert (restore("original")["kept"], path.read_text()) == ([str(path)], "a ours theirs ours")
    restore("pending")
    assert path.read_text() == "a ours theirs"


@pytest.mark.parametrize("staged", [None, "driver 550"])
def test_preparations_go_unless_they_are_to_wait(tmp_path, staged):
    restore_points.begin([], [], anew=False)
    _host_files.ensure([{"path": str(tmp_path / "a.repo"), "content": ""}], check_mode=False)
    restore_points.leave(staged, 60)
    assert (tmp_path / "a.repo").exists() == bool(store.read()["pending"]) == bool(staged)


@pytest.mark.parametrize(
    ("text", "words"),
    [('{"format": 2}', "has format 2"), ("{", "damaged"), ("[]", "damaged"), ('{"format": 1}', "damaged")],
)
def test_a_journal_that_cannot_be_read_is_not_overwritten(state, text, words):
    state.mkdir()
    (state / "journal.json").write_text(text)
    with pytest.raises(NodeError, match=words):
        restore_points.begin([], [], anew=False)
    assert (state / "journal.json").read_text() == text


def full_journal(tmp_path):
    (tmp_path / "config").write_text("theirs")
    change(tmp_path / "config", content="ours")
    journal = store.read()
    journal["pending"]["files"] = {"/etc/a": journal["pending"]["files"][str(tmp_path / "config")]}
    journal["pending"]["runtime"] = {"name": "crio", "unit": None, "paths": ["/etc/a"], "restart": True}
    journal["transaction"] = {"before": [["a", "1", "2"]], "names": ["a"], "boot_id": "b", "pid": 1, "started": 1}
    return store.parse("\ufeff" + json.dumps(journal))


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        (["format"], "1", ".format is not an integer"),
        (["format"], 0, "there is no format 0"),
        (["runs"], None, ".runs is not an integer"),
        (["original", "requests"], "akmod-nvidia", ".original.requests is not a list"),
        (["original", "packages"], {"dkms": 3}, '.original.packages["dkms"] is not a string'),
        (["pending"], {}, ".pending.files is missing"),
        (["pending", "runtime", "restart"], "no", ".restart is not true or false"),
        (["pending", "files", "/etc/a", "before"], {"mode": 420}, ".before.base64 is missing"),
        (["pending", "files", "/etc/a", "before", "base64"], "dGhl.aXJz", ".before.base64 is not base64"),
        (["pending", "files", "/etc/a", "before", "mode"], "0644", ".before.mode is not an integer"),
        (["transaction", "before"], [["a"]], ".transaction.before[0] does not have 3 items"),
    ],
)
def test_a_wrong_value_in_the_journal_is_named(tmp_path, path, value, words):
    journal = parent = full_journal(tmp_path)
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    with pytest.raises(NodeError, match=f"is damaged .*{re.escape(words)}"):
        store.parse(json.dumps(journal))


def test_a_journal_that_is_cut_anywhere_is_damaged(tmp_path):
    text = json.dumps(full_journal(tmp_path))
    for length in range(len(text)):
        with pytest.raises(NodeError, match="is damaged"):
            store.parse(text[:length])


def test_a_journal_that_does_not_open_is_not_taken_for_a_new_one(state):
    (state / "journal.json").mkdir(parents=True)
    with pytest.raises(NodeError, match="cannot be read"):
        store.read()


def take(name, first=True, **as_read):
    as_read = {"boot_id": boot_id(), "runs": 0, "dead_run": None, **as_read}
    return _lock.take({"id": name}, 60, as_read if first else None)["taken"]


def test_one_run_at_a_time():
    assert (take("a"), take("b"), take("a", first=False)) == (True, False, True)
    _lock.release({"id": "b"})
    assert not take("b")
    _lock.release({"id": "a"})
    assert take("b")


def test_a_lock_that_has_expired_passes_on_and_its_old_holder_notices(state):
    take("a")
    lock = json.loads((state / "lock.json").read_text())
    (state / "lock.json").write_text(json.dumps({**lock, "expires": lock["expires"] - 62}))
    assert (take("b"), take("a", first=False)) == (True, False)
    _lock.release({"id": "b"})
    assert not take("a", first=False)


def lock_text(**changes):
    return json.dumps({"format": 1, "run": {"id": "a", "pid": 7, "table": "t"}, "expires": 2**40, **changes})


def write_lock(state, text):
    state.mkdir()
    (state / "lock.json").write_text(text, encoding="utf-8")


@pytest.mark.parametrize(
    "text",
    ["", "\0" * 9, "[]", lock_text()[:-9], lock_text(run=[]), lock_text(run={"id": None})]
    + [lock_text(expires=value) for value in (None, "soon", float("inf"), float("nan"))],
)
def test_a_damaged_lock_locks_nothing(state, text):
    write_lock(state, text)
    assert (_lock.holder(), take("b")) == (None, True)


@pytest.mark.parametrize("text", ["\ufeff" + lock_text(), lock_text(expires=str(2**40))])
def test_a_lock_that_was_saved_in_another_way_holds(state, text):
    write_lock(state, text)
    assert (_lock.holder()["run"]["table"], take("b")) == ("t", False)


@pytest.mark.parametrize("pid", [None, "7", 7.0, -7, 2**70])
def test_a_lock_without_a_usable_pid_holds_until_it_expires(state, pid):
    write_lock(state, lock_text(run={"id": "a", "pid": pid, "table": "t"}))
    assert ("table" in _lock.holder()["run"], take("b")) == (False, False)


def test_a_newer_lock_is_not_overwritten(state):
    write_lock(state, '{"format": 2}')
    with pytest.raises(NodeError, match="has format 2"):
        take("b")
    assert (state / "lock.json").read_text() == '{"format": 2}'


def test_a_dead_runs_lock_is_broken_only_by_name():
    take("a")
    assert (take("b", dead_run="c"), take("b", dead_run="a")) == (False, True)


def test_a_plan_from_before_another_run_or_a_reboot_gets_no_lock():
    assert not take("a", boot_id="earlier")
    restore_points.begin([], [], anew=False)
    assert (take("a"), take("a", runs=1)) == (False, True)


def test_what_was_rolled_back_is_not_ours_to_uninstall(tmp_path):
    change(tmp_path / "config", content="the same")
    restore_points.begin(["akmod-nvidia"], [], anew=False)
    restore("pending")
    (tmp_path / "config").write_text("the same")
    assert (restore("original")["restored"], store.read()["original"]["requests"]) == ([], [])


@pytest.mark.parametrize("name", ["kernel-devel", "kernel-uek-devel", "kernel-rt-devel", "kernel-64k-devel"])
def test_the_headers_of_two_kernels_are_two_packages(name):
    assert len(transactions._versions([[name, "5.15.0", "205"], [name, "5.15.0", "206"]])) == 2
