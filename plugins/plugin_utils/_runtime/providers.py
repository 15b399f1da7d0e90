"""The container runtimes that can be configured, by the names that people type."""

from __future__ import annotations

import re

from ...module_utils._runtime.types import RuntimeFacts
from .._errors import CollectionError
from . import containerd, crio, docker
from .edit import Provider

PROVIDERS: dict[str, Provider] = {
    "containerd": containerd.plan_edit,
    "crio": crio.plan_edit,
    "docker": docker.plan_edit,
}
_PROGRAMS = {"containerd": containerd.programs, "crio": crio.programs, "docker": docker.programs}


def programs(observed: RuntimeFacts) -> list[str]:
    """What a runtime's handlers and NVIDIA's hooks run, as its files are now."""
    return _PROGRAMS[observed["name"]](observed)


def runtime_name(typed: object) -> str:
    name = re.sub(r"[\s_-]", "", str(typed)).lower()
    if name not in PROVIDERS:
        raise CollectionError(
            f"{str(typed)!r} is not a known container runtime.", f"Use one of: {', '.join(PROVIDERS)}."
        )
    return name


def runtime_version(typed: object) -> str:
    """`1.7.24` from `v1.7.24`, `1.7.24~ds1` or a Node's `containerd://1.7.24`."""
    if isinstance(typed, float):
        raise CollectionError(
            f"runtime_version was read as the number {typed}, which is ambiguous: YAML drops a final 0.",
            'Put it in quotes, like "1.7.24".',
        )
    match = re.fullmatch(r"(?:[a-z-]+://)?v?(\d+\.\d+(?:\.\d+)?)(?:[-+~]\S*)?", str(typed).strip().lower())
    if not match:
        raise CollectionError(f"runtime_version {str(typed)!r} is not a version.", 'Write it like "1.7.24".')
    return match[1]
