"""Settings for the plugins that get them as options, and not as a host's variables."""

from __future__ import annotations

from typing import Any

from .._errors import CollectionError, InvalidInput
from .load import PREFIX, load
from .schema import Settings


def checked(settings: Settings, problems: list[CollectionError]) -> Settings:
    if problems:
        raise InvalidInput("\n".join(map(str, problems)))
    return settings


def settings_from(options: dict[str, Any], known_as: dict[str, str] | None = None) -> Settings:
    """Read the options as variables, by their names without the prefix.

    `known_as` has the names that the user has written, for the errors.
    """
    variables = {PREFIX + name: value for name, value in options.items()}
    settings, problems = load(variables, variables.__getitem__)
    for name, written in (known_as or {}).items():
        problems = [InvalidInput(one.cause.replace(f"{PREFIX}{name} ", f"{written} "), one.fix) for one in problems]
    return checked(settings, problems)
