"""dpkg's database, and what is done to packages without a repository."""

from __future__ import annotations

import fcntl
import glob
import os
import re
import time
from fnmatch import fnmatch

from .. import _build_log
from .._errors import NodeError
from .._system import Result, failure, read_text, run, tail
from .base import Manager, Package

# needrestart would restart the container runtime.
_QUIETLY = ("env", "DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1", "APT_LISTCHANGES_FRONTEND=none")
KEEP_CONFIGS = ("--force-confdef", "--force-confold")
# Without the option, a package whose unpacking was cut off could not be taken back.
_PURGE = ("dpkg", "--purge", "--force-remove-reinstreq")
_FORMAT = r"${db:Status-Want} ${db:Status-Status} ${Package} ${Version} ${Architecture}\n"
LOCK_SECONDS = 600
_INFO = "/var/lib/dpkg/info"
_UPDATES = "/var/lib/dpkg/updates/[0-9]*"


def package_from(name: str, whole_version: str, arch: str) -> Package:
    epoch, _, rest = whole_version.rpartition(":")
    version, _, release = rest.rpartition("-") if "-" in rest else (rest, "", "")
    return {"name": name, "epoch": epoch or "0", "version": version, "release": release, "arch": arch}


def _package_of(file_list: str) -> str:
    return os.path.basename(file_list)[: -len(".list")].partition(":")[0]


def _all_rows() -> list[list[str]]:
    rows = map(str.split, run(["dpkg-query", "--show", f"--showformat={_FORMAT}"]).out.splitlines())
    return [row for row in rows if len(row) == 5]


def _rows() -> list[list[str]]:
    """The installed packages. One whose script has failed is there too."""
    return [row for row in _all_rows() if row[1] not in ("not-installed", "config-files")]


def whole_versions() -> dict[str, str]:
    return {row[2]: row[3] for row in _rows()}


def _is_locked() -> bool:
    with open("/var/lib/dpkg/lock-frontend", "a+") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:
            return True
    return False


def _await_lock() -> None:
    """Unlike apt-get, dpkg and apt-mark do not wait for unattended-upgrades."""
    deadline = time.monotonic() + LOCK_SECONDS
    while _is_locked():
        if time.monotonic() > deadline:
            raise NodeError(f"Another program has held dpkg's lock for {LOCK_SECONDS} seconds. Let it finish.")
        time.sleep(1)


def change(argv: list[str], timeout: int) -> str:
    _await_lock()
    result = run([*_QUIETLY, *argv], timeout=timeout, check=False)
    if result.rc:
        log = re.search(r"Consult (\S+/make\.log)", result.out + result.err)
        if log:
            raise NodeError(
                f"The driver does not compile. From {log[1]}:\n{_build_log.errors(read_text(log[1]) or '')}"
            )
        raise failure(argv, Result(result.rc, "", f"{tail(result.out, 8)}\n{tail(result.err, 8)}"))
    return result.out


class Dpkg(Manager):
    def installed(self, *patterns: str) -> list[Package]:
        rows = (row for row in _rows() if not patterns or any(fnmatch(row[2], pattern) for pattern in patterns))
        return [package_from(*row[2:]) for row in rows]

    def half_installed(self) -> set[str]:
        return {row[2] for row in _rows() if row[1] == "half-installed"}

    def unconfigured(self) -> set[str]:
        return {row[2] for row in _rows() if row[1] in ("unpacked", "half-configured")}

    def interrupted(self) -> set[str]:
        entries = (read_text(path) or "" for path in glob.glob(_UPDATES))
        return {name for entry in entries for name in re.findall(r"(?m)^Package: (\S+)", entry)}

    def holds(self) -> dict[str, str]:
        return {row[2]: package_from(*row[2:])["version"] for row in _rows() if row[0] == "hold"}

    def replace_holds(self, release: list[str], hold: list[Package]) -> None:
        held = self.holds()
        for verb, names in (("unhold", [n for n in release if n in held]), ("hold", [p["name"] for p in hold])):
            if names:
                change(["apt-mark", verb, *names], 60)

    def install_files(self, paths: list[str], timeout: int) -> None:
        change(["dpkg", *KEEP_CONFIGS, "--install", *paths], timeout)

    def files(self, *patterns: str) -> list[tuple[str, str]]:
        lists = {path: _package_of(path) for path in glob.glob(f"{_INFO}/*.list")}
        wanted = (path for path, name in lists.items() if any(fnmatch(name, pattern) for pattern in patterns))
        return [(lists[path], line) for path in wanted for line in (read_text(path) or "").splitlines()]

    def needed_by_others(self, keys: list[str]) -> set[str]:
        result = run([*_PURGE, "--dry-run", *keys], timeout=300, check=False)
        needed = set(re.findall(r"dependency problems prevent removal of ([^\s:]+)", result.err)).intersection(keys)
        if result.rc and not needed:
            raise NodeError(f"dpkg cannot remove {', '.join(keys)}:\n{tail(result.err)}")
        return needed

    def remove(self, keys: list[str], timeout: int) -> None:
        change([*_PURGE, *keys], timeout)

    def purge_removed(self, keys: list[str], timeout: int) -> None:
        if left := [row[2] for row in _all_rows() if row[1] == "config-files" and row[2] in keys]:
            self.remove(left, timeout)

    def is_busy(self) -> bool:
        return _is_locked()

    def await_others(self) -> None:
        _await_lock()

    def install_times(self) -> list[tuple[str, str, int]]:
        """dpkg does not number its transactions."""
        times = {_package_of(path): int(os.stat(path).st_mtime) for path in glob.glob(f"{_INFO}/*.list")}
        return [(name, name, at) for name, at in times.items()]

    def repair(self, before: list[list[str]]) -> None:
        """apt refuses all work while dpkg's own journal has entries. What still fails is the next step's to report."""
        if glob.glob(_UPDATES):
            run([*_QUIETLY, "dpkg", *KEEP_CONFIGS, "--configure", "--pending"], timeout=3600, check=False)
