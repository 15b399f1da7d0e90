"""/etc/flatcar/enabled-sysext.conf, by which each boot links the official extensions and each update fetches them.

A word is an extension's name, one after `-` turns that off, and `#` begins a comment.
"""

from __future__ import annotations

import re

from ....module_utils._facts.types import Facts
from ....module_utils._paths import ENABLED_EXTENSIONS
from ..._errors import Blocker

_DRIVER = r"nvidia-drivers-\d+(?:-open)?"
_MARK = "# Added by gpuready.k8s"


def _lines(facts: Facts) -> list[str]:
    text = facts["files"].get(ENABLED_EXTENSIONS, {}).get("content", "")
    return text.removeprefix("\ufeff").splitlines(keepends=True)


def _editable_lines(facts: Facts) -> list[str]:
    if any("\ufffd" in line for line in _lines(facts)):
        raise Blocker(f"{ENABLED_EXTENSIONS} is not UTF-8.", "Save it as that, and run again.")
    return _lines(facts)


def drivers(facts: Facts) -> list[str]:
    words = [word for line in _lines(facts) for word in line.partition("#")[0].split()]
    return [word for word in dict.fromkeys(words) if re.fullmatch(_DRIVER, word) and f"-{word}" not in words]


def is_ours(facts: Facts) -> bool:
    return any(_MARK in line for line in _lines(facts))


def original(facts: Facts) -> str | None:
    """The driver that it named before we did."""
    if not is_ours(facts):
        return next(iter(drivers(facts)), None)
    found = re.search(rf"{_MARK}, in place of ({_DRIVER})\.", "".join(_lines(facts)))
    return found[1] if found else None


def with_only(facts: Facts, name: str | None) -> str:
    """Its text with that driver and no other. Other names and comments stay."""
    kept = []
    for line in (line for line in _editable_lines(facts) if _MARK not in line):
        names, mark, comment = line.partition("#")
        rest = re.sub(rf"(?<!\S)(?:{_DRIVER}|-{name})(?!\S) *", "", names) + mark + comment
        if rest == line or rest.strip():
            kept.append(rest if rest.endswith("\n") else f"{rest}\n")
    before = original(facts)
    remark = "" if name == before else f" {_MARK}{f', in place of {before}' if before else ''}."
    return "".join([*kept, f"{name}{remark}\n" if name else ""])
