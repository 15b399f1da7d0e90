"""The seam between a module's options and the code that does its work."""

from __future__ import annotations

from typing import Any, Callable

from ._errors import NodeError
from ._evidence.redact import without_logins


def execute(module: Any, work: Callable[[], dict[str, Any]]) -> None:
    """End the module with the result of `work`, or with the error that it raised."""
    try:
        result = work()
    except (NodeError, OSError) as error:
        module.fail_json(msg=without_logins(str(error)))
    else:
        module.exit_json(**result)
