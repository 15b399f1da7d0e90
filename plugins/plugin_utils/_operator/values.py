"""The chart's values."""

from __future__ import annotations

from ...module_utils._types import Json
from .._cluster import tolerations
from .._cluster.documents import get, merged
from .._data import pins
from .._settings.schema import Settings
from .model import OperatorState

_NFD = "node-feature-discovery"
# On a cluster of one node, the operator has nowhere else to run while we prove that node.
CORDON_TOLERATION = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists", "effect": "NoSchedule"}
_CONTROL_PLANE = [
    {"key": f"node-role.kubernetes.io/{role}", "operator": "Exists", "effect": "NoSchedule"}
    for role in ("master", "control-plane")
]


def controller_tolerations(settings: Settings) -> list[Json]:
    """The tolerations of Deployments and hooks, where all nodes have GPUs.

    One for every taint would keep them on a dead node.
    """
    return [CORDON_TOLERATION, tolerations.OWN, *(one for one in settings.tolerations if one.get("key"))]


def brings_feature_discovery(settings: Settings, found: OperatorState, has_nfd: bool) -> bool:
    """A second one would fight the first over the labels, and on OpenShift the chart's own gets no SCC."""
    chosen = (get(values, "nfd", "enabled") for values in (settings.operator_values, get(found.release, "values")))
    default = not found.on_openshift and not has_nfd
    return bool(found.chart) and next((bool(choice) for choice in chosen if choice is not None), default)


def _sources(settings: Settings, defaults: Json) -> Json:
    """The mirror and the pull secrets, for each of NVIDIA's images in the chart."""
    found: Json = {}
    for key, default in defaults.items():
        if isinstance(default, dict) and key != _NFD and (inner := _sources(settings, default)):
            found[key] = inner
        elif key == "imagePullSecrets" and settings.image_pull_secrets:
            found[key] = list(settings.image_pull_secrets)
        elif key == "repository" and str(default).startswith(f"{pins.REGISTRY}/"):
            mirrored = settings.image(default.partition("/")[2])
            found |= {key: mirrored} if mirrored != default else {}
    return found


def build(settings: Settings, found: OperatorState, spec: Json, defaults: Json, has_nfd: bool) -> Json:
    with_nfd = brings_feature_discovery(settings, found, has_nfd)
    anywhere = [*(get(defaults, "operator", "tolerations") or []), *controller_tolerations(settings)]
    own: Json = {
        "nfd": {"enabled": with_nfd},
        "platform": {"openshift": found.on_openshift},
        "operator": {"tolerations": anywhere},
    }
    if with_nfd:
        master = {"tolerations": [*_CONTROL_PLANE, *controller_tolerations(settings)]}
        own[_NFD] = {"worker": {"tolerations": tolerations.of(settings)}, "master": master, "gc": master}
    if settings.image_pull_secrets:
        # The templates read these, and the chart's values do not list them.
        own |= {name: {"imagePullSecrets": list(settings.image_pull_secrets)} for name in ("dcgm", "dcgmExporter")}
    values = merged(merged(merged(_sources(settings, defaults), own), spec), settings.operator_values)
    if get(values, "operator", "use_ocp_driver_toolkit") is False:
        # The chart leaves a false value out. Text counts as true there, and is written without quotes.
        values = merged(values, {"operator": {"use_ocp_driver_toolkit": "false"}})
    return values
