"""The errors that controller code raises on purpose."""

from __future__ import annotations

import sys

from ..module_utils._evidence.redact import without_logins


class CollectionError(Exception):
    """Work cannot start or go on: why, and what the user can do about it. It quotes no address's login or query."""

    def __init__(self, cause: str, fix: str = "") -> None:
        self.cause, self.fix = without_logins(cause), without_logins(fix)
        super().__init__(self.cause, self.fix)

    def __str__(self) -> str:
        separator = "\n" if "\n" in self.cause else " "
        return f"{self.cause}{separator}{self.fix}".strip()


class InvalidInput(CollectionError):
    """A variable has a value that cannot be used."""


class Blocker(CollectionError):
    """The planner has found that a host or the cluster cannot become what is asked. Nothing has changed."""


class InternalError(CollectionError):
    """A bug of ours, as a failure that still leads to the rollback and the report."""

    def __init__(self, cause: str, fix: str = "Please report it, with the output of a run with -vvv.") -> None:
        super().__init__(cause, fix)


def missing_package(name: str) -> CollectionError:
    return CollectionError(
        f"The Python that runs Ansible lacks the {name} package.",
        f"Install it with `{sys.executable} -m pip install {name}`.",
    )
