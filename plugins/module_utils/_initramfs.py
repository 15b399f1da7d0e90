"""Rebuilding an initramfs without ever leaving a broken one in its place."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any, Callable

from ._disk import sync_entries
from ._errors import NodeError
from ._system import run, tail, which


def image_path(kernel: str, exists: Callable[[str], bool] = os.path.exists) -> str:
    debians = f"/boot/initrd.img-{kernel}"
    return debians if exists(debians) else f"/boot/initramfs-{kernel}.img"


def is_stale(image: os.stat_result | None, source: os.stat_result | None) -> bool:
    return image is not None and source is not None and image.st_mtime_ns < source.st_mtime_ns


def _build(path: str, candidate: str, kernel: str, timeout: int) -> None:
    if "initrd.img" not in path or not which("mkinitramfs"):
        run(["dracut", "--force", candidate, kernel], timeout=timeout)
        return
    complaints = run(["mkinitramfs", "-o", candidate, kernel], timeout=timeout).err
    # It succeeds even where depmod has failed. Such an image can load no module, and finds no disk.
    if f"/{kernel}/modules.dep.bin" not in run(["lsinitramfs", candidate], timeout=timeout).out:
        raise NodeError(
            f"The new initramfs has no modules.dep.bin and would not boot, so {path} stays as it is. "
            f"mkinitramfs said:\n{tail(complaints) or 'nothing'}"
        )


def ensure(kernel: str, newer_than: str, timeout: int, check_mode: bool) -> dict[str, Any]:
    path = image_path(kernel)
    if not os.path.exists(path):
        raise NodeError(f"{path} does not exist, so this node does not boot in the way that its distribution does.")
    changed = is_stale(os.stat(path), os.stat(newer_than))
    if changed and not check_mode:
        candidate = os.path.join(os.path.dirname(path), f".gpuready-initramfs-{kernel}.img")
        try:
            _build(path, candidate, kernel, timeout)
            with open(candidate, "rb") as file:
                os.fsync(file.fileno())
            os.replace(candidate, path)
            sync_entries(os.path.dirname(path))
        finally:
            with suppress(FileNotFoundError):
                os.unlink(candidate)
    return {"changed": changed}
