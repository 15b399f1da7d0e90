"""A driver, as far as it is chosen."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Driver:
    branch: int
    flavor: str
    version: str | None = None
    # The suffix of a package family that stays on one branch, like `-580xx`.
    stream: str = ""
    # It is not the usual flavor, and is taken only when it is asked for or needed.
    forced: bool = False

    def __str__(self) -> str:
        return f"{self.version or self.branch} {self.flavor}"
