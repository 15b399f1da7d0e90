"""What the planner asks of a package manager."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol

from ...module_utils._facts.types import Facts
from ...module_utils._types import Json
from .._model.driver import Driver
from .._model.observation import Observation
from .._model.step import Step


@dataclass(frozen=True)
class Requirements:
    """What a host must get."""

    # The driver that stays, or None if one must be installed.
    kept_driver: Driver | None
    # The version to install, if any.
    toolkit: str | None
    # The kernel holds nouveau or another driver version, which only a reboot removes safely.
    reboot: bool
    # The repositories must be asked for a newer kernel.
    kernel: bool = False
    method: str = "packages"
    # The driver to install, where no repository decides which.
    supplied: Driver | None = None
    # The toolkit comes from the controller, and the node gets no repository for it.
    toolkit_as_files: bool = False
    # It may fall to this node to compile, with no container around that.
    compiles_here: bool = False

    @property
    def settled(self) -> Driver | None:
        return self.kept_driver or self.supplied

    @property
    def packaged(self) -> bool:
        """Whether a driver must come from the repositories."""
        return not self.settled


@dataclass
class Packages:
    driver: Driver
    steps: list[Step] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    # The steps stage a deployment, which a reboot must activate.
    deployment: bool = False
    # What that deployment adds to the booted one.
    requests: list[str] = field(default_factory=list)
    kernel_arguments: list[str] = field(default_factory=list)
    # The steps install this kernel, which a reboot must activate.
    kernel: str | None = None


class Provider(Protocol):
    def known_offers(self, facts: Facts) -> list[Driver]:
        """The drivers on offer by our tables, without asking a repository."""

    def owns_driver(self, facts: Facts) -> bool:
        """Whether the installed driver comes from the packages that this provider manages."""

    def kernel_of(self, host: Observation) -> str:
        """The one that the driver must be built for."""

    def question(self, host: Observation, required: Requirements) -> Json | None:
        """The arguments for repository_survey, or None if nothing is to come from a repository."""

    def plan(self, host: Observation, required: Requirements) -> Packages:
        """Raises Blocker if the needs cannot be met."""
