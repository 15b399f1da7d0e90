"""The one kind of error that controller code raises on purpose."""

from __future__ import annotations

import sys

from ..module_utils._evidence.redact import without_logins


class Refusal(Exception):
    """Work cannot start or go on: why, and what the user can do about it. It quotes no address's login or query."""

    def __init__(self, cause: str, fix: str = "") -> None:
        self.cause, self.fix = without_logins(cause), without_logins(fix)
        super().__init__(self.cause, self.fix)

    def __str__(self) -> str:
        separator = "\n" if "\n" in self.cause else " "
        return f"{self.cause}{separator}{self.fix}".strip()


def missing_package(name: str) -> Refusal:
    return Refusal(
        f"The Python that runs Ansible lacks the {name} package.",
        f"Install it with `{sys.executable} -m pip install {name}`.",
    )
