"""Rebuilding an initramfs without ever leaving a broken one in its place."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any, Callable

from ._disk import sync_entries
from ._errors import NodeError
from ._system import run, which


def image_path(kernel: str, exists: Callable[[str], bool] = os.path.exists) -> str:
    debians = f"/boot/initrd.img-{kernel}"
    return debians if exists(debians) else f"/boot/initramfs-{kernel}.img"


def is_stale(image: os.stat_result | None, source: os.stat_result | None) -> bool:
    return image is not None and source is not None and image.st_mtime_ns < source.st_mtime_ns


def ensure(kernel: str, newer_than: str, timeout: int, check_mode: bool) -> dict[str, Any]:
    path = image_path(kernel)
    if not os.path.exists(path):
        raise NodeError(f"{path} does not exist, so this node does not boot in the way that its distribution does.")
    changed = is_stale(os.stat(path), os.stat(newer_than))
    if changed and not check_mode:
        candidate = f"/boot/.gpuready-initramfs-{kernel}.img"
        program = ["mkinitramfs", "-o"] if "initrd.img" in path and which("mkinitramfs") else ["dracut", "--force"]
        try:
            run([*program, candidate, kernel], timeout=timeout)
            with open(candidate, "rb") as file:
                os.fsync(file.fileno())
            os.replace(candidate, path)
            sync_entries("/boot")
        finally:
            with suppress(FileNotFoundError):
                os.unlink(candidate)
    return {"changed": changed}
