"""Editing a TOML text line by line, so that all other lines stay as they are and an edit can be taken back.

A marked edit ends each new line with ADDED, and keeps each line that it replaces just above, behind REPLACED.
A line that it removes stays behind REPLACED too.
"""

from __future__ import annotations

import copy
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ...module_utils._runtime.needed import ADDED as ADDED
from ...module_utils._runtime.needed import REPLACED
from ...module_utils._runtime.placeholders import UNREADABLE
from ...module_utils._runtime.toml import BOM, Path, Statement, statements
from .._errors import CollectionError, missing_package

try:
    import tomlkit
except ImportError:
    HAS_TOMLKIT = False
else:
    HAS_TOMLKIT = True

Table = dict[str, Any]
# An edit takes about 30 s per MB. containerd's whole default config is under a tenth of this.
_LIMIT_KIB = 256


def parse(text: str, name: str) -> Table:
    if not HAS_TOMLKIT:
        raise missing_package("tomlkit")
    if len(text) > _LIMIT_KIB * 1024:
        raise CollectionError(
            f"{name} is larger than {_LIMIT_KIB} KiB, the most that we edit.", "Remove what only repeats the defaults."
        )
    if "\0" in text:
        raise CollectionError(f"{name} is not UTF-8 text; it looks like UTF-16.", "Save it as UTF-8.")
    try:
        return tomlkit.parse(text.removeprefix(BOM).replace("\r\n", "\n")).unwrap()
    except (tomlkit.exceptions.TOMLKitError, ValueError) as error:
        cause, line = str(error).rstrip("."), getattr(error, "line", 0)
        if UNREADABLE in "".join(text.split("\n")[line - 1 : line]):
            cause = f"what begins at line {line} is neither a [table] nor key = value, or has a wrong quote or bracket"
        raise CollectionError(f"{name} is not valid TOML: {cause}.", "Correct the file.") from None


def lookup(data: Any, path: Path) -> Any:
    for key in path:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def leaves(data: Table, prefix: Path = ()) -> Iterator[tuple[Path, Any]]:
    for key, value in data.items():
        if isinstance(value, dict):
            yield from leaves(value, (*prefix, key))
        else:
            yield (*prefix, key), value


def starts_with(path: Path, prefix: Path) -> bool:
    return path[: len(prefix)] == prefix


def dotted(path: Path) -> str:
    return ".".join(key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _render(key) for key in path)


def _render(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{dotted((key,))} = {_render(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(_render, value)) + "]"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    return str(tomlkit.item(value).as_string())


class Document:
    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self.data = parse(text, name)
        self.bom = text.startswith(BOM)
        self._newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
        body = text.removeprefix(BOM)
        self._open_end = bool(body) and not body.endswith("\n")
        self._body = body + self._newline if self._open_end else body

    def text(self) -> str:
        """The edited text, once a parser has confirmed that it says what was asked for and nothing else."""
        body = re.sub(r"\r?\n\Z", "", self._body) if self._open_end else self._body
        try:
            right = dict(leaves(parse(body, self.name))) == dict(leaves(self.data))
        except CollectionError:
            right = False
        if not right:
            raise CollectionError(
                f"{self.name} cannot be edited without changing other settings.",
                "Write its tables as plain [sections], and report this file's layout as a bug.",
            )
        return BOM + body if self.bom else body

    def get(self, *path: str) -> Any:
        return lookup(self.data, path)

    def set(self, path: Path, value: Any, *, marked: bool) -> None:
        current = self.get(*path)
        if current == value and type(current) is type(value):
            return
        table = self.data
        for depth, key in enumerate(path[:-1], 1):
            table = table.setdefault(key, {})
            if not isinstance(table, dict):
                raise CollectionError(f"{dotted(path[:depth])} in {self.name} is not a table.", "Correct the file.")
        table[path[-1]] = copy.deepcopy(value)
        found = list(statements(self._body))
        holder = next((item for item in found if item.key and starts_with(path, item.path)), None)
        if holder:
            self._replace(holder, marked)
        else:
            self._insert(found, path, marked)

    def remove(self, path: Path) -> None:
        """Remove a key, as a marked edit that `revert` can take back."""
        del self.get(*path[:-1])[path[-1]]
        holder = next(item for item in statements(self._body) if item.key and starts_with(path, item.path))
        if holder.path == path:
            self._splice(holder.start, holder.end, self._commented(holder))
        else:
            self._replace(holder, marked=True)

    def revert(self) -> None:
        """Take back every marked edit. A marked header stays if others have put keys under it."""
        shared = False
        for item in reversed(list(statements(self._body))):
            ours = item.comment.startswith(ADDED)
            if item.key and ours:
                above = re.search(rf"(?:^{REPLACED}.*\n)*\Z", self._body[: item.start], re.MULTILINE)
                replaced = above[0] if above else ""
                self._splice(item.start - len(replaced), item.end, re.sub(f"(?m)^{REPLACED}", "", replaced))
                shared = shared or bool(replaced)
            elif item.key:
                shared = True
            else:
                if ours:
                    header = self._body[item.start : item.value.stop] + self._newline
                    self._splice(item.start, item.end, header if shared else "")
                shared = False
        self._restore_removed()
        self.data = parse(self._body, self.name)

    def _restore_removed(self) -> None:
        """A line stays a comment if someone has set its key again."""
        for found in reversed(list(re.finditer(rf"(?m)(?:^{REPLACED}.*\n)+", self._body))):
            body = self._body[: found.start()] + re.sub(f"(?m)^{REPLACED}", "", found[0]) + self._body[found.end() :]
            with suppress(CollectionError):
                parse(body, self.name)
                self._body = body

    def _commented(self, item: Statement) -> str:
        return re.sub(r"(?m)^(?!\Z)", REPLACED, self._body[item.start : item.end])

    def _splice(self, start: int, end: int, text: str) -> None:
        self._body = self._body[:start] + text + self._body[end:]

    def _line(self, content: str, marked: bool) -> str:
        return content + (f"  {ADDED}" if marked else "") + self._newline

    def _replace(self, item: Statement, marked: bool) -> None:
        value = _render(self.get(*item.path))
        if marked and not item.comment.startswith(ADDED):
            new = self._line(self._body[item.start : item.value.start] + value, True)
            self._splice(item.start, item.end, self._commented(item) + new)
        else:
            self._splice(item.value.start, item.value.stop, value)

    def _insert(self, found: list[Statement], path: Path, marked: bool) -> None:
        parent, value = path[:-1], _render(self.get(*path))
        # TOML defines a table once, by a header or by dotted keys, and new keys must join that definition.
        siblings = [
            item
            for item in found
            if item.table == parent or (len(item.table) < len(parent) and starts_with(item.path, parent))
        ]
        if siblings:
            last = siblings[-1]
            line = self._body[last.start : last.end]
            indent = line[: len(line) - len(line.lstrip())] + ("" if last.key else "  ")
            self._splice(last.end, last.end, self._line(f"{indent}{dotted(path[len(last.table) :])} = {value}", marked))
        elif parent:
            self._body += self._line(f"[{dotted(parent)}]", marked)
            self._body += self._line(f"  {dotted(path[-1:])} = {value}", marked)
        else:
            at = found[0].start if found else len(self._body)
            comments = re.search(r"(?:^[ \t]*#.*\n)*\Z", self._body[:at], re.MULTILINE)
            at = comments.start() if found and comments else at
            self._splice(at, at, self._line(f"{dotted(path)} = {value}", marked))
