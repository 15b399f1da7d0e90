"""What the planner and the executor ask of a platform. `registry.py` gives the one for a host."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

from ...module_utils._facts.types import Facts
from ...module_utils._types import Json
from .._data import platforms
from .._errors import Blocker
from .._model.driver import Driver
from .._model.observation import Observation
from .._model.requirements import Packages, Requirements
from .._model.step import Step
from .._model.supply import BuildContainer

# The packages with damaged files, by each file's path.
Damage = dict[str, str | None]
NEW_IMAGE = "Build a new image with image.yml, and boot that. See docs/images.md."


@dataclass(frozen=True)
class Unlayering:
    """The steps that take our layer off the OS. The runtime and the units are the planner's to release."""

    steps: list[Step] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Removal:
    """An uninstall's steps for what the journal's restore does not take back."""

    steps: list[Step] = field(default_factory=list)
    takes_driver: bool = False
    reboots: bool = False


def build_image(host: Observation) -> str:
    template, release = platforms.platform_of(host.facts).build_image, platforms.release_of(host.facts)
    return host.settings.build_image or template.format(release=release, version=host.facts["os"]["version"])


class LifeCycle(ABC):
    """A method that plans raises Blocker where the host cannot become what is asked."""

    # MiB that must be free to install the driver, with room for its build.
    SPACE: ClassVar[dict[str, int]]
    # Whether one change can take a driver from the method packages to prebuilt, or back.
    SWITCHES_METHODS: ClassVar[bool]
    # Whether the host itself can be given a compiler, so that a build needs no container.
    COMPILES_ON_HOST: ClassVar[bool]
    # The summary of the step that arms the restore point.
    ARMING: ClassVar[str]
    # Whether its images are built as containers, and not by changing a machine.
    HAS_CONTAINER_IMAGES: ClassVar[bool] = False
    # Whether our scripts can go in /usr/local.
    HAS_USR_LOCAL: ClassVar[bool] = True
    # False where the driver only comes compiled and signed, with the OS.
    COMPILES: ClassVar[bool] = True

    # Choosing

    def check(self, host: Observation) -> None:  # noqa: B027
        """Refuse the variables that this platform cannot follow."""

    @abstractmethod
    def known_driver(self, host: Observation) -> Driver:
        """The one that the method packages would take, by our tables and without asking a repository."""

    @abstractmethod
    def owns_driver(self, facts: Facts) -> bool:
        """Whether the installed driver has come by the method packages."""

    def has_driver_in_image(self, facts: Facts) -> bool:
        """Whether our own package is a part of the OS's image, where only a new image can change it."""
        return False

    def builds_own_driver(self, facts: Facts) -> bool:
        """Whether the OS has loaded a driver that it compiled unasked, or is about to. Ours replaces that."""
        return False

    @abstractmethod
    def kernel_of(self, host: Observation) -> str:
        """The one that the driver must be built for."""

    @abstractmethod
    def prefers_prebuilt(self, host: Observation) -> bool:
        """Whether that method serves a fresh host better than the repositories do."""

    @abstractmethod
    def has_toolkit_repository(self, host: Observation, method: str) -> bool:
        """False where the toolkit must come from the controller."""

    @abstractmethod
    def outdates(self, host: Observation, driver: Driver) -> bool:
        """Whether a driver that looks whole must be installed again."""

    @abstractmethod
    def library_home(self, facts: Facts) -> str:
        """Where the driver's libraries are: a key of _cluster.profiles.DRIVER_HOMES."""

    # Updating the OS

    @abstractmethod
    def updates_os(self, method: str) -> bool:
        """Whether gpu_update_os serves a driver by that method."""

    def update_refusal(self, host: Observation, method: str) -> Blocker | None:
        """What a run with gpu_update_os would say. No message advises that variable where there is one."""
        if host.settings.bundle:
            return Blocker("gpu_update_os is set, and a bundle holds no OS update.", "Unset it.")
        if method == "preinstalled":
            return Blocker(
                "gpu_update_os is set, but its driver was installed in another way, so we cannot build it for a "
                "kernel.",
                "Unset gpu_update_os for this host.",
            )
        if not self.updates_os(method):
            return Blocker(
                f"gpu_update_os does not serve {platforms.platform_of(host.facts).name} with the method {method}.",
                "Unset it for this host. Update and reboot the node in your usual way, and then run again.",
            )
        return None

    def can_update(self, host: Observation, method: str | None) -> bool:
        """`method` is None for a host whose plan is blocked."""
        return method is not None and not self.update_refusal(host, method)

    def awaits_update(self, host: Observation) -> bool:
        """Whether the update is yet to be fetched, after which the host is planned again."""
        return False

    def held_updates(self, host: Observation, method: str | None) -> list[str]:
        """How the driver keeps the OS from being updated, or an update has failed for it."""
        return []

    def as_updated(self, host: Observation) -> Facts:
        """The facts by which to plan, once an update has been fetched."""
        return host.facts

    # Installing

    @abstractmethod
    def question(self, host: Observation, required: Requirements) -> Json | None:
        """The arguments for repository_survey, or None if nothing is to come from a repository."""

    @abstractmethod
    def install(self, host: Observation, required: Requirements) -> Packages:
        """The steps for the driver's and the toolkit's packages. None of them reboots or loads a module."""

    @abstractmethod
    def repair(self, host: Observation, packages: Packages, of_driver: Damage, of_toolkit: Damage) -> Packages:
        """`packages`, with the steps that bring those files back."""

    def editable_runtime(self, facts: Facts) -> tuple[Facts, Step] | None:
        """Where the runtime's config is read-only: the facts with one that is not, and the step that makes it so."""
        return None

    @abstractmethod
    def build_container(self, host: Observation, kernel: str) -> BuildContainer:
        """Its first attempt installs nothing, for a gpu_build_image that has it all."""

    @abstractmethod
    def lacks_build_tools(self, host: Observation, driver: Driver | None) -> bool:
        """Whether packages must be installed on the host before it can compile."""

    # The restore point, the boot and the rollback

    @abstractmethod
    def booted(self, facts: Facts) -> str:
        """The deployment or kernel that runs, by the name that a restore point gives it."""

    @abstractmethod
    def previous_boot(self, host: Observation) -> str | None:
        """The one from before a change that is not proved, unless someone has updated the OS since."""

    def changes_software_by_boot(self, host: Observation) -> bool:
        """Whether a boot since that one has changed the driver or the toolkit, without a trace in the journal."""
        return False

    def failed_deployment(self, facts: Facts, previous: str) -> str | None:
        """What a rollback must drop, once it has booted `previous`. The facts are from before that."""
        return None

    def check_reboot(self, host: Observation, purpose: str) -> None:  # noqa: B027
        """Refuse a reboot for which we stage nothing, if it would activate someone else's change."""

    def rebuild_initramfs(self, host: Observation, step_id: str, newer_than: str) -> list[Step]:
        """The step that brings a file under modprobe.d into an initramfs that may load the driver."""
        return []

    def keeps_staging(self, facts: Facts) -> bool:
        """Whether what the journal has as staged is still there."""
        return True

    def while_staged(self) -> str:
        """What its owner should know of a host whose staged change waits for a reboot."""
        return ""

    def tidy_up(self, host: Observation) -> list[Step]:
        """The steps for what an interrupted run has left, in a run that installs nothing."""
        return []

    def abandon(self, host: Observation) -> list[Step]:
        """The steps that drop a fetched update, when the second plan is blocked."""
        return []

    # Removing

    def remove_layer(self, host: Observation) -> Unlayering | None:
        """For gpu_host_layer: absent. None where the OS has no layer."""
        return None

    def uninstall(self, host: Observation) -> Removal:
        return Removal()

    def unrecorded_packages(self, host: Observation) -> list[str]:
        """Ours, by their traces, on a host whose journal has been lost."""
        return []
