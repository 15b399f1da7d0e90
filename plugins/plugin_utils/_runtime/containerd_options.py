"""A handler's `options`, whose keys containerd takes in several spellings. Kubespray writes `binaryName`."""

from __future__ import annotations

from typing import Any

from .document import Table


def spellings(runtime: Table, name: str) -> Table:
    """Every option of this name, with its value."""
    options = runtime.get("options")
    found = options.items() if isinstance(options, dict) else ()
    return {key: value for key, value in found if key.lower() == name.lower()}


def deciding_key(runtime: Table, name: str, release: tuple[int, ...]) -> str | None:
    """containerd 2 reads all spellings in sorted order. Before that it takes the first of four that it finds."""
    found = spellings(runtime, name)
    if release >= (2, 0):
        return max(found, default=None)
    return next((key for key in (name, name.lower(), name.upper(), name[0].lower() + name[1:]) if key in found), None)


def value(runtime: Table, name: str, release: tuple[int, ...]) -> Any:
    key = deciding_key(runtime, name, release)
    return runtime["options"][key] if key else None
