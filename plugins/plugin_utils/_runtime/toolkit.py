"""The NVIDIA Container Toolkit's own config."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils._paths import TOOLKIT_CONFIG
from .._errors import CollectionError
from .document import Document

ENVVAR_KEY = "accept-nvidia-visible-devices-envvar-when-unprivileged"
MOUNTS_KEY = "accept-nvidia-visible-devices-as-volume-mounts"
MODE = ("nvidia-container-runtime", "mode")

_VOLUME_MOUNTS = (MOUNTS_KEY,)
_RUNTIMES = ("nvidia-container-runtime", "runtimes")
_ROOT = ("nvidia-container-cli", "root")
_DEFAULT_RUNTIMES = ["runc", "crun"]


def is_operators(program: object) -> bool:
    """Whether this is a runtime or hook that the GPU Operator installed, under any toolkit.installDir."""
    return bool(re.search(r"/toolkit/nvidia-container-(?:runtime|toolkit)[^/]*$", str(program)))


def edit_toolkit_config(text: str | None, *, mode: str, low_level_runtime: str, ldconfig: str, root: str = "/") -> str:
    """The config with which a pod gets only the GPUs that it was allocated. A right one comes back as it is."""
    document = Document(text or "", TOOLKIT_CONFIG)
    runtimes = document.get(*_RUNTIMES) or _DEFAULT_RUNTIMES
    if not isinstance(runtimes, list):
        raise CollectionError(f"runtimes in {TOOLKIT_CONFIG} is not a list.", 'Write it like ["runc"].')
    wanted: dict[tuple[str, ...], Any] = {
        (ENVVAR_KEY,): False,
        _VOLUME_MOUNTS: mode != "cdi",
        ("nvidia-container-cli", "ldconfig"): "@" + ldconfig,
        # In mode "auto" every container's start loads NVML, and so hangs when the driver does. The bare hook
        # refuses to run in any mode but "legacy".
        MODE: "legacy" if mode == "hook" else "jit-cdi",
        _RUNTIMES: [low_level_runtime, *(name for name in runtimes if name != low_level_runtime)],
    }
    if (document.get(*_ROOT) or "/") != root:
        wanted[_ROOT] = root
    current = {path: document.get(*path) for path in wanted}
    # When nvidia-ctk rewrites the file, it may comment out a key that has its default value.
    current[_VOLUME_MOUNTS] = current[_VOLUME_MOUNTS] or False
    if current != wanted:
        for path, value in wanted.items():
            document.set(path, value, marked=False)
    return document.text()
