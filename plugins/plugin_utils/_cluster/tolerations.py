"""Which taints the pods on GPU nodes tolerate."""

from __future__ import annotations

from ...module_utils._types import Json
from .._errors import CollectionError
from .._settings.schema import Settings
from . import nodes

# These come and go with a node's condition, and the DaemonSet controller tolerates most of them by itself.
_PASSING = "node.kubernetes.io/"
OWN = {"key": nodes.TAINT["key"], "operator": "Exists", "effect": nodes.TAINT["effect"]}


def _tolerates(toleration: Json, taint: Json) -> bool:
    return (
        toleration.get("key") in (None, "", taint["key"])
        and toleration.get("effect") in (None, "", taint["effect"])
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
    )


def of(settings: Settings) -> list[Json]:
    """The user's, and always one for the taint that gpu_taint sets."""
    is_covered = any(_tolerates(toleration, nodes.TAINT) for toleration in settings.tolerations)
    return [*settings.tolerations, *([] if is_covered else [OWN])]


def repelling(k8s_node: Json, tolerations: list[Json]) -> str | None:
    """The first taint that keeps a DaemonSet's pod with these tolerations off the node."""
    for taint in k8s_node["spec"].get("taints", []):
        repels = taint["effect"] != "PreferNoSchedule" and not taint["key"].startswith(_PASSING)
        if repels and not any(_tolerates(toleration, taint) for toleration in tolerations):
            return f"{'='.join(filter(None, (taint['key'], taint.get('value'))))}:{taint['effect']}"
    return None


def check(k8s_node: Json, settings: Settings) -> None:
    """Raises CollectionError if a taint would keep the device plugin off the node."""
    if name := repelling(k8s_node, of(settings)):
        raise CollectionError(f"Its taint {name} would keep the device plugin away.", f"Add {name} to gpu_tolerations.")
