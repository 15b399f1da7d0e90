"""Rebuilding an initramfs without ever leaving a broken one in its place."""

from __future__ import annotations

import glob
import os
from contextlib import suppress
from typing import Any, Callable

from ._disk import sync_entries
from ._errors import NodeError
from ._system import run, tail, which
from ._versions import version_key

_LIST_SECONDS = 600


def image_path(kernel: str, exists: Callable[[str], bool] = os.path.exists) -> str:
    debians = f"/boot/initrd.img-{kernel}"
    return debians if exists(debians) else f"/boot/initramfs-{kernel}.img"


def is_stale(image: os.stat_result | None, source: os.stat_result | None) -> bool:
    return image is not None and source is not None and image.st_mtime_ns < source.st_mtime_ns


def _lacks_index(path: str, kernel: str, timeout: int) -> bool:
    """mkinitramfs succeeds even where depmod has failed. Such an image can load no module, and finds no disk."""
    return f"/{kernel}/modules.dep.bin" not in run(["lsinitramfs", path], timeout=timeout).out


def _newest_kernel() -> str | None:
    kernels = (path.partition("vmlinuz-")[2] for path in glob.glob("/boot/vmlinuz-[1-9]*"))
    return max(kernels, key=version_key, default=None)


def check_next_boot(usual: str) -> None:
    """Debian's GRUB takes the newest kernel, unless its owner has chosen one. So both images count."""
    for kernel in sorted({usual, _newest_kernel() or usual}):
        _check_bootable(kernel)


def _check_bootable(kernel: str) -> None:
    """The scripts of Debian's driver packages rebuild the image too, and do not look at it."""
    path = image_path(kernel)
    if "initrd.img" in path and which("lsinitramfs") and _lacks_index(path, kernel, _LIST_SECONDS):
        raise NodeError(
            f"{path} has no modules.dep.bin, so the node would not come back from a reboot. Rebuild it with "
            f"`update-initramfs -u -k {kernel}`, and see why depmod fails there."
        )


def _build(path: str, candidate: str, kernel: str, timeout: int, generic: bool) -> None:
    if "initrd.img" not in path or not which("mkinitramfs"):
        run(["dracut", "--force", *(["--no-hostonly"] if generic else []), candidate, kernel], timeout=timeout)
        return
    complaints = run(["mkinitramfs", "-o", candidate, kernel], timeout=timeout).err
    if _lacks_index(candidate, kernel, timeout):
        raise NodeError(
            f"The new initramfs has no modules.dep.bin and would not boot, so {path} stays as it is. "
            f"mkinitramfs said:\n{tail(complaints) or 'nothing'}"
        )


def ensure(kernel: str, newer_than: str, timeout: int, generic: bool = False) -> dict[str, Any]:
    """`generic` is for an image: dracut would otherwise put in only what the builder's disks need."""
    path = image_path(kernel)
    if not os.path.exists(path):
        raise NodeError(f"{path} does not exist, so this node does not boot in the way that its distribution does.")
    changed = is_stale(os.stat(path), os.stat(newer_than))
    if changed:
        candidate = os.path.join(os.path.dirname(path), f".gpuready-initramfs-{kernel}.img")
        try:
            _build(path, candidate, kernel, timeout, generic)
            with open(candidate, "rb") as file:
                os.fsync(file.fileno())
            os.replace(candidate, path)
            sync_entries(os.path.dirname(path))
        finally:
            with suppress(FileNotFoundError):
                os.unlink(candidate)
    return {"changed": changed}
