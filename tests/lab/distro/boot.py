"""What happens between a node's shutdown and its next start: ostree's finalization, and the boot loader."""

import contextlib
import shutil
from pathlib import Path
from typing import NamedTuple

from lab.shell import run

from . import flatcar
from .standins import grub, initramfs
from .standins.sysroot import STATE, Sysroot


class Boot(NamedTuple):
    kernel: str
    cmdline: str
    usr_layer: Path | None  # to be overlaid read-only on /usr
    nouveau_in_initramfs: bool  # the initramfs loads nouveau, unless the command line forbids it
    usr_is_read_only: bool = False  # without a layer


def prepare_boot(root: Path) -> Boot:
    """Call before every boot, while the node is stopped."""
    if (root / flatcar.RELEASE).exists():
        flatcar.link_extensions(root)
        return Boot(flatcar.KERNEL, flatcar.PLATFORM.kargs, None, nouveau_in_initramfs=False, usr_is_read_only=True)
    return _boot_ostree(root) if (root / STATE).exists() else _boot_grub(root)


def _boot_grub(root):
    entry = grub.Menu.load(root).default
    cmdline = " ".join([f"BOOT_IMAGE={entry.kernel}", *entry.args])
    loads_nouveau = initramfs.loads(root / entry.initrd.lstrip("/"), "nouveau")
    return Boot(entry.kernel.removeprefix("/boot/vmlinuz-"), cmdline, None, loads_nouveau)


def _boot_ostree(root):
    sysroot = Sysroot(root)
    previous, chosen = sysroot.booted, sysroot.deployments[0]
    if chosen.staged and (chosen.locked or sysroot.lock_file.exists()):
        del sysroot.deployments[0]
        chosen = sysroot.deployments[0]
    elif chosen.staged:
        chosen.staged = False
        sysroot.deployments = [one for one in sysroot.deployments if one in (chosen, previous) or one.pinned]
    if chosen is not previous:
        _switch_etc(sysroot.tree(previous), sysroot.tree(chosen), root / "etc")
    sysroot.booted_name = chosen.name
    sysroot.save()
    kernel = sysroot.commits[chosen.base]["kernel"]
    image = f"BOOT_IMAGE=(hd0,gpt3)/ostree/{chosen.osname}-{chosen.base}/vmlinuz-{kernel}"
    return Boot(kernel, f"{image} {chosen.options}", sysroot.tree(chosen) / "usr", True)


def _switch_etc(old, new, etc):
    """Each deployment has an /etc of its own, which is merged from its predecessor's only once. /etc/lab is shared."""
    shutil.rmtree(old / "etc", ignore_errors=True)
    run("cp", "--archive", etc, old / "etc")
    if not (new / "etc").exists():
        _merge_etc(old / "usr/etc", new / "usr/etc", etc)
        return
    shutil.rmtree(new / "etc/lab")
    run("rm", "-r", *(path for path in etc.iterdir() if path.name != "lab"))
    run("cp", "--archive", "--no-target-directory", new / "etc", etc)


def _merge_etc(old, new, etc):
    """A file or folder follows the new defaults, unless the administrator made, changed or removed it."""
    for name in {path.relative_to(top) for top in (old, new) for path in top.rglob("*") if _content(path) is not None}:
        if _content(etc / name) != _content(old / name):
            continue
        (etc / name).unlink(missing_ok=True)
        if _content(new / name) is not None:
            (etc / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(new / name, etc / name, follow_symlinks=False)
    for name in sorted((path.relative_to(old) for path in old.rglob("*") if path.is_dir()), reverse=True):
        if not (new / name).exists():
            with contextlib.suppress(OSError):
                (etc / name).rmdir()


def _content(path):
    if path.is_symlink():
        return path.readlink()
    return path.read_bytes() if path.is_file() else None
