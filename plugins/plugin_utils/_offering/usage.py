"""The GPUs that a Node has and a pod holds, whatever offers them.

A drain and the doctor meet those of any mode, and not only of the run's own.
"""

from __future__ import annotations

from ...module_utils._types import Json
from .interface import Counts
from .registry import OFFERINGS


def offered(k8s_node: Json) -> Counts:
    return {name: count for offering in OFFERINGS for name, count in offering.offered(k8s_node).items()}


def capacity(k8s_node: Json) -> Counts:
    return {name: count for offering in OFFERINGS for name, count in offering.capacity(k8s_node).items()}


def in_use(pod: Json) -> Counts:
    return {name: count for offering in OFFERINGS for name, count in offering.in_use(pod).items()}


def holds_gpu(pod: Json) -> bool:
    """A claim's devices are known only to its driver, so any claim counts."""
    return bool(in_use(pod) or pod["spec"].get("resourceClaims"))
