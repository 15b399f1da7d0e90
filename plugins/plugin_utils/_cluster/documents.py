"""Merging and comparing chart values and ClusterPolicy specs. None stands for a key that must be absent."""

from __future__ import annotations

import re
from typing import Any

import yaml

from ...module_utils._evidence.redact import redact
from ...module_utils._types import Json

_SECRET = re.compile(r"password|passwd|secret(?!s|name|env)|token|key$", re.IGNORECASE)


def get(document: Json | None, *path: str) -> Any:
    found: Any = document
    for key in path:
        found = found.get(key) if isinstance(found, dict) else None
    return found


def variable(component: Json | None, name: str) -> str | None:
    return next((entry.get("value") for entry in get(component, "env") or [] if entry.get("name") == name), None)


def environment(values: dict[str, str]) -> list[Json]:
    return [{"name": name, "value": value} for name, value in values.items()]


def _is_environment(key: str, *lists: Any) -> bool:
    return key == "env" and all(isinstance(one, list) and all(get(e, "name") for e in one) for one in lists)


def merged(base: Json, over: Json) -> Json:
    """Lists are replaced, as Helm does it. But `env` is merged by name, so that one more variable drops none."""
    result = dict(base)
    for key, value in over.items():
        old = base.get(key)
        if isinstance(old, dict) and isinstance(value, dict):
            result[key] = merged(old, value)
        elif _is_environment(key, old, value):
            result[key] = list({entry["name"]: entry for entry in (*base[key], *value)}.values())
        else:
            result[key] = value
    return result


def restricted(document: Json, shape: Json) -> Json:
    """The document's values at the keys that the shape has."""
    return {
        key: restricted(document[key], part) if isinstance(part, dict) and get(document, key) else document.get(key)
        for key, part in shape.items()
    }


def lacking(live: Json | None, wanted: Json, prefix: str = "") -> list[str]:
    """The paths at which the live document is not as wanted."""
    found = []
    for key, value in wanted.items():
        present = get(live, key)
        if isinstance(value, dict):
            found += lacking(present, value, f"{prefix}{key}.")
        elif _is_environment(key, value):
            wrong = (e["name"] for e in value if (variable(live, e["name"]) or "") != e.get("value", ""))
            found += [f"{prefix}env.{name}" for name in wrong]
        elif present != value and (present is not None or value not in ("", [])):
            found.append(prefix + key)
    return found


def _masked(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        # A toleration's `key` is no secret, and a variable's `name` says what its `value` is.
        labels = {"key": "", "value": str(value.get("name", ""))}
        return {key: _masked(part, labels.get(key, str(key))) for key, part in value.items()}
    if isinstance(value, list):
        return [_masked(part, name) for part in value]
    if isinstance(value, str):
        return "<masked>" if _SECRET.search(name) else redact(value)
    return value


def diff(header: str, before: Json | None, after: Json) -> dict[str, str]:
    old, new = (yaml.safe_dump(_masked(side)) if side else "" for side in (before, after))
    return {"before_header": header, "after_header": header, "before": old, "after": new}
