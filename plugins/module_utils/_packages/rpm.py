"""What yum and dnf have in common: RPM's database, and the versionlock plugin."""

from __future__ import annotations

import os
import re
from abc import abstractmethod

from .._errors import NodeError
from .._system import read_text, run, tail
from .._versions import split_request
from . import versionlock
from .base import Manager, Package

SIDE_BY_SIDE = re.compile(r"kernel(?:-(?:uek|rt|64k|debug))?(?:-core|-modules|-modules-core|-devel)?|gpg-pubkey")
_FORMAT = r"%{NAME} %{EPOCH} %{VERSION} %{RELEASE} %{ARCH}\n"


def parse_rows(output: str) -> list[Package]:
    return [
        {"name": row[0], "epoch": row[1].replace("(none)", "0"), "version": row[2], "release": row[3], "arch": row[4]}
        for row in map(str.split, output.splitlines())
        if len(row) == 5
    ]


def installed(*patterns: str) -> list[Package]:
    return parse_rows(run(["rpm", "-qa", "--queryformat", _FORMAT, *patterns]).out)


class Rpm(Manager):
    holds_file: str
    hold_entry: str
    pid_file: str

    @abstractmethod
    def erase(self, packages: list[str], timeout: int) -> None:
        """These alone, and without a repository."""

    def installed(self, *patterns: str) -> list[Package]:
        return installed(*patterns)

    def request_for(self, name: str, version: str) -> str:
        return f"{name}-{version}"

    def name_in(self, request: str) -> str:
        return split_request(request)[0]

    def satisfies(self, package: Package, request: str) -> bool:
        """Whether the request names it, in any of the forms that yum takes, apart from patterns."""
        name, epoch, version, release, arch = (package[key] for key in ("name", "epoch", "version", "release", "arch"))
        stems = (f"{name}-{version}", f"{name}-{epoch}:{version}")
        forms = {name, f"{name}.{arch}", *stems}
        forms.update(f"{stem}-{release}{suffix}" for stem in stems for suffix in ("", f".{arch}"))
        return request in forms

    def holds(self) -> dict[str, str]:
        return versionlock.parse(read_text(self.holds_file))

    def replace_holds(self, release: list[str], hold: list[Package]) -> None:
        versionlock.replace(self.holds_file, release, [self.hold_entry.format(**package) for package in hold])

    def install_files(self, paths: list[str], timeout: int) -> None:
        run(["rpm", "--upgrade", "--oldpackage", "--replacepkgs", *paths], timeout=timeout)

    def files(self, *patterns: str) -> list[tuple[str, str]]:
        """A ghost is listed by its package, and made by something else or not at all."""
        row = r"[%{=NAME} %{FILESTATES} f%{FILEFLAGS:fflags} %{FILENAMES}\n]"
        rows = (line.split(" ", 3) for line in run(["rpm", "-qa", "--queryformat", row, *patterns]).out.splitlines())
        return [(row[0], row[3]) for row in rows if len(row) == 4 and row[1] == "0" and "g" not in row[2]]

    def needed_by_others(self, keys: list[str]) -> set[str]:
        result = run(["rpm", "--erase", "--test", *keys], timeout=300, check=False)
        if not result.rc:
            return set()
        # A capability is followed by its version, and a rich dependency holds several.
        lines = re.findall(r"^\s*(\S.*) is needed by ", result.err, re.MULTILINE)
        wanted = {word for line in lines for word in (line[1:-1] if line[0] == "(" else line).split()}
        query = ["rpm", "--query", "--queryformat", r"%{NAME} %{NAME}-%{VERSION}-%{RELEASE}\n", "--whatprovides"]
        needed = set(run([*query, *wanted], check=False).out.split()).intersection(keys) if wanted else set()
        if not needed:
            raise NodeError(f"RPM cannot remove {', '.join(keys)}:\n{tail(result.err)}")
        return needed

    def remove(self, keys: list[str], timeout: int) -> None:
        signing_keys = [key for key in keys if key.startswith("gpg-pubkey-")]
        if packages := [key for key in keys if key not in signing_keys]:
            self.erase(packages, timeout)
        if signing_keys:
            run(["rpm", "--erase", *signing_keys])

    def is_busy(self) -> bool:
        pid = (read_text(self.pid_file) or "").strip()
        return pid.isdigit() and os.path.exists(f"/proc/{pid}")

    def install_times(self) -> list[tuple[str, str, int]]:
        listing = run(["rpm", "-qa", "--queryformat", r"%{NAME} %{INSTALLTID} %{INSTALLTIME}\n"]).out
        return [(name, tid, int(at)) for name, tid, at in map(str.split, listing.splitlines()) if tid.isdigit()]

    def repair(self, before: list[list[str]]) -> None:
        """RPM installs all new versions before it erases any old one, so a transaction that was cut leaves both."""
        now = self.listing()
        renewed = {row[0] for row in now if row not in before and not SIDE_BY_SIDE.fullmatch(row[0])}
        versions_of = {name: {tuple(row) for row in now if row[0] == name} for name in renewed}
        stale = sorted({"-".join(row) for row in before if row in now and len(versions_of.get(row[0], ())) > 1})
        if stale:
            run(["rpm", "--erase", "--nodeps", "--noscripts", *stale], timeout=600)
