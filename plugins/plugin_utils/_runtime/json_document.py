"""Editing a JSON text member by member, so that all other bytes stay as they are."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from ...module_utils._runtime.toml import BOM, Path
from .._errors import CollectionError

_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    """`lead` is just after the brace or comma before it, and `tail` just after the one that follows it."""

    lead: int
    name: str
    start: int
    end: int
    tail: int


def parse(text: str, name: str) -> dict[str, Any]:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        keys = [key for key, _ in pairs]
        for key in ("runtimes", "default-runtime", "nvidia"):
            if keys.count(key) > 1:
                raise CollectionError(f'{name} has the key "{key}" twice.', "Keep one.")
        return dict(pairs)

    if "\0" in text:
        raise CollectionError(f"{name} is not UTF-8 text; it looks like UTF-16.", "Save it as UTF-8.")
    body = text.removeprefix(BOM)
    try:
        data = json.loads(body, object_pairs_hook=unique) if body.strip() else {}
    except ValueError as error:
        raise CollectionError(f"{name} is not valid JSON: {error}.", "Correct the file.") from None
    if not isinstance(data, dict):
        raise CollectionError(f"{name} is not a JSON object.", "Correct the file.")
    return data


class JsonDocument:
    """A path names a value; the empty path names the whole text."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indent = re.search(r'\n([ \t]+)"', text)
        self._indent = indent[1] if indent else "  "

    def render(self, path: Path, value: Any) -> str:
        text = json.dumps(value, indent=self._indent).replace("\n", self._newline + self._indent * len(path))
        return text if path else text + self._newline

    def replace(self, path: Path, source: str) -> str:
        """Put JSON text in place of a value, and return the text that was there."""
        start, end = self._span(path)
        old = self.text[start:end]
        self.text = self.text[:start] + source + self.text[end:]
        return old

    def insert(self, path: Path, value: Any) -> None:
        """Insert it as the first member of an object that has others."""
        at = self._members(path[:-1])[0].lead
        member = f"{self._newline}{self._indent * len(path)}{json.dumps(path[-1])}: {self.render(path, value)},"
        self.text = self.text[:at] + member + self.text[at:]

    def remove(self, path: Path) -> None:
        members = self._members(path[:-1])
        member = next(found for found in members if found.name == path[-1])
        if member is not members[-1]:
            start, end = member.lead, member.tail
        else:
            start, end = members[-2].end if members[1:] else member.lead, member.end
        self.text = self.text[:start] + self.text[end:]

    def _skip(self, at: int) -> int:
        space = _SPACE.match(self.text, at)
        return space.end() if space else at

    def _span(self, path: Path) -> tuple[int, int]:
        if not path:
            return int(self.text.startswith(BOM)), len(self.text)
        return next((found.start, found.end) for found in self._members(path[:-1]) if found.name == path[-1])

    def _members(self, path: Path) -> list[_Member]:
        members = []
        lead = self._skip(self._span(path)[0]) + 1
        while self.text[lead - 1] != "}" and self.text[self._skip(lead)] != "}":
            name, colon = _DECODER.raw_decode(self.text, self._skip(lead))
            start = self._skip(self._skip(colon) + 1)
            end = _DECODER.raw_decode(self.text, start)[1]
            members.append(_Member(lead, name, start, end, self._skip(end) + 1))
            lead = members[-1].tail
        return members
