"""Driving apt. A request is a name, or `name=version` with the upstream version alone."""

from __future__ import annotations

import glob
import os
import re
import tempfile
from contextlib import contextmanager
from fnmatch import fnmatch
from typing import Iterator
from urllib.parse import unquote

from .._errors import NodeError
from .._paths import APT_DIR
from .._system import read_text, run, tail, write_atomic
from . import apt_sources, dpkg
from .base import Package, Request, package_in

_PREFERENCES = "/etc/apt/preferences"


def _forwards(record: dict[str, str]) -> bool:
    """Ubuntu turns a branch that has ended into packages that only require the next one."""
    branch = re.search(r"-(\d{3})-server", record["Package"])
    required = re.findall(r"(?:^|, )(?:lib)?nvidia-[a-z0-9-]*?-(\d{3})-server", record.get("Depends", ""))
    return bool(branch and required and branch[1] not in required)


def parse_records(output: str) -> list[Package]:
    """The packages on offer, from `apt-cache show`. One without a file name is only installed."""
    records = (dict(re.findall(r"(?m)^([\w-]+): (.*)", record)) for record in output.split("\n\n"))
    return [
        dpkg.package_from(record["Package"], record["Version"], record["Architecture"])
        for record in records
        if "Filename" in record and not _forwards(record)
    ]


def _word(request: str) -> str:
    """The request in apt's form, which takes any revision of the version."""
    return f"{request}-*" if "=" in request else request


def _downloads() -> dict[str, str]:
    """The whole version of each package that we have fetched; of several, the last."""
    paths = sorted(glob.glob(f"{APT_DIR}/archives/*_*_*.deb"), key=os.path.getctime)
    return {name: unquote(version) for name, version, _ in (os.path.basename(path).split("_") for path in paths)}


def _broken(timeout: int) -> set[str]:
    """The words of apt's complaints, with the name of each package that has, or is, an unmet dependency."""
    result = run(["apt-get", "--simulate", "check"], timeout, check=False)
    complaints = re.findall(r"(?m)^(?: |E: The package )(.*)", f"{result.out}\n{result.err}")
    return set(re.findall(r"[a-z0-9][a-z0-9+.-]+", " ".join(complaints)))


def _attempt(command: list[str], timeout: int) -> str:
    """Run a change that may fail. Returns the failure's message."""
    try:
        dpkg.change(command, timeout)
    except NodeError as error:
        return str(error)
    return ""


class Apt(dpkg.Dpkg):
    name = "apt"

    def __init__(self, system: str, codename: str) -> None:
        self._system, self._codename = system, codename

    def _update(self, config: str, timeout: int) -> str:
        """Returns apt's complaints. Somebody's dead repository must not stand in the way of the distribution's."""
        return run(["apt-get", "-c", config, "update"], timeout=timeout, check=False).err

    def downloaded(self) -> set[str]:
        return set(_downloads())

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

    def transact(self, request: Request, unmet: list[str]) -> str:
        return dpkg.change(self._command(request, unmet), request.timeout) if unmet else ""

    def _command(self, request: Request, unmet: list[str]) -> list[str]:
        options = ["--yes", "--no-install-recommends", "--allow-downgrades"]
        options += [f"-oDPkg::Lock::Timeout={dpkg.LOCK_SECONDS}"]
        options += [f"-oDPkg::Options::={option}" for option in dpkg.KEEP_CONFIGS]
        options += ["--download-only", "--allow-change-held-packages"] if request.download_only else []
        # Our holds go only with the transaction itself, and apt would not plan to remove a package that has one.
        options += ["--ignore-hold"] if request.download_only and request.allow_erasing else []
        options += [] if request.allow_erasing or request.state == "absent" else ["--no-remove"]
        if self.half_installed().intersection(map(self.name_in, unmet)):
            # apt takes a half-installed package for its version.
            options.append("--reinstall")
            # With that option it ends in an internal error on an unconfigured one, which it configures unasked.
            unconfigured = self.unconfigured()
            waiting = [package for package in self.installed() if package["name"] in unconfigured]
            unmet = [one for one in unmet if not any(self.satisfies(package, one) for package in waiting)]
        verb = "install" if request.state == "present" else "remove"
        return [*self._apt_get(request), *options, verb, *map(_word, unmet)]

    def is_stuck(self, request: Request, unmet: list[str], ours: set[str]) -> bool:
        """While dependencies are broken, apt resolves none. It then takes only a request that names all it needs."""
        if not ours:
            return False
        if (self.half_installed() & ours) - {*map(self.name_in, unmet), *map(package_in, request.files)}:
            return True
        if _broken(request.timeout).isdisjoint(ours | self.downloaded()):
            return False
        trial = [*self._command(request, unmet), "--simulate", "--allow-change-held-packages"]
        return bool(run(trial, request.timeout, check=False).rc)

    def finish_cut_transaction(self, ours: set[str], timeout: int) -> str:
        """Finish it with the versions that it had fetched. Left to itself, apt would take the newest, or give up."""
        pins, versions = f"{APT_DIR}/preferences", _downloads()
        command = [*self._command(Request(timeout=timeout), []), f"-oDir::Etc::Preferences={pins}"]
        stanzas = (f"Package: {name}\nPin: version {one}\nPin-Priority: 1001\n" for name, one in versions.items())
        # The file takes the place of the owner's, whose pins must go on holding.
        write_atomic(pins, "\n".join([*stanzas, read_text(_PREFERENCES) or ""]).encode())
        with self._released([name for name in self.holds() if name in versions]):
            complaint = _attempt([*command, "--fix-broken"], timeout)
            if cut := sorted(self.half_installed() & ours):
                complaint = _attempt([*command, "--reinstall", *cut], timeout) or complaint
        return complaint

    @contextmanager
    def _released(self, held: list[str]) -> Iterator[None]:
        self.replace_holds(held, [])
        try:
            yield
        finally:
            self.replace_holds([], [package for package in self.installed() if package["name"] in held])

    def _apt_get(self, request: Request) -> list[str]:
        """The command, with our sources and their indexes."""
        config = apt_sources.prepare(APT_DIR, self._system, self._codename)
        lists = glob.glob(f"{APT_DIR}/lists/*_Packages*")
        # apt would keep those that a power cut has emptied, as long as the repository's InRelease is the same.
        emptied = [path for path in lists if not os.path.getsize(path)]
        for path in emptied:
            os.unlink(path)
        if request.download_only or emptied or not lists:
            self._update(config, request.timeout)
        return ["apt-get", "-c", config]

    def reinstall(self, request: Request, packages: list[str]) -> None:
        """apt's own --reinstall ends in an internal error where a package's script has failed."""
        apt_get, before = self._apt_get(request), dpkg.whole_versions()
        wanted = {name: f"{name}={before[name]}" for name in map(self.name_in, packages)}
        ask = [*apt_get, "download", "--print-uris"]
        if gone := [name for name, word in wanted.items() if run([*ask, word], request.timeout, check=False).rc]:
            self._revise(request, gone)
        now = dpkg.whole_versions()
        if lost := [wanted[name] for name in gone if now[name] == before[name]]:
            raise NodeError(
                f"No repository has {', '.join(lost)}, or another revision of it. Check `apt-get update`, or choose a "
                "version that they have."
            )
        if words := [word for name, word in wanted.items() if now[name] == before[name]]:
            with tempfile.TemporaryDirectory(dir=APT_DIR) as folder:
                run(["env", f"--chdir={folder}", *apt_get, "download", *words], timeout=request.timeout)
                self.install_files(sorted(glob.glob(f"{folder}/*.deb")), request.timeout)

    def _revise(self, request: Request, names: list[str]) -> None:
        """Take another revision of the same version. The held packages of that build require one another's exactly."""
        versions, holds = dpkg.whole_versions(), self.holds()
        held = [name for name in holds if versions[name] in map(versions.get, names)]
        with self._released(held):
            self.transact(request, [self.request_for(p["name"], p["version"]) for p in self.installed(*names, *held)])
