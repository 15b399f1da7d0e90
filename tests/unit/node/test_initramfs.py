"""Debian's mkinitramfs succeeds even where depmod has failed, and a node does not boot from that image."""

import os

import pytest

from ansible_collections.gpuready.k8s.plugins.module_utils import _initramfs, _reboot
from ansible_collections.gpuready.k8s.plugins.module_utils._errors import NodeError
from ansible_collections.gpuready.k8s.plugins.module_utils._system import Result

MODULES = "usr/lib/modules/6.12/kernel/drivers/block/virtio_blk.ko.xz\nusr/lib/modules/6.12/modules.builtin.bin\n"
INDEX = "usr/lib/modules/6.12/modules.dep.bin\n"


@pytest.fixture
def rebuild(tmp_path, monkeypatch):
    """An image is here the list of its files."""
    programs = {
        "mkinitramfs": f'cp {tmp_path}/next "$2"; echo "depmod: FATAL: no access" >&2',
        "lsinitramfs": 'cat "$1"',
    }
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    image = tmp_path / "boot/initrd.img-6.12"
    image.parent.mkdir()
    image.write_text("old")
    os.utime(image, (0, 0))
    monkeypatch.setattr(_initramfs, "image_path", lambda _: str(image))

    def rebuild(listing):
        (tmp_path / "next").write_text(listing)
        return _initramfs.ensure("6.12", str(tmp_path / "next"), 60)

    return rebuild


def boot(tmp_path):
    return [path.read_text() for path in (tmp_path / "boot").iterdir()]


def test_an_image_without_its_modules_index_does_not_replace_the_old_one(rebuild, tmp_path):
    with pytest.raises(NodeError, match=r"(?s)would not boot.*depmod: FATAL: no access"):
        rebuild(MODULES)
    assert boot(tmp_path) == ["old"]


def test_a_whole_one_does(rebuild, tmp_path):
    assert rebuild(MODULES + INDEX) == {"changed": True}
    assert boot(tmp_path) == [MODULES + INDEX]


@pytest.mark.usefixtures("rebuild")
@pytest.mark.parametrize(("listing", "reboots"), [(MODULES, 0), (MODULES + INDEX, 1)])
def test_a_node_is_not_rebooted_into_such_an_image_from_a_packages_script(tmp_path, monkeypatch, listing, reboots):
    (tmp_path / "boot/initrd.img-6.12").write_text(listing)
    commands = []
    monkeypatch.setattr(_initramfs, "_newest_kernel", lambda: None)
    monkeypatch.setattr(_reboot, "is_ostree", lambda: False)
    monkeypatch.setattr(_reboot, "running_kernel", lambda: "6.12")
    monkeypatch.setattr(_reboot, "run", lambda argv, check: commands.append(argv) or Result(0, "", ""))
    refusal = _reboot.start(into_deployment=False, into=None).get("refused", "")
    assert (commands, "would not come back" in refusal) == ([["systemctl", "reboot"]] * reboots, not reboots)


@pytest.mark.usefixtures("rebuild")
def test_the_newest_kernels_image_counts_too(tmp_path, monkeypatch):
    (tmp_path / "boot/initrd.img-6.12").write_text(MODULES + INDEX)
    (tmp_path / "boot/initrd.img-6.13").write_text(MODULES)
    monkeypatch.setattr(_initramfs, "image_path", lambda kernel: f"{tmp_path}/boot/initrd.img-{kernel}")
    monkeypatch.setattr(_initramfs, "_newest_kernel", lambda: "6.13")
    with pytest.raises(NodeError, match=r"initrd\.img-6\.13 has no modules"):
        _initramfs.check_next_boot("6.12")
