"""Keeping a config on the node, but for the parts in needed.py.

The controller edits a text with placeholders in it, and the node puts the real bytes back. A valid file stays valid
and an invalid one invalid.
"""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import Iterator, Mapping, Tuple

from .._evidence.redact import redact
from . import needed
from .placeholders import Placeholders, escaped, holds_placeholder
from .toml import BOM, STRING, Path, statements, unquote

# Where a piece starts and ends, and what replaces it.
Swap = Tuple[int, int, str]

DOCKER_UNDO_NAME = "gpuready-undo.json"

_NOT_UTF8 = re.compile("[\udc80-\udcff]+")
_TOML_PIECE = re.compile(rf"{STRING}|#[^\r\n]*")
_GAP = re.compile(r"(?:\s|#[^\n]*)*")
_REPLACED_LINES = re.compile(rf"(?:{needed.REPLACED}[^\n]*\n)+")
_ESCAPE = r'\\(?:[btnfre"\\]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[ \t]*\r?\n)'
_NUMBER = re.compile(r"[-+]?(?:inf|nan|0x[\da-fA-F_]+|0[ob][0-7_]+|\d[\d_.:TtZzEe +-]*)")
_JSON_TOKEN = re.compile(r'\s*(?:("(?:\\.|[^"\\\n])*")(\s*:)?|(-?\d[\d.eE+-]*|true\b|false\b|null\b)|([][{},]))')
_SAYS_NOTHING = ("", "0", "true", "false", "null")
# In a daemon's message these are words, whatever its config says.
_ORDINARY = re.compile(
    r"\S{,3}|[a-z]{,6}|default|systemd|cgroupfs|overlay(?:fs)?|(?:/[\w.-]*)+|[a-z./-]*(?:nvidia|k8s)[a-z./-]*"
)


def _swapped(text: str, swaps: list[Swap]) -> str:
    pieces, done = [], 0
    for start, end, replacement in swaps:
        pieces += [text[done:start], replacement]
        done = end
    return "".join(pieces) + text[done:]


def _line_start(text: str, at: int) -> int:
    return max(text.rfind("\n", 0, at) + 1, int(text.startswith(BOM)))


def _can_travel(value: str) -> bool:
    """JSON cannot carry bytes that are not UTF-8."""
    return not (_NOT_UTF8.search(value) or holds_placeholder(value))


def _usual_toml(token: str) -> str:
    with suppress(ValueError):
        if token[0] not in "\"'":
            return str(int(token, 0))
        if token[:3] != token[0] * 3:
            value = token[1:-1] if token[0] == "'" else json.loads(token, strict=False)
            return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    return token


def _is_valid_toml(token: str) -> bool:
    if token[0] == '"':
        return "\\" not in re.sub(_ESCAPE, "", token)
    return token[0] == "'" or token in ("true", "false") or bool(_NUMBER.fullmatch(token))


def _json_fault(text: str) -> int | None:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        return error.pos
    return None


class Masked:
    """Files that belong together, as they may leave the node, and the way back."""

    def __init__(self, files: Mapping[str, bytes | None]) -> None:
        self._placeholders = Placeholders()
        self._withheld: set[str] = set()
        texts = {path: self._file(path, data) for path, data in sorted(files.items()) if data is not None}
        self.texts = {path: texts.get(path) for path in files}

    def restore(self, edited: str) -> bytes:
        """An edited or a new file, with the real bytes in it."""

        def fit(at: int, token: str) -> str:
            is_comment = edited.startswith(needed.REPLACED, _line_start(edited, at))
            return token.replace("\n", f"\n{needed.REPLACED}") if is_comment else token

        return self._placeholders.fill(edited, fit).encode("utf-8", "surrogateescape")

    def sources(self, path: str, edited: str) -> list[str]:
        """The other files from which an edit takes something that was withheld."""
        names = self._placeholders.names
        taken = names(edited) - names(self.texts.get(path) or "")
        return [other for other, text in self.texts.items() if taken & names(text or "")]

    def scrub(self, message: str) -> str:
        """A program's output without what it quotes of the withheld parts."""
        shown = "\n".join(filter(None, self.texts.values()))
        forms = set()
        for value in self._withheld:
            # A program may quote only the part that it stumbled over.
            parts = (part for part in re.split(r"[\s=:@,;&?\"']", value) if re.fullmatch(r"(?=.*\d).{6,}", part))
            for form in (value, *value.splitlines(), *parts):
                forms |= {form, escaped(form), escaped(escaped(form))}
        for form in sorted(forms, key=len, reverse=True):
            if form in message and not _ORDINARY.fullmatch(form) and form not in shown:
                message = message.replace(form, "<masked>")
        return redact(message)

    def _file(self, path: str, data: bytes) -> str:
        text = data.decode("utf-8", "surrogateescape")
        body = text.lstrip(BOM).lstrip()
        is_script = text.startswith("#!/")
        if (is_script or path.endswith(".yaml")) and needed.WRITTEN in "".join(text.splitlines()[:2]):
            return _NOT_UTF8.sub(lambda match: self._placeholders.of_text(match[0]), text)
        if "\0" in text:
            # The controller tells UTF-16 by this character.
            return self._unreadable(text.partition("\0")[0]) + "\0" + self._unreadable(text.partition("\0")[2])
        if path.endswith(DOCKER_UNDO_NAME):
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                return self._undo_record(json.loads(body))
        if body.startswith("{") or ".json" in path.rpartition("/")[2]:
            return self._json(text, ())
        return self._toml(text, ())

    def _unreadable(self, text: str) -> str:
        self._withheld.add(text.strip())
        return self._placeholders.of_text(text, "unreadable")

    def _value(self, token: str, value: str, path: Path | None, language: str) -> str:
        """A value as it may leave the node. Without a path it is a key."""
        is_needed = needed.is_name(value) if path is None else value in _SAYS_NOTHING or needed.is_value(path, value)
        if is_needed and _can_travel(value):
            return token
        self._withheld.add(value)
        usual = token
        if language == "toml":
            usual = _usual_toml(token)
        elif token[0] == '"':
            usual = json.dumps(value)
        return self._placeholders.of_value(token, usual, language, needed.of_value(path or (), value))

    def _comment(self, comment: str) -> str:
        mark = needed.of_comment(comment)
        rest = comment[len(mark) :].lstrip(" \t")
        if not rest:
            return comment
        self._withheld.add(comment.strip() if rest.isalpha() else rest.strip())
        return comment[: -len(rest)] + self._placeholders.of_text(rest)

    def _toml(self, text: str, outer: Path) -> str:
        found = list(statements(text))
        gap = _GAP.match(text, found[-1].end if found else int(text.startswith(BOM)))
        readable = gap.end() if gap else 0
        paths = {scalar.start: outer + scalar.path for item in found for scalar in item.scalars}
        spans = {match.start(): match.end() for match in _TOML_PIECE.finditer(text, 0, readable)}
        spans.update({scalar.start: scalar.end for item in found for scalar in item.scalars})

        swaps: list[Swap] = []
        for start, end in sorted(spans.items()):
            token = text[start:end]
            if swaps and start < swaps[-1][1]:
                continue
            if token[0] == "#":
                old = _REPLACED_LINES.match(text, start) if start == _line_start(text, start) else None
                if old:
                    table = next((item.table for item in reversed(found) if item.start < start), ())
                    swaps.append((start, old.end(), self._replaced(old[0], outer + table)))
                else:
                    swaps.append((start, end, self._comment(token)))
            elif _is_valid_toml(token):
                swaps.append((start, end, self._value(token, unquote(token), paths.get(start), "toml")))
            else:
                swaps.append((start, end, self._unreadable(token)))
        if readable < len(text):
            swaps.append((readable, len(text), self._unreadable(text[readable:])))
        return _swapped(text, swaps)

    def _replaced(self, lines: str, table: Path) -> str:
        """A setting that an edit keeps in a comment, from where it may come back."""
        plain = re.sub(f"(?m)^{needed.REPLACED}", "", lines)
        ending = "\r\n" if plain.endswith("\r\n") else "\n"
        return re.sub("(?m)^", needed.REPLACED, self._toml(plain[: -len(ending)], table)) + ending

    def _json(self, text: str, outer: Path) -> str:
        start = int(text.startswith(BOM))
        fault = _json_fault(text[start:])
        swaps, end = [], start
        for match, path in _json_tokens(text, start, outer):
            # Past a fault, nothing tells a key from a value.
            if fault is not None and match.end() > start + fault and not match[4]:
                break
            if token := match[1] or match[3]:
                value = json.loads(token) if match[1] else token
                swaps.append((*match.span(1 if match[1] else 3), self._value(token, value, path, "json")))
            end = match.end()
        if rest := text[end:].lstrip():
            swaps.append((len(text) - len(rest), len(text), self._unreadable(rest)))
        return _swapped(text, swaps)

    def _undo_record(self, record: dict[str, object]) -> str:
        """It holds parts of daemon.json: as values, and as text. It is only ever written whole."""
        shown = json.loads(self._json(json.dumps({**record, "changes": []}), ()))
        for change in json.loads(json.dumps(record["changes"])):
            path, was = tuple(change["path"]), change["was"]
            value = json.loads(self._json(json.dumps(change["value"]), path))
            shown["changes"].append({"path": path, "value": value, "was": was and self._json(was, path)})
        return json.dumps(shown, indent=2) + "\n"


def _json_tokens(text: str, at: int, outer: Path) -> Iterator[tuple[re.Match[str], Path | None]]:
    """Each with its path, which a key lacks. The items of an array share the array's path."""
    opened, path = [outer], outer
    while match := _JSON_TOKEN.match(text, at):
        yield match, None if match[2] else path
        if match[2]:
            path = (*opened[-1], unquote(match[1]))
        elif match[4] in ("{", "["):
            opened.append(path)
        elif match[4]:
            path = opened[-1] if match[4] == "," or len(opened) == 1 else opened.pop()
        at = match.end()
