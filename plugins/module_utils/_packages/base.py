"""What the journal and the modules ask of a package manager."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Dict

# With the keys name, epoch, version, release and arch.
Package = Dict[str, str]


def package_in(path: str) -> str:
    """The name of a package, from that of its file."""
    return re.split(r"[-_]\d+\.", os.path.basename(path))[0]


@dataclass
class Request:
    packages: list[str] = field(default_factory=list)
    state: str = "present"
    hold: list[str] = field(default_factory=list)
    enablerepo: list[str] = field(default_factory=list)
    disablerepo: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    download_only: bool = False
    timeout: int = 3600
    # Package files, which are installed without any repository.
    files: list[str] = field(default_factory=list)
    # dnf's MODULE:STREAM.
    stream: str | None = None
    # The packages may remove those that they conflict with.
    allow_erasing: bool = False
    # It belongs to a run although the node is not drained yet.
    preparing: bool = False


class Manager(ABC):
    name: str
    # The file that lists the holds, and the package that brings it. None if the manager's database has them.
    holds_file: str | None = None
    holds_package: str | None = None
    # Other files that our transactions edit.
    edits: tuple[str, ...] = ()
    # A mere download adds the repositories' keys to its database.
    imports_keys_early = False

    @abstractmethod
    def installed(self, *patterns: str) -> list[Package]:
        """Those whose names match one of the shell patterns, or all of them."""

    @abstractmethod
    def available(self, patterns: list[str], timeout: int) -> list[Package]:
        """What the node's own repositories hold. The question does not change the node."""

    @abstractmethod
    def request_for(self, name: str, version: str) -> str: ...

    @abstractmethod
    def name_in(self, request: str) -> str: ...

    @abstractmethod
    def satisfies(self, package: Package, request: str) -> bool: ...

    @abstractmethod
    def holds(self) -> dict[str, str]:
        """The held version by package name."""

    @abstractmethod
    def replace_holds(self, release: list[str], hold: list[Package]) -> None: ...

    @abstractmethod
    def transact(self, request: Request, unmet: list[str]) -> str:
        """Returns the program's output, or the part of it that says which packages it lacks."""

    @abstractmethod
    def install_files(self, paths: list[str], timeout: int) -> None:
        """Over any other version, and again over the same one."""

    @abstractmethod
    def reinstall(self, request: Request, packages: list[str]) -> None:
        """Install them again from the repositories, whether or not they are held."""

    @abstractmethod
    def files(self, *patterns: str) -> list[tuple[str, str]]:
        """The package and the path of each file that was installed with those that match a shell pattern."""

    @abstractmethod
    def needed_by_others(self, keys: list[str]) -> set[str]:
        """Some of those that cannot be removed with the rest; none if all can."""

    @abstractmethod
    def remove(self, keys: list[str], timeout: int) -> None: ...

    def purge_removed(self, keys: list[str], timeout: int) -> None:  # noqa: B027
        """Drop what is left of those that had to make way for other packages."""

    @abstractmethod
    def is_busy(self) -> bool: ...

    @abstractmethod
    def install_times(self) -> list[tuple[str, str, int]]:
        """Each package's name, a mark that it shares with the rest of its transaction, and when it was installed."""

    @abstractmethod
    def repair(self, before: list[list[str]]) -> None:
        """Make the database usable after a transaction that may have been cut off.

        `before` has names, versions and releases.
        """

    def half_installed(self) -> set[str]:
        """The names of those among the installed whose unpacking was cut off."""
        return set()

    def downloaded(self) -> set[str]:
        """The names of the packages that we have fetched, where they are apart from those of others."""
        return set()

    def unconfigured(self) -> set[str]:
        """The names of those among the installed that are unpacked, and whose scripts have not run or have failed."""
        return set()

    def is_stuck(self, request: Request, unmet: list[str], ours: set[str]) -> bool:
        """Whether a transaction that has changed `ours` was cut off in a state that this one cannot set right."""
        return False

    def finish_cut_transaction(self, ours: set[str], timeout: int) -> str:
        """Finish that transaction as far as possible. Returns what failed, which the next one may yet set right."""
        return ""

    def interrupted(self) -> set[str]:
        """The names in a transaction that the manager has not finished, and that stops others until `repair`."""
        return set()

    def await_others(self) -> None:  # noqa: B027
        """Wait for other programs, so that what they install meanwhile is not taken for ours."""

    def listing(self) -> list[list[str]]:
        return [[package["name"], package["version"], package["release"]] for package in self.installed()]
