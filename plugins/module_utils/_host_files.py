"""Writing several small files and links in one round trip."""

from __future__ import annotations

import os
from typing import Any, Iterator

from ._errors import NodeError
from ._journal import files as journal
from ._journal import store
from ._runtime.mask import Masked
from ._system import make_directory, read_bytes, write_atomic


def _versions(path: str) -> Iterator[bytes | None]:
    """Since the plan was made, a package's script may have rewritten the file. The journal has it as it was."""
    yield read_bytes(path)
    noted = (store.read()["pending"] or store.new_point())["files"].get(os.path.realpath(path))
    yield journal.content_of(noted["before"] if noted else None)


def _content(entry: dict[str, Any]) -> bytes | None:
    path, text = entry["path"], entry.get("secret") or entry.get("content")
    if text is None or entry.get("based_on") is None:
        return None if text is None else text.encode()
    for data in _versions(path):
        masked = Masked({path: data})
        if masked.texts[path] == entry["based_on"]:
            return masked.restore(text)
    raise NodeError(f"{path} changed meanwhile. Nothing was written; run again.")


def _is_right(entry: dict[str, Any]) -> bool:
    path = entry["path"]
    if entry.get("link") is not None:
        return os.path.islink(path) and os.readlink(path) == entry["link"]
    if entry.get("content") is not None:
        same_mode = not entry.get("mode") or (os.path.exists(path) and os.stat(path).st_mode & 0o7777 == _mode(entry))
        return read_bytes(path) == entry["content"] and same_mode
    return not os.path.lexists(path)


def _mode(entry: dict[str, Any]) -> int | None:
    return int(entry["mode"], 8) if entry.get("mode") else None


def _put(entry: dict[str, Any]) -> None:
    path = entry["path"]
    if entry.get("content") is not None:
        write_atomic(path, entry["content"], _mode(entry))
        return
    if os.path.lexists(path):
        os.unlink(path)
    if entry.get("link") is not None:
        make_directory(os.path.dirname(path))
        os.symlink(entry["link"], path)


def _coming(entry: dict[str, Any]) -> tuple[str, str]:
    """Content is written through a link."""
    if entry.get("content") is None:
        return entry["path"], journal.digest(link=entry.get("link"))
    return os.path.realpath(entry["path"]), journal.digest(entry["content"])


def ensure(files: list[dict[str, Any]], check_mode: bool) -> dict[str, Any]:
    files = [{**entry, "content": _content(entry)} for entry in files]
    wrong = [entry for entry in files if not _is_right(entry)]
    if not check_mode:
        journal.announce(dict(map(_coming, wrong)))
        for entry in wrong:
            _put(entry)
    return {"changed": bool(wrong), "paths": [entry["path"] for entry in wrong]}
