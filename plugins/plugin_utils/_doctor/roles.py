"""What a pod, or a DaemonSet's template, is to the GPUs."""

from __future__ import annotations

from ...module_utils._types import Json
from .._cluster.containers import environment, is_privileged, program_of
from .._offering import usage

COMPONENTS = ("driver", "toolkit", "plugin", "validator")


def gpus_of(spec: Json) -> int:
    """How many GPUs it asks for, be they whole, shared or MIG."""
    return sum(usage.in_use({"spec": spec}).values())


def role_of(spec: Json) -> str:
    if program := program_of(spec):
        return program
    by_variable = is_privileged(spec) and environment(spec).get("NVIDIA_VISIBLE_DEVICES") not in (None, "void", "none")
    return "workload" if gpus_of(spec) or by_variable else "ordinary"
