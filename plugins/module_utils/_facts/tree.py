"""A node's files, live or under another root."""

from __future__ import annotations

import fnmatch
import os
from typing import Sequence

from .._system import read_bytes, run, text_of

_MAX_LINKS = 40


class Tree:
    """Reads by the node's own paths. Links never lead out of the root, and only the live system runs programs."""

    def __init__(self, root: str = "/", avoid: tuple[str, ...] = ()) -> None:
        """The folders in `avoid` are taken as unreadable."""
        self._avoid = avoid
        self.root = os.path.realpath(root)
        self.live = self.root == "/"

    def locate(self, path: str) -> str:
        if path.startswith(self._avoid):
            return ""
        if self.live:
            return path
        done: list[str] = []
        todo = path.split("/")
        links = 0
        while todo:
            part = todo.pop(0)
            if part == "..":
                done = done[:-1]
            elif part not in ("", "."):
                here = os.path.join(self.root, *done, part)
                if not os.path.islink(here):
                    done.append(part)
                    continue
                links += 1
                if links > _MAX_LINKS:
                    return ""
                target = os.readlink(here)
                if target.startswith("/"):
                    done = []
                todo = target.split("/") + todo
        return os.path.join(self.root, *done)

    def data(self, path: str) -> bytes | None:
        return read_bytes(self.locate(path))

    def text(self, path: str) -> str | None:
        data = self.data(path)
        return None if data is None else text_of(data)

    def value(self, path: str) -> str | None:
        """A file's text without a byte-order mark or the space around it; None if that leaves nothing."""
        return (self.text(path) or "").lstrip("\ufeff").strip() or None

    def exists(self, path: str) -> bool:
        return os.path.exists(self.locate(path))

    def names(self, directory: str) -> list[str] | None:
        try:
            return sorted(os.listdir(self.locate(directory)))
        except OSError:
            return None

    def matching(self, pattern: str) -> list[str]:
        """The paths that match a pattern in its last part."""
        directory, name = os.path.split(pattern)
        return [f"{directory}/{found}" for found in fnmatch.filter(self.names(directory) or [], name)]

    def link(self, path: str) -> str | None:
        directory, name = os.path.split(path)
        try:
            return os.readlink(os.path.join(self.locate(directory), name))
        except OSError:
            return None

    def stat(self, path: str) -> os.stat_result | None:
        try:
            return os.stat(self.locate(path))
        except OSError:
            return None

    def process_names(self) -> set[str | None]:
        return {self.value(f"/proc/{pid}/comm") for pid in self.names("/proc") or [] if pid.isdigit()}

    def output(self, argv: Sequence[str], any_status: bool = False) -> str | None:
        if not self.live:
            return None
        result = run(argv, check=False)
        return result.out if result.rc == 0 or (any_status and result.out) else None
