"""Taking a GPU's modules out of the running kernel."""

from __future__ import annotations

from typing import Any

from ._errors import NodeError
from ._paths import BOOT_UNIT, FABRIC_UNIT, PERSISTENCE_UNIT, VGPU_UNIT
from ._system import read_text, run, tail

# Each comes before those that it needs.
_NVIDIA = ("nvidia_drm", "nvidia_modeset", "nvidia_uvm", "nvidia_peermem", "nvidia")
_ALL = (*_NVIDIA, "nouveau", "nova", "nova_core")


def _rows(listing: str) -> list[list[str]]:
    return [row for row in map(str.split, listing.splitlines()) if len(row) > 3 and row[0] in _ALL]


def in_use(listing: str) -> list[str]:
    """Those in /proc/modules that a process, a console or somebody else's module holds."""
    return [
        name for name, _, count, users, *_ in _rows(listing) if count != str(len(set(users.split(",")) & set(_ALL)))
    ]


def unload_driver() -> None:
    """A module that is in use stays until a reboot."""
    for unit in (FABRIC_UNIT, VGPU_UNIT, PERSISTENCE_UNIT, BOOT_UNIT):
        run(["systemctl", "stop", unit], check=False)
    for name in _NVIDIA:
        run(["rmmod", name], check=False)


def free_gpus() -> dict[str, Any]:
    """Unload whichever driver has them. Raises NodeError if one stays."""
    loaded = {row[0] for row in _rows(read_text("/proc/modules") or "")}
    if "nvidia" in loaded:
        run(["systemctl", "stop", PERSISTENCE_UNIT], check=False)
    for name in (name for name in _ALL if name in loaded):
        result = run(["rmmod", name], check=False)
        if result.rc:
            raise NodeError(
                f"{name} has the GPU, and cannot be unloaded: {tail(result.err, 3)}\n"
                "End what uses it, and run again. While it is in use, the plan has a reboot."
            )
    return {"changed": bool(loaded)}
