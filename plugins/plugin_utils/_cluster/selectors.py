"""Kubernetes' label selectors."""

from __future__ import annotations

from ...module_utils._types import Json


def holds(expression: Json, labels: Json) -> bool:
    value, values = labels.get(expression["key"]), expression.get("values", [])
    answers = {
        "In": value in values,
        "NotIn": value not in values,
        "Exists": value is not None,
        "DoesNotExist": value is None,
    }
    return answers.get(expression["operator"], True)


def selects(selector: Json, labels: Json) -> bool:
    has_labels = selector.get("matchLabels", {}).items() <= labels.items()
    return has_labels and all(holds(expression, labels) for expression in selector.get("matchExpressions", []))
