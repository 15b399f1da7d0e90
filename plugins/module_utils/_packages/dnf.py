"""Driving dnf 4 by its command line, since its Python API exists only for the system's own Python."""

from __future__ import annotations

import re
import tempfile

from .._system import read_text, run
from .._versions import DNF_HOLDS
from .base import Package, Request
from .rpm import parse_rows
from .yum import Yum, alone

_FORMAT = "%{name} %{epoch} %{version} %{release} %{arch}"
_STREAMS = "/etc/dnf/modules.d"


def _enabled_stream(module: str) -> str | None:
    found = re.search(r"^stream\s*=[ \t]*(\S+)", read_text(f"{_STREAMS}/{module}.module") or "", re.MULTILINE)
    return found[1] if found else None


class Dnf(Yum):
    name = "dnf"
    holds_file = "/etc/dnf/plugins/versionlock.list"
    holds_package = DNF_HOLDS
    hold_entry = "{name}-{epoch}:{version}-{release}.*"
    pid_file = "/var/lib/dnf/rpmdb_lock.pid"
    edits = (f"{_STREAMS}/nvidia-driver.module",)
    imports_keys_early = True

    def available(self, patterns: list[str], timeout: int, repository: str | None = None) -> list[Package]:
        with tempfile.TemporaryDirectory(prefix="gpuready-dnf-", dir="/var/tmp") as folder:
            apart = [f"--setopt={name}={folder}" for name in ("cachedir", "logdir", "persistdir")]
            argv = ["dnf", "-q", "-y", *apart, *alone(repository), "repoquery", "--queryformat", _FORMAT, *patterns]
            return parse_rows(run(argv, timeout=timeout).out)

    def options(self, request: Request) -> list[str]:
        # Weak dependencies would bring the desktop's half of the driver.
        return [*super().options(request), "--setopt=install_weak_deps=False"]

    def transact(self, request: Request, unmet: list[str]) -> str:
        """Unlike yum, it downgrades when it is asked to install an older version."""
        if request.state == "absent":
            return self.command(request, "remove", *unmet)
        module, _, stream = (request.stream or "").partition(":")
        if stream and not request.download_only and _enabled_stream(module) != stream:
            self.command(request, "module", "reset", module)
            self.command(request, "module", "enable", f"{module}:{stream}")
        erasing = ["--allowerasing"] if request.allow_erasing else []
        return self.command(request, "install", *erasing, *unmet) if unmet else ""
