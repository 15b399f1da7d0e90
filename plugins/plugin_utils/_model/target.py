"""What a host is being prepared for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ...module_utils._facts.types import Facts, Gpu
from .._data import gpus

# The shares of the public roles, each of which rests on those before it.
Part = Literal["driver", "toolkit", "runtime", "cluster", "validate"]


@dataclass(frozen=True)
class Target:
    """The kernel and the GPUs that the driver must serve. An image's are not those of the machine that builds it."""

    kernel: str
    gpus: list[Gpu]

    @classmethod
    def as_observed(cls, facts: Facts) -> Target:
        return cls(facts.get("kernel") or "", gpus.usable(facts))
