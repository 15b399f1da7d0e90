"""What differs between the systems whose packages are changed in place."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from ....module_utils._facts.types import Facts
from ....module_utils._types import Json
from ....module_utils._versions import branch_of
from ..._data import gpus
from ..._driver import choice
from ..._model.driver import Driver
from ..._model.observation import Observation
from ..._model.requirements import Requirements
from ..._model.step import Step
from ..._model.supply import BuildContainer
from ..repositories import Repository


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


class Distribution(ABC):
    # A regular expression for the names that show a driver from these packages.
    PACKAGES: str
    # The same for all of the driver's that the survey must report.
    SURVEYED: str
    BUILD_TOOLS: tuple[str, ...]
    # The package that makes holds work.
    HOLDS: tuple[str, ...] = ()
    # What the driver requires, and the distribution keeps in a repository that is disabled by default.
    OPTIONAL: tuple[str, ...] = ()
    # Patterns for the packages that would bring another kernel along.
    KERNELS: tuple[str, ...] = ()
    HAS_TOOLKIT_REPOSITORY: bool
    # The drivers are the distribution's own and not NVIDIA's, so a GPU or a branch may be newer than all of them.
    LAGS_BEHIND = False
    # gpu_update_os can install a newer kernel.
    UPDATES_KERNEL = False
    # DKMS requires a second package of headers, which a host that has the headers may lack.
    DKMS_NEEDS_HEADERS = False
    # What to do when the distribution's own repositories fail, and when another kernel would boot next.
    ADVICE: str
    NEXT_KERNEL_ADVICE: str
    # What the owner must know of the kernel guard.
    GUARD_NOTICES: tuple[str, ...] = ()

    @abstractmethod
    def known_offers(self, facts: Facts) -> list[Driver]: ...

    @abstractmethod
    def offers(self, found: list[Json]) -> list[Driver]: ...

    @abstractmethod
    def family(self, host: Observation, driver: Driver) -> Family: ...

    @abstractmethod
    def request(self, name: str, version: str | None) -> str: ...

    def driver_sources(self, host: Observation) -> list[Repository]:
        """The driver's repository first, and then DKMS's. None where the distribution's own have both."""
        return []

    def os_sources(self, host: Observation) -> list[Repository]:
        """Where packages are that have left the node's own repositories."""
        return []

    @abstractmethod
    def headers_name(self, kernel: str) -> str:
        """What the distribution calls the package with that kernel's headers."""

    @abstractmethod
    def headers(self, host: Observation, found: list[Json]) -> list[str]:
        """The requests for the target kernel's headers, or none if those are not among `found`."""

    @abstractmethod
    def patterns(self, host: Observation) -> list[str]:
        """What to ask the package manager about, beside the tools."""

    @abstractmethod
    def kernel_guard(self, facts: Facts) -> list[Step]:
        """The step that keeps a kernel without the module from booting."""

    @abstractmethod
    def build_container(self, host: Observation, kernel: str) -> BuildContainer: ...

    def before_driver(self, facts: Facts) -> list[Step]:
        """The steps that must come before the driver's packages."""
        return []

    def library_home(self, facts: Facts) -> str:
        return ""

    def check(self, host: Observation, required: Requirements) -> None:  # noqa: B027
        """Raises Blocker for what cannot be installed on this distribution."""

    def check_traces(self, host: Observation, modules: list[str]) -> None:  # noqa: B027
        """Raises Blocker if these packages of the module may be ours, although no trace says so."""


def offers_of(found: list[Json], flavor_of: Callable[[str], str | None]) -> list[Driver]:
    return [
        choice.offered(branch_of(package["version"]), flavor, package["version"])
        for package in found
        if (flavor := flavor_of(package["name"]))
    ]


def both_flavors(branches: tuple[int, ...]) -> list[Driver]:
    return [choice.offered(branch, flavor) for branch in branches for flavor in gpus.flavors_of(branch)]
