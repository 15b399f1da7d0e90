"""Taking our edits out of a containerd config, without losing what others have built on them."""

from __future__ import annotations

from typing import Any

from ...module_utils._runtime.files import LAUNCHER_NAME
from ...module_utils._runtime.toml import Path
from .containerd_handler import BUILT_IN_RUNC, DEFAULT_NAME, LEGACY_TYPE, named_programs
from .containerd_tables import CRI_V1, CRI_V2, CRI_V3, RUNTIMES
from .document import Document, Table, leaves, lookup, starts_with
from .edit import HANDLER, SPEC_DIR
from .toolkit import is_operators

_TABLES = (CRI_V1, CRI_V2, CRI_V3)


def revert(document: Document) -> None:
    edited = document.data
    document.revert()
    original = dict(leaves(document.data))
    theirs = {
        path: value
        for path, value in leaves(edited)
        if path != ("version",) and original.get(path) != value and not _is_ours(path, value, edited, document.data)
    }
    # Without its version, whatever else the file now holds would be read as version 1.
    if "version" in edited and (theirs or document.data):
        document.set(("version",), edited["version"], marked=False)
    for path, value in theirs.items():
        document.set(path, value, marked=False)


def _is_ours(path: Path, value: Any, edited: Table, original: Table) -> bool:
    cri, key = path[:2], path[2:]
    if cri not in _TABLES:
        return False
    if str(value).endswith(f"/{LAUNCHER_NAME}") and is_operators(lookup(original, path)):
        return True
    if key[-1:] == ("runtime_type",) and _is_operators_without_type(lookup(original, path[:-1])):
        return bool(value == BUILT_IN_RUNC["runtime_type"])
    if starts_with(key, (*RUNTIMES, "runc")):
        # The built-in entry comes back only if no runtime is left in the file.
        untouched = lookup(edited, (*cri, *RUNTIMES, "runc")) == BUILT_IN_RUNC
        return untouched and not lookup(original, cri + RUNTIMES)
    if key == ("cdi_spec_dirs",):
        return bool(value == [*(lookup(original, path) or ()), SPEC_DIR])
    return starts_with(key, (*RUNTIMES, HANDLER)) or (key, value) in (
        (DEFAULT_NAME, HANDLER),
        (LEGACY_TYPE, ""),
        (("enable_cdi",), True),
    )


def _is_operators_without_type(runtime: Any) -> bool:
    if not isinstance(runtime, dict) or runtime.get("runtime_type"):
        return False
    return any(map(is_operators, named_programs(runtime).values()))


def release_launcher(document: Document, launcher: str, low_level_runtime: str) -> None:
    """Point away from the launcher where no mark is left: a program that rewrites the file drops comments."""
    for cri in _TABLES:
        runtimes = document.get(*cri, *RUNTIMES)
        for name, runtime in runtimes.items() if isinstance(runtimes, dict) else ():
            for key, program in named_programs(runtime).items() if isinstance(runtime, dict) else ():
                if program == launcher:
                    document.set((*cri, *RUNTIMES, name, *key), low_level_runtime, marked=False)
