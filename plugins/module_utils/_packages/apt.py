"""Driving apt and dpkg. A request is a name, or `name=version` with the upstream version alone."""

from __future__ import annotations

import fcntl
import glob
import os
import re
import tempfile
import time
from fnmatch import fnmatch

from .. import _build_log
from .._errors import NodeError
from .._paths import APT_DIR
from .._system import Result, failure, read_text, run, tail
from . import apt_sources
from .base import Manager, Package, Request

# needrestart would restart the container runtime.
_QUIETLY = ("env", "DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1", "APT_LISTCHANGES_FRONTEND=none")
_KEEP_CONFIGS = ("--force-confdef", "--force-confold")
# Without the option, a package whose unpacking was cut off could not be taken back.
_PURGE = ("dpkg", "--purge", "--force-remove-reinstreq")
_FORMAT = r"${db:Status-Want} ${db:Status-Status} ${Package} ${Version} ${Architecture}\n"
_LOCK_SECONDS = 600
_INFO = "/var/lib/dpkg/info"
_UPDATES = "/var/lib/dpkg/updates/[0-9]*"


def _package(name: str, whole_version: str, arch: str) -> Package:
    epoch, _, rest = whole_version.rpartition(":")
    version, _, release = rest.rpartition("-") if "-" in rest else (rest, "", "")
    return {"name": name, "epoch": epoch or "0", "version": version, "release": release, "arch": arch}


def _package_of(file_list: str) -> str:
    return os.path.basename(file_list)[: -len(".list")].partition(":")[0]


def _forwards(record: dict[str, str]) -> bool:
    """Ubuntu turns a branch that has ended into packages that only require the next one."""
    branch = re.search(r"-(\d{3})-server", record["Package"])
    required = re.findall(r"(?:^|, )(?:lib)?nvidia-[a-z0-9-]*?-(\d{3})-server", record.get("Depends", ""))
    return bool(branch and required and branch[1] not in required)


def parse_records(output: str) -> list[Package]:
    """From `apt-cache show`. One without a file name is only installed."""
    records = (dict(re.findall(r"(?m)^([\w-]+): (.*)", record)) for record in output.split("\n\n"))
    return [
        _package(record["Package"], record["Version"], record["Architecture"])
        for record in records
        if "Filename" in record and not _forwards(record)
    ]


def _word(request: str) -> str:
    """For apt, with any revision of the version."""
    return f"{request}-*" if "=" in request else request


def _rows() -> list[list[str]]:
    """A package whose script has failed is there too."""
    rows = map(str.split, run(["dpkg-query", "--show", f"--showformat={_FORMAT}"]).out.splitlines())
    return [row for row in rows if len(row) == 5 and row[1] not in ("not-installed", "config-files")]


def _is_locked() -> bool:
    with open("/var/lib/dpkg/lock-frontend", "a+") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:
            return True
    return False


def _await_lock() -> None:
    """Unlike apt-get, dpkg and apt-mark do not wait for unattended-upgrades."""
    deadline = time.monotonic() + _LOCK_SECONDS
    while _is_locked():
        if time.monotonic() > deadline:
            raise NodeError(f"Another program has held dpkg's lock for {_LOCK_SECONDS} seconds. Let it finish.")
        time.sleep(1)


def _change(argv: list[str], timeout: int) -> str:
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


class Apt(Manager):
    name = "apt"

    def __init__(self, system: str, codename: str) -> None:
        self._system, self._codename = system, codename

    def _update(self, config: str, timeout: int) -> str:
        """Returns apt's complaints. Somebody's dead repository must not stand in the way of the distribution's."""
        return run(["apt-get", "-c", config, "update"], timeout=timeout, check=False).err

    def installed(self, *patterns: str) -> list[Package]:
        rows = (row for row in _rows() if not patterns or any(fnmatch(row[2], pattern) for pattern in patterns))
        return [_package(*row[2:]) for row in rows]

    def half_installed(self) -> set[str]:
        return {row[2] for row in _rows() if row[1] == "half-installed"}

    def interrupted(self) -> set[str]:
        entries = (read_text(path) or "" for path in glob.glob(_UPDATES))
        return {name for entry in entries for name in re.findall(r"(?m)^Package: (\S+)", entry)}

    def available(self, patterns: list[str], timeout: int) -> list[Package]:
        with tempfile.TemporaryDirectory(prefix="gpuready-apt-", dir="/var/tmp") as folder:
            config = apt_sources.prepare(folder, self._system, self._codename)
            complaints = self._update(config, timeout)
            known = run(["apt-cache", "-c", config, "pkgnames"], timeout=timeout).out.split()
            names = [name for name in known if any(fnmatch(name, pattern) for pattern in patterns)]
            found = parse_records(run(["apt-cache", "-c", config, "show", *names], timeout, check=False).out)
        if not found and complaints:
            raise NodeError(tail(complaints, 4))
        return found

    def request_for(self, name: str, version: str) -> str:
        return f"{name}={version}"

    def name_in(self, request: str) -> str:
        return request.partition("=")[0]

    def satisfies(self, package: Package, request: str) -> bool:
        return request in (package["name"], self.request_for(package["name"], package["version"]))

    def holds(self) -> dict[str, str]:
        return {row[2]: _package(*row[2:])["version"] for row in _rows() if row[0] == "hold"}

    def replace_holds(self, release: list[str], hold: list[Package]) -> None:
        held = self.holds()
        for verb, names in (("unhold", [n for n in release if n in held]), ("hold", [p["name"] for p in hold])):
            if names:
                _change(["apt-mark", verb, *names], 60)

    def transact(self, request: Request, unmet: list[str]) -> str:
        if not unmet:
            return ""
        # apt takes a half-installed package for its version.
        again = ["--reinstall"] if self.half_installed().intersection(map(self.name_in, unmet)) else []
        options = ["--yes", "--no-install-recommends", "--allow-downgrades", f"-oDPkg::Lock::Timeout={_LOCK_SECONDS}"]
        options += [f"-oDPkg::Options::={option}" for option in _KEEP_CONFIGS]
        options += ["--download-only", "--allow-change-held-packages"] if request.download_only else []
        options += [] if request.allow_erasing or request.state == "absent" else ["--no-remove"]
        verb = "install" if request.state == "present" else "remove"
        return _change([*self._apt_get(request), *options, *again, verb, *map(_word, unmet)], request.timeout)

    def _apt_get(self, request: Request) -> list[str]:
        """The command, with our sources and their indexes."""
        config = apt_sources.prepare(APT_DIR, self._system, self._codename)
        lists = glob.glob(f"{APT_DIR}/lists/*_Packages*")
        if request.download_only or not lists:
            # apt would keep those that a power cut has emptied, as long as the repository's InRelease is the same.
            for path in (path for path in lists if not os.path.getsize(path)):
                os.unlink(path)
            self._update(config, request.timeout)
        return ["apt-get", "-c", config]

    def install_files(self, paths: list[str], timeout: int) -> None:
        _change(["dpkg", *_KEEP_CONFIGS, "--install", *paths], timeout)

    def reinstall(self, request: Request, packages: list[str]) -> None:
        """apt's own --reinstall ends in an internal error where a package's script has failed."""
        apt_get = self._apt_get(request)
        with tempfile.TemporaryDirectory(dir=APT_DIR) as folder:
            run(["env", f"--chdir={folder}", *apt_get, "download", *map(_word, packages)], timeout=request.timeout)
            self.install_files(sorted(glob.glob(f"{folder}/*.deb")), request.timeout)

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
        _change([*_PURGE, *keys], timeout)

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
            run([*_QUIETLY, "dpkg", *_KEEP_CONFIGS, "--configure", "--pending"], timeout=3600, check=False)
