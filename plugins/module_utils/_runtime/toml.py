"""Where each table, key and value lies in a TOML text.

Nodes have no TOML parser, and parsers do not give positions. This one locates and does not validate.
"""

from __future__ import annotations

import json
import re
from typing import Iterator, NamedTuple, Tuple

Path = Tuple[str, ...]

BOM = "\ufeff"
STRING = r'''"""(?:\\[\s\S]|[^\\])*?"{3,5}|\'\'\'[\s\S]*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*\''''

_STRING = re.compile(STRING)
_KEY = re.compile(rf"[ \t]*({STRING}|[A-Za-z0-9_-]+)[ \t]*")
_BARE = re.compile(r"(?:true|false|[-+]?(?:inf|nan|\d(?:[\w.:+-]| \d)*))")
_GAP = re.compile(r"(?:\s|#[^\n]*)*")
_EQUALS = re.compile(r"=[ \t]*")
_OPEN = re.compile(r"\[\[?")
_CLOSE = re.compile(r"\]\]?")
_LINE_END = re.compile(r"[ \t]*(#[^\r\n]*)?(?:\r?\n|\Z)")


class Scalar(NamedTuple):
    """One string, number or boolean. The items of an array share the array's path."""

    path: Path
    start: int
    end: int


class Statement(NamedTuple):
    """A table header, or a key with its value, from the start of its first line to the end of its last."""

    table: Path
    key: Path
    start: int
    end: int
    comment: str
    value: slice
    scalars: list[Scalar]

    @property
    def path(self) -> Path:
        return self.table + self.key


class _Unreadable(Exception):
    pass


def unquote(token: str) -> str:
    if token[:1] not in ("'", '"'):
        return token
    body = token[3:-3].lstrip("\r\n") if token[:3] == token[0] * 3 else token[1:-1]
    if token[0] == "'":
        return body
    try:
        return str(json.loads(f'"{body}"', strict=False))
    except ValueError:
        return body


class _Scanner:
    def __init__(self, text: str) -> None:
        self.text = text
        self.origin = 1 if text.startswith(BOM) else 0
        self.at = self.origin

    def take(self, pattern: re.Pattern[str]) -> re.Match[str]:
        match = pattern.match(self.text, self.at)
        if not match:
            raise _Unreadable
        self.at = match.end()
        return match

    def skip(self, literal: str) -> bool:
        found = self.text.startswith(literal, self.at)
        self.at += found
        return found

    def key(self) -> Path:
        parts = [unquote(self.take(_KEY)[1])]
        while self.skip("."):
            parts.append(unquote(self.take(_KEY)[1]))
        return tuple(parts)

    def value(self, path: Path) -> list[Scalar]:
        closer = next((closer for opener, closer in (("[", "]"), ("{", "}")) if self.skip(opener)), None)
        if closer is None:
            return [Scalar(path, *self.take(_STRING if self.text.startswith(("'", '"'), self.at) else _BARE).span())]
        scalars = []
        while self.take(_GAP) and not self.skip(closer):
            inner = path
            if closer == "}":
                inner += self.key()
                self.take(_EQUALS)
            scalars += self.value(inner)
            self.take(_GAP)
            self.skip(",")
        return scalars

    def statement(self, table: Path) -> Statement:
        start = max(self.origin, self.text.rfind("\n", 0, self.at) + 1)
        key: Path = ()
        scalars = []
        if self.text[self.at] == "[":
            self.take(_OPEN)
            table = self.key()
            begin = self.take(_CLOSE).end()
        else:
            key = self.key()
            begin = self.take(_EQUALS).end()
            scalars = self.value(table + key)
        value = slice(begin, self.at)
        comment = self.take(_LINE_END)[1] or ""
        return Statement(table, key, start, self.at, comment, value, scalars)


def statements(text: str) -> Iterator[Statement]:
    """Every statement, up to the first that cannot be read. A header has an empty key."""
    scanner = _Scanner(text)
    table: Path = ()
    while scanner.take(_GAP).end() < len(text):
        try:
            statement = scanner.statement(table)
        except _Unreadable:
            return
        table = statement.table
        yield statement


def values(text: str, *path: str) -> list[str]:
    """The value at a path, or the items of the array there."""
    return [
        unquote(text[scalar.start : scalar.end])
        for statement in statements(text)
        for scalar in statement.scalars
        if scalar.path == path
    ]
