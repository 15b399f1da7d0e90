"""The record that a running daemon has not yet read an edit, with the files that it did read.

It lies under /run and names the process, so any restart or reboot ends it.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress

from .._system import RUN_DIR, read_text, write_atomic
from .files import Files
from .process import under

RECORD = f"{RUN_DIR}/runtime-restart.json"


def read(identity: str, root: str = "/") -> tuple[Files, Files] | None:
    """The edited files before and after, if this process owes a restart."""
    try:
        record = json.loads(read_text(under(root, RECORD)) or "")
        if record["process"] == identity:
            return _decode(record["before"]), _decode(record["after"])
    except (ValueError, KeyError, TypeError):
        pass
    return None


def write(identity: str, before: Files, after: Files) -> None:
    record = {"format": 1, "process": identity, "before": _encode(before), "after": _encode(after)}
    write_atomic(RECORD, json.dumps(record).encode(), 0o600)


def clear() -> None:
    with suppress(FileNotFoundError):
        os.unlink(RECORD)


def _encode(files: Files) -> dict[str, str | None]:
    return {path: None if data is None else data.hex() for path, data in files.items()}


def _decode(files: dict[str, str | None]) -> Files:
    return {path: None if data is None else bytes.fromhex(data) for path, data in files.items()}
