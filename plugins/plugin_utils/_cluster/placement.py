"""Why a DaemonSet has no pod on a Node."""

from __future__ import annotations

from ...module_utils._types import Json
from . import nodes, selectors, tolerations


def _spelled(expression: Json) -> str:
    return " ".join([expression["key"], expression["operator"], *expression.get("values", [])])


def why_not(spec: Json, node: Json) -> str | None:
    labels = nodes.labels(node)
    for key, value in spec.get("nodeSelector", {}).items():
        if labels.get(key) != value:
            return f"selects {key}={value}, and the Node has {labels.get(key, 'no such label')}"
    required = (
        spec.get("affinity", {}).get("nodeAffinity", {}).get("requiredDuringSchedulingIgnoredDuringExecution", {})
    )
    terms = [term.get("matchExpressions", []) for term in required.get("nodeSelectorTerms", [])]
    unmet = [next((each for each in term if not selectors.holds(each, labels)), None) for term in terms]
    if unmet and all(unmet):
        return f"needs {' or '.join(_spelled(each) for each in unmet if each)}"
    taint = tolerations.repelling(node, spec.get("tolerations", []))
    return taint and f"does not tolerate the taint {taint}"
