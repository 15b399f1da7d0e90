"""What we do around DKMS: switch it off while a .deb would throw our build away, and tidy up after it."""

import os
from types import SimpleNamespace

import pytest

from ansible_collections.gpuready.k8s.plugins.module_utils import _dkms
from ansible_collections.gpuready.k8s.plugins.module_utils._packages import ensure


@pytest.fixture
def switch(tmp_path, monkeypatch):
    for name in ("_TREE", "PREBUILT_DIR", "APT_DIR", "_SWITCH", "_SWITCH_TARGET"):
        monkeypatch.setattr(_dkms, name, str(tmp_path / name))
    (tmp_path / "APT_DIR").mkdir()
    (tmp_path / "_TREE/nvidia-current/1.0").mkdir(parents=True)
    (tmp_path / "_TREE/nvidia-current/1.0/source").symlink_to(tmp_path / "PREBUILT_DIR/usr/src/nvidia")
    return tmp_path / "_SWITCH"


def test_it_is_on_again_after_a_failure(switch):
    with pytest.raises(AssertionError, match="was off"), _dkms.keeping_our_build():
        assert not switch.exists(), "it was off"
    assert not os.path.lexists(switch)


def test_a_crash_leaves_it_on(switch):
    with _dkms.keeping_our_build():
        os.unlink(_dkms._SWITCH_TARGET)
        assert not switch.exists()


def test_someone_elses_switch_stays(switch):
    switch.write_text("theirs")
    with _dkms.keeping_our_build():
        pass
    assert switch.read_text() == "theirs"


def test_without_a_build_it_is_left_alone(switch):
    (switch.parent / "_TREE/nvidia-current/1.0/source").unlink()
    with _dkms.keeping_our_build():
        assert not os.path.lexists(switch)


def test_a_build_that_a_power_cut_has_emptied_is_made_again(switch, monkeypatch):
    def modules_in(tree):
        return tree / "nvidia-current/1.0/6.12/x86_64/module"

    def build(_action, tree, *_):
        folder = modules_in(switch.with_name("_OWN_TREE" if tree == _dkms._OWN_TREE else "_TREE"))
        folder.mkdir(parents=True)  # DKMS leaves one that exists as it is.
        (folder / "nvidia.ko").write_text("whole")

    for name in ("_OWN_TREE", "_OWN_SOURCES"):
        monkeypatch.setattr(_dkms, name, str(switch.with_name(name)))
    for folder in (modules_in(switch.with_name(name)) for name in ("_TREE", "_OWN_TREE")):
        folder.mkdir(parents=True)
        (folder / "nvidia.ko").touch()
    synced, source = [], switch.with_name("_OWN_SOURCES") / "nvidia-current-1.0"
    source.mkdir(parents=True)
    (source / "dkms.conf").touch()
    monkeypatch.setattr(_dkms, "_build", build)
    monkeypatch.setattr(_dkms, "_unpack_debs", lambda *_: None)
    monkeypatch.setattr(_dkms, "sync_system", lambda: synced.append(True))
    assert _dkms.prebuild("nvidia-kernel-dkms", "1.0", "6.12", None, 60)["changed"] and synced
    assert _dkms.hand_over("1.0")["changed"]
    assert (modules_in(switch.with_name("_TREE")) / "nvidia.ko").read_text() == "whole"


@pytest.mark.parametrize(
    ("package", "installed", "gone"),
    [
        ("nvidia-kernel-dkms", {}, True),
        ("nvidia-dkms-580-server", {}, True),
        ("nvidia-kernel-dkms", {"nvidia-kernel-dkms": "0.9", "nvidia-modprobe": "1.0"}, True),
        ("nvidia-kernel-dkms", {"nvidia-kernel-dkms": "1.0"}, False),
        ("nvidia-container-toolkit", {}, False),
    ],
)
def test_modules_that_dkms_has_forgotten_go_with_their_package(switch, monkeypatch, package, installed, gone):
    modules, ran = switch.with_name("modules"), []
    monkeypatch.setattr(_dkms, "_MODULES", str(modules))
    monkeypatch.setattr(_dkms, "run", ran.append)
    monkeypatch.setattr(_dkms._kernel_module, "describe", lambda _: {"version": "1.0"})
    forgotten = [modules / f"6.12/updates/dkms/nvidia-current{part}.ko.xz" for part in ("", "-uvm")]
    others = [modules / f"6.12/updates/dkms/{name}.ko.xz" for name in ("zfs", "nvidia-fs")]
    others += [modules / "6.13/updates/dkms/nvidia-current.ko.xz"]
    others += [switch.with_name("_TREE") / "nvidia-current/1.0/6.13/x86_64/module/nvidia-current.ko"]
    for path in (*forgotten, *others):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    _dkms.remove_leftovers([package], installed)
    assert [path for path in (*forgotten, *others) if not path.exists()] == (forgotten if gone else [])
    assert ran == ([["depmod", "-a", "6.12"]] if gone else [])


@pytest.mark.parametrize(
    ("enforce", "package", "has_module", "is_ours"),
    [
        ("1", "nvidia-kernel-dkms", True, True),
        ("1", "nvidia-kernel-dkms", False, False),
        ("1", "nvidia-smi", True, False),
        ("0", "nvidia-kernel-dkms", True, False),
    ],
)
def test_under_selinux_we_replace_the_modules_in_place_of_the_script(
    switch, monkeypatch, enforce, package, has_module, is_ours
):
    (switch.parent / "_TREE/nvidia-current/1.0/source").unlink()
    old, installs = switch.with_name("modules") / "6.12/updates/dkms/nvidia-current.ko.xz", []
    old.parent.mkdir(parents=True)
    (old if has_module else old.with_name("zfs.ko")).touch()
    switch.with_name("enforce").write_text(enforce)
    monkeypatch.setattr(_dkms, "_ENFORCE", str(switch.with_name("enforce")))
    monkeypatch.setattr(_dkms, "_MODULES", str(switch.with_name("modules")))
    monkeypatch.setattr(_dkms, "run", lambda _: None)
    monkeypatch.setattr(_dkms, "install", lambda version, *_: installs.append((version, old.exists())))
    with ensure.minding_dkms(SimpleNamespace(installed=lambda *_: [{"version": "0.9"}]), [package], 60):
        assert switch.exists() == is_ours
    assert installs == ([("0.9", False)] if is_ours else [])


def test_the_next_boots_kernel_gets_new_modules_too(tmp_path, monkeypatch):
    """The oldest loses its own as under the package's script, and the newest has no headers."""
    for kernel in ("6.1", "6.9", "6.12", "6.13"):
        (tmp_path / kernel / "updates/dkms").mkdir(parents=True)
        (tmp_path / kernel / "updates/dkms/nvidia.ko").touch()
        (tmp_path / kernel / ("other" if kernel == "6.13" else "build")).mkdir()
    kernels = []
    monkeypatch.setattr(_dkms, "_MODULES", str(tmp_path))
    monkeypatch.setattr(_dkms, "run", lambda _: None)
    monkeypatch.setattr(_dkms, "install", lambda _, kernel, __: kernels.append(kernel))
    _dkms.replace("1.0", "6.9", 60)
    assert kernels == ["6.9", "6.12"]
