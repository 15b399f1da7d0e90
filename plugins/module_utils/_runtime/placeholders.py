"""What stands in for a withheld piece of a config, and the way back.

Equal values get equal placeholders in all files, so an edit can compare them, and copy them to another file.
"""

from __future__ import annotations

import json
import re
from typing import Callable

from .._errors import NodeError

UNREADABLE = "<unreadable:"

_NAMED = r"<(?:masked|hidden|unreadable):\d+>"
_PLACEHOLDER = re.compile(r"""(\\?"|')(?:\\+u003c|<)masked:\d+>[^"'\\\n]*\1|<(?:hidden|unreadable):\d+>""")


def holds_placeholder(text: str) -> bool:
    return bool(re.search(_NAMED, text))


def escaped(text: str) -> str:
    """The text as it stands inside a JSON string."""
    return json.dumps(text)[1:-1]


class Placeholders:
    def __init__(self) -> None:
        self._numbers: dict[tuple[str, str], int] = {}
        self._tokens: dict[str, str] = {}

    def _number(self, kind: str, meaning: str) -> int:
        return self._numbers.setdefault((kind, meaning), len(self._numbers) + 1)

    def of_text(self, text: str, kind: str = "hidden") -> str:
        placeholder = f"<{kind}:{self._number(kind, text)}>"
        self._tokens[placeholder] = text
        return placeholder

    def of_value(self, token: str, usual: str, language: str, hint: str = "") -> str:
        """A string in place of a value. `usual` is the value as an edit would spell it.

        Each other spelling gets another spelling of the same string, so that it comes back byte for byte.
        """
        name = f"<masked:{self._number(language, usual)}>{hint and ' '}{hint}"
        self._tokens[f'"{name}"'] = usual
        if token == usual:
            return f'"{name}"'
        for spelling in (f"'{name}'" if language == "toml" else "", f'"\\u003c{name[1:]}"'):
            if spelling and self._tokens.setdefault(spelling, token) == token:
                return spelling
        return self.of_value(token, token, language, hint)

    def names(self, text: str) -> set[str]:
        return set(re.findall(_NAMED, text.replace("\\u003c", "<")))

    def fill(self, text: str, fit: Callable[[int, str], str]) -> str:
        """`fit` adapts a piece to the place where it goes."""
        tokens = {**{escaped(name): escaped(token) for name, token in self._tokens.items()}, **self._tokens}

        def token_of(match: re.Match[str]) -> str:
            return fit(match.start(), tokens[match[0]])

        if holds_placeholder(_PLACEHOLDER.sub(lambda match: "" if match[0] in tokens else match[0], text)):
            raise NodeError("The edit holds a placeholder that stands for nothing here. Nothing was written.")
        return _PLACEHOLDER.sub(token_of, text)
