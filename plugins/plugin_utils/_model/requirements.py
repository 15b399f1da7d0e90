"""What a host must get, and the steps with which its platform brings that."""

from __future__ import annotations

from dataclasses import dataclass, field

from .driver import Driver
from .step import Step
from .supply import PackageFile


@dataclass(frozen=True)
class Requirements:
    """What a host must get."""

    # The driver that stays, or None if one must be installed.
    kept_driver: Driver | None
    # The version to install, if any.
    toolkit: str | None
    # The kernel holds nouveau or another driver version, which only a reboot removes safely.
    reboot: bool
    method: str = "packages"
    # The driver to install, where no repository decides which.
    supplied: Driver | None = None
    # That driver's package, with the method prebuilt.
    driver_file: PackageFile | None = None
    # The toolkit comes from the controller, and the node gets no repository for it.
    toolkit_as_files: bool = False
    # It may fall to this node to compile, with no container around that.
    compiles_here: bool = False
    # In place of that reboot, the modules are unloaded, since nothing uses them.
    unload: bool = False

    @property
    def settled(self) -> Driver | None:
        return self.kept_driver or self.supplied

    @property
    def packaged(self) -> bool:
        """Whether a driver must come from the repositories."""
        return not self.settled


@dataclass(frozen=True)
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
