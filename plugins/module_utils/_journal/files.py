"""Files in a restore point: what they were, and which later states are our doing."""

from __future__ import annotations

import base64
import hashlib
import os
import stat
from contextlib import suppress
from typing import Container, Iterable, Mapping

from .._system import make_directory, read_bytes, write_atomic
from . import store
from .types import FileEntry, FileState, Journal, RestorePoint

_ABSENT = "absent"


def _state(path: str) -> FileState | None:
    if os.path.islink(path):
        return {"link": os.readlink(path)}
    data = read_bytes(path)
    if data is None:
        return None
    return {"base64": base64.b64encode(data).decode(), "mode": stat.S_IMODE(os.stat(path).st_mode)}


def content_of(state: FileState | None) -> bytes | None:
    return base64.b64decode(state["base64"]) if state and "base64" in state else None


def digest(data: bytes | None = None, link: str | None = None) -> str:
    if link is not None:
        return f"link:{link}"
    return _ABSENT if data is None else f"sha256:{hashlib.sha256(data).hexdigest()}"


def _digest_of(state: FileState | None) -> str:
    return digest(content_of(state), (state or {}).get("link"))


def present_digest(path: str) -> str:
    return _digest_of(_state(path))


def _is_ours(path: str, entry: FileEntry) -> bool:
    """Whether nobody else has changed it. A file that bears our name says that it is overwritten."""
    known = (_digest_of(entry["before"]), *entry["written"])
    return "gpuready" in os.path.basename(path) or (not entry.get("shared") and present_digest(path) in known)


def note_folders(point: RestorePoint, paths: Iterable[str]) -> None:
    for path in paths:
        folder = os.path.dirname(path)
        while not os.path.lexists(folder):
            if folder not in point["folders"]:
                point["folders"].append(folder)
            folder = os.path.dirname(folder)


def note(journal: Journal, coming: Mapping[str, str | None], names: Container[str] = ("original", "pending")) -> None:
    """Record the files' present state, before a write.

    `coming` has each path's new digest, or None where a program will decide.
    """
    for name, point in store.restore_points(journal).items():
        if name not in names:
            continue
        note_folders(point, coming)
        for path, new in coming.items():
            entry = point["files"].get(path)
            is_theirs = entry is not None and not _is_ours(path, entry)
            if entry is None or (is_theirs and name == "pending"):
                entry = point["files"][path] = {"before": _state(path), "written": []}
            elif is_theirs:
                # Their change and ours are mixed from here on, so no copy can separate them.
                entry["shared"] = True
            if new and new not in entry["written"]:
                entry["written"].append(new)


def adopt(journal: Journal, paths: list[str]) -> None:
    """Count their present state as ours, after a program of ours may have written them."""
    for point in store.restore_points(journal).values():
        for path in (path for path in paths if path in point["files"]):
            written = point["files"][path]["written"]
            written += {present_digest(path)} - set(written)


def announce(coming: Mapping[str, str]) -> None:
    if coming and store.exists():
        with store.editing() as journal:
            note(journal, coming)


def announce_runtime(coming: Mapping[str, bytes | None], name: str, unit: str | None, restart: bool) -> None:
    """Record a runtime's config for a rollback only.

    A runtime's config changes for many reasons, so an uninstall edits ours out of it.
    """
    if not store.exists():
        return
    with store.editing() as journal:
        if (pending := journal["pending"]) and store.is_armed(journal):
            real = {os.path.realpath(path): digest(data) for path, data in coming.items()}
            note(journal, real, ["pending"])
            note_folders(journal["original"], real)
            paths = list(real)
            if earlier := pending["runtime"]:
                paths, restart = list(dict.fromkeys([*earlier["paths"], *paths])), restart or earlier["restart"]
            pending["runtime"] = {"name": name, "unit": unit, "paths": paths, "restart": restart}


def to_restore(point: RestorePoint) -> tuple[dict[str, FileState | None], list[str]]:
    """The earlier state of each file that we have changed, last first; and the files that others have changed since."""
    ours, theirs = {}, []
    for path, entry in reversed(list(point["files"].items())):
        if present_digest(path) == _digest_of(entry["before"]):
            continue
        if _is_ours(path, entry):
            ours[path] = entry["before"]
        elif os.path.lexists(path):
            theirs.append(path)
    return ours, theirs


def put(path: str, state: FileState | None) -> None:
    data = content_of(state)
    if os.path.islink(path) or (data is None and os.path.lexists(path)):
        os.unlink(path)
    if state and data is not None:
        write_atomic(path, data, state["mode"])
    elif state:
        make_directory(os.path.dirname(path))
        os.symlink(state["link"], path)


def remove_folders(point: RestorePoint) -> None:
    """Those that we made and that are empty again."""
    for folder in sorted(point["folders"], reverse=True):
        with suppress(OSError):
            os.rmdir(folder)
