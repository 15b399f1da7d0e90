"""What differs between the systems whose packages are changed in place."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from ...module_utils._facts.types import Facts
from ...module_utils._types import Json
from ...module_utils._versions import branch_of
from .._data import gpus
from .._model.driver import Driver
from .._model.observation import Observation
from . import choice
from .repositories import Repository


@dataclass(frozen=True)
class Family:
    """The packages of one driver."""

    # The one with the module's source.
    module: str
    # A regular expression for all that go with it at the same version.
    names: str
    # Those that have versions of their own.
    helpers: tuple[str, ...] = ()
    stream: str | None = None
    # Whether it conflicts with the other flavor, so that the package manager takes that away.
    displaces: bool = True


class Distribution(Protocol):
    # A regular expression for the names that show a driver from these packages.
    PACKAGES: str
    BUILD_TOOLS: tuple[str, ...]
    # The package that makes holds work.
    HOLDS: tuple[str, ...]
    # What the driver requires, and the distribution keeps in a repository that is disabled by default.
    OPTIONAL: tuple[str, ...]
    # What to do when the distribution's own repositories fail.
    ADVICE: str

    def known_offers(self, facts: Facts) -> list[Driver]: ...

    def offers(self, found: list[Json]) -> list[Driver]: ...

    def family(self, host: Observation, driver: Driver) -> Family: ...

    def driver_sources(self, host: Observation) -> list[Repository]:
        """The driver's repository first, and then DKMS's. None where the distribution's own have both."""

    def os_sources(self, host: Observation) -> list[Repository]:
        """Where packages are that have left the node's own repositories."""

    def headers(self, host: Observation, found: list[Json]) -> list[str]:
        """The requests for the running kernel's headers, or none if those are not among `found`."""

    def patterns(self, host: Observation) -> list[str]:
        """What to ask the package manager about, beside the tools."""


def offers_of(found: list[Json], flavor_of: Callable[[str], str | None]) -> list[Driver]:
    return [
        choice.offered(branch_of(package["version"]), flavor, package["version"])
        for package in found
        if (flavor := flavor_of(package["name"]))
    ]


def both_flavors(branches: tuple[int, ...]) -> list[Driver]:
    return [choice.offered(branch, flavor) for branch in branches for flavor in gpus.flavors_of(branch)]
