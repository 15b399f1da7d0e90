"""Deciding what Docker's daemon.json needs, from what the node reported.

Neither dockershim nor cri-dockerd lets a pod choose a runtime or a CDI device, so `nvidia` becomes the default.
JSON has no comments and Docker refuses unknown keys, so the way back is kept in a file beside it.
"""

from __future__ import annotations

import json
import os
from typing import Any

from ...module_utils._formats import USE_NEWER, is_newer
from ...module_utils._runtime.docker import undo_path
from ...module_utils._runtime.toml import Path
from ...module_utils._runtime.types import RuntimeFacts
from .._errors import CollectionError
from . import launcher
from .document import Table, lookup
from .edit import HANDLER, Edit, Texts, diffs, launcher_change, require_readable
from .json_document import JsonDocument, parse
from .toolkit import is_operators

_DEFAULT: Path = ("default-runtime",)
_HANDLER: Path = ("runtimes", HANDLER)


def plan_edit(observed: RuntimeFacts, state: str = "present", always: bool = False, defined: bool = False) -> Edit:
    require_readable(observed)
    path, script = observed["config_path"], observed["launcher"]
    before, record = observed["files"][path], _record(observed)
    current = parse(before or "", path)
    document = JsonDocument(before or "")
    _revert(document, path, record["changes"], script)
    created = before is None or (record["created"] and not document.text)
    default = _default_runtime(parse(document.text, path))
    program = str(default.get("path") or "runc")
    low_level = "runc" if "nvidia" in os.path.basename(program) else program

    wanted: Texts
    if state == "present":
        _check(observed, parse(document.text, path))
        changes = _add(document, path, {**default, "path": script})
        undo = json.dumps({"format": 1, "created": created, "changes": changes}, indent=2) + "\n"
        wanted = {} if parse(document.text, path) == current else {path: document.text, undo_path(path): undo}
    else:
        gone = "{}\n" if observed["config_required"] and before is not None else None
        wanted = {path: gone if created else document.text, undo_path(path): None}
    files = {name: text for name, text in wanted.items() if text != observed["files"][name]}
    restart = parse(document.text, path) != current or observed["restart_owed"]
    files |= launcher_change(observed, launcher.render(low_level) if state == "present" else None)
    return Edit("handler", low_level, files, restart, diffs(observed, files))


def programs(observed: RuntimeFacts) -> list[str]:
    path = observed["config_path"]
    return list(handlers(parse(observed["files"][path] or "", path)).values())


def handlers(data: Table) -> dict[str, str]:
    """Its handlers, with their programs."""
    runtimes = data.get("runtimes")
    return {name: str(lookup(runtimes, (name, "path"))) for name in runtimes} if isinstance(runtimes, dict) else {}


def _record(observed: RuntimeFacts) -> Table:
    path = undo_path(observed["config_path"])
    record = {"created": False, "changes": [], **parse(observed["files"][path] or "", path)}
    if is_newer(record):
        raise CollectionError(f"{path} has format {record['format']}.", USE_NEWER)
    changes = record["changes"]
    if not isinstance(changes, list) or not all(
        isinstance(c, dict) and {"path", "value", "was"} <= c.keys() for c in changes
    ):
        raise CollectionError(f"{path} is damaged.", "Remove it: the handler nvidia can be taken out without it.")
    return record


def _default_runtime(data: Table) -> Table:
    found = lookup(data, ("runtimes", str(lookup(data, _DEFAULT))))
    return found if isinstance(found, dict) else {}


def _check(observed: RuntimeFacts, data: Table) -> None:
    path, name = observed["config_path"], lookup(data, _DEFAULT)
    for option in observed["runtime_options"]:
        raise CollectionError(
            f"dockerd is started with --{option}, and does not start if {path} sets that too.",
            f"Move --add-runtime and --default-runtime from its unit to {path}.",
        )
    if not isinstance(data.get("runtimes") or {}, dict):
        raise CollectionError(f"runtimes in {path} is not an object.", 'Write it like {"name": {"path": "/program"}}.')
    if name not in (None, "", "runc", "io.containerd.runc.v2") and not _default_runtime(data).get("path"):
        raise CollectionError(
            f'The default runtime "{name}" in {path} has no path, so it cannot run NVIDIA\'s runtime.',
            "Make runc the default.",
        )


def _add(document: JsonDocument, name: str, handler: Table) -> list[Table]:
    """Returns the changes. `was` is the text that a value replaced, and None for a new member."""
    changes = []
    settings: dict[Path, Any] = {_HANDLER: handler, _DEFAULT: HANDLER}
    for runtime, program in handlers(parse(document.text, name)).items():
        if is_operators(program):
            settings["runtimes", runtime, "path"] = handler["path"]
    for key, wanted in settings.items():
        data, path, value = parse(document.text, name), key, wanted
        while path and not lookup(data, path[:-1]):
            path, value = path[:-1], {path[-1]: value}
        was = None
        if path and path[-1] not in lookup(data, path[:-1]):
            document.insert(path, value)
        elif lookup(data, path) == value:
            continue
        else:
            was = document.replace(path, document.render(path, value))
        changes.append({"path": path, "value": value, "was": was})
    return changes


def _revert(document: JsonDocument, name: str, changes: list[Table], script: str) -> None:
    for change in reversed(changes):
        path = tuple(change["path"])
        if lookup(parse(document.text, name), path) != change["value"]:
            continue
        if change["was"] is None:
            document.remove(path)
        else:
            document.replace(path, change["was"])
    # What is left where others have built on a change, or the record is lost.
    data = parse(document.text, name)
    if lookup(data, (*_HANDLER, "path")) == script:
        document.remove(_HANDLER)
        if lookup(data, _DEFAULT) == HANDLER:
            document.remove(_DEFAULT)
