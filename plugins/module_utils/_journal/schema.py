"""What a journal must hold. A rollback acts on it as root, so a wrong value must stop it before it begins."""

from __future__ import annotations

import base64
from typing import Any, Callable

# Takes a value and its place in the file, and raises ValueError.
Check = Callable[[Any, str], None]


def _a(kind: type, title: str) -> Check:
    def check(value: Any, place: str) -> None:
        if type(value) is not kind:
            raise ValueError(f"{place or 'the whole'} is not {title}")

    return check


_TEXT, _NUMBER = _a(str, "a string"), _a(int, "an integer")
_LIST, _OBJECT = _a(list, "a list"), _a(dict, "an object")


def _or_null(inner: Check) -> Check:
    return lambda value, place: None if value is None else inner(value, place)


def _list_of(inner: Check, length: int | None = None) -> Check:
    def check(value: Any, place: str) -> None:
        _LIST(value, place)
        if length not in (None, len(value)):
            raise ValueError(f"{place} does not have {length} items")
        for index, item in enumerate(value):
            inner(item, f"{place}[{index}]")

    return check


def _table_of(inner: Check) -> Check:
    def check(value: Any, place: str) -> None:
        _OBJECT(value, place)
        for key, item in value.items():
            inner(item, f'{place}["{key}"]')

    return check


def _record(**fields: Check) -> Check:
    def check(value: Any, place: str) -> None:
        _OBJECT(value, place)
        for key, inner in fields.items():
            if key not in value:
                raise ValueError(f"{place}.{key} is missing")
            inner(value[key], f"{place}.{key}")

    return check


def _base64(value: Any, place: str) -> None:
    _TEXT(value, place)
    try:
        base64.b64decode(value, validate=True)
    except ValueError:
        raise ValueError(f"{place} is not base64") from None


def _file_state(value: Any, place: str) -> None:
    _OBJECT(value, place)
    (_record(link=_TEXT) if "link" in value else _record(base64=_base64, mode=_NUMBER))(value, place)


_TEXTS = _list_of(_TEXT)
_POINT = {
    "files": _table_of(_record(before=_or_null(_file_state), written=_TEXTS)),
    "folders": _TEXTS,
    "packages": _table_of(_or_null(_TEXT)),
    "grub_arguments": _or_null(_TEXTS),
}
_ORIGINAL = _record(**_POINT, requests=_TEXTS, kernel_arguments=_TEXTS)
_PENDING = _record(
    **_POINT,
    boot=_or_null(_TEXT),
    runtime=_or_null(_record(name=_TEXT, paths=_TEXTS, restart=_a(bool, "true or false"))),
    staged=_or_null(_record(what=_TEXT, boot_id=_TEXT)),
    original=_ORIGINAL,
)
_TRANSACTION = _record(before=_list_of(_list_of(_TEXT, 3)), names=_TEXTS, boot_id=_TEXT, pid=_NUMBER, started=_NUMBER)
_JOURNAL = _record(
    format=_NUMBER,
    runs=_NUMBER,
    original=_ORIGINAL,
    pending=_or_null(_PENDING),
    pinned=_or_null(_TEXT),
    transaction=_or_null(_TRANSACTION),
)


def check_journal(journal: Any) -> None:
    """Raises ValueError, which names the place but not the value: that can be a credential."""
    _JOURNAL(journal, "")
