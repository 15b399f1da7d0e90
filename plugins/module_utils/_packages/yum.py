"""Driving yum 3 by its command line, since its Python API exists only for Python 2."""

from __future__ import annotations

import re
import tempfile

from .._errors import NodeError
from .._system import Result, failure, run
from .._versions import YUM_HOLDS, split_request, version_key
from .base import Package, Request
from .rpm import Rpm

_LISTED = re.compile(r"^(\S+)\.(\w+)\s+(?:(\d+):)?([^\s-]+)-(\S+)\s+(\S+)[ \t]*$", re.MULTILINE)

# Thirty lines on how to do without a repository, which would push its name and its error out of a message.
_ADVICE = re.compile(r",\n and yum doesn't have enough cached data.*?skip_if_unavailable=true\n\n", re.DOTALL)
_LACKING = re.compile(r"^(?:No package \S+ available|Installed package .* not available)\.$", re.MULTILINE)


def _failure(argv: list[str], result: Result) -> NodeError:
    """yum names the packages that it lacks on stdout, and on stderr says only "Nothing to do"."""
    lines = [*_LACKING.findall(result.out), _ADVICE.sub(".\n", result.err)]
    return failure(argv, result._replace(err="\n".join(lines)))


def parse_list(output: str) -> list[Package]:
    """`yum list` wraps a row whose name or version is long."""
    return [
        {"name": name, "epoch": epoch or "0", "version": version, "release": release, "arch": arch}
        for name, arch, epoch, version, release, _ in _LISTED.findall(output)
    ]


def alone(repository: str | None) -> list[str]:
    """The options that put it in place of the enabled ones."""
    return ["--disablerepo=*", f"--enablerepo={repository}"] if repository else []


def _is_downgrade(package: str, installed: list[Package]) -> bool:
    """yum says "Nothing to do" when asked to install an older version, except of a kernel package."""
    name, version = split_request(package)
    if version is None or name.startswith("kernel"):
        return False
    return any(p["name"] == name and version_key(p["version"]) > version_key(version) for p in installed)


class Yum(Rpm):
    name = "yum"
    holds_file = "/etc/yum/pluginconf.d/versionlock.list"
    holds_package = YUM_HOLDS
    hold_entry = "{epoch}:{name}-{version}-{release}.*"
    pid_file = "/var/run/yum.pid"

    def available(self, patterns: list[str], timeout: int, repository: str | None = None) -> list[Package]:
        with tempfile.TemporaryDirectory(prefix="gpuready-yum-", dir="/var/tmp") as folder:
            # -y would leave the keys of signed repositories trusted. The option persistdir comes too late for them.
            apart = [f"--setopt=cachedir={folder}/cache", f"--setopt=*.base_persistdir={folder}/keys"]
            argv = ["yum", "-q", "-y", *apart, *alone(repository), "--showduplicates", "list", *patterns]
            result = run(argv, timeout=timeout, check=False)
        if result.rc and "No matching Packages" not in result.err:
            raise _failure(argv, result)
        return parse_list(result.out)

    def options(self, request: Request) -> list[str]:
        options = [f"--disablerepo={name}" for name in request.disablerepo]
        options += [f"--enablerepo={name}" for name in request.enablerepo]
        options += [f"--exclude={name}" for name in request.exclude]
        if "kernel" in request.exclude:
            # Or the running kernel's headers would displace those of another kernel.
            options.append("--setopt=installonly_limit=0")
        if request.download_only:
            # The plan comes from the repositories as they are, and the cache may be days old.
            options += ["--downloadonly", "--setopt=*.metadata_expire=0"]
            if set(request.hold) & set(self.holds()):
                options.append("--disableplugin=versionlock")
        return options

    def command(self, request: Request, *words: str) -> str:
        argv = [self.name, "-y", *self.options(request), *words]
        result = run(argv, timeout=request.timeout, check=False)
        if result.rc:
            raise _failure(argv, result)
        return "".join(f"{line}\n" for line in _LACKING.findall(result.out)) or result.out

    def transact(self, request: Request, unmet: list[str]) -> str:
        if request.state == "absent":
            return self.command(request, "remove", *unmet)
        installed = self.installed()
        older = [package for package in unmet if _is_downgrade(package, installed)]
        groups = (("downgrade", older), ("install", [package for package in unmet if package not in older]))
        return "".join(self.command(request, command, *packages) for command, packages in groups if packages)

    def reinstall(self, request: Request, packages: list[str]) -> None:
        self.command(request, "reinstall", *packages)

    def erase(self, packages: list[str], timeout: int) -> None:
        options = ["--disablerepo=*", "--setopt=clean_requirements_on_remove=0"]
        run([self.name, "-y", *options, "remove", *packages], timeout=timeout)
