"""The lines of a node's logs that may bear on its GPUs.

An error in a `current` log holds by itself. The others can be old, and only explain a fault that the state shows.
"""

from __future__ import annotations

import glob
import os
import re
import time
from collections import deque
from typing import IO, Iterable, Sequence

from .._system import text_of
from .programs import streams_of
from .redact import redact
from .types import Log

# The controller takes it as current where it cannot see the pods themselves.
RUNTIME_JOURNAL = "journal of the runtime and kubelet"
KERNEL_LOG = "kernel log"

_LINES, _WIDTH, _LONGEST = 400, 2000, 1 << 16
_TAIL_BYTES = 16 << 20
# kubelet tries a failing pod again within five minutes.
_RECENT_SECONDS = 600

_GPU = re.compile(r"(?i)nvidia|nvrm|nouveau|nova.?core|vfio|nvswitch|lockdown|loading of |module_load")
# At level info a runtime logs its whole config.
_TROUBLE = re.compile(r"level=(?:error|fatal)|level=warn.*(?:plugin|hook|CDI)|\b[EF]\d{4} \d\d:|containerd: |err=")
_BUILD = re.compile(r"(?i)error|fail|could not|cannot|unable|not found|missing|headers|compiler|NO_PUBKEY|DKMS|bwrap")
_ANYTHING = re.compile(r"\S")

_RUNTIME_UNITS = ("containerd", "crio", "docker", "kubelet", "k3s*", "rke2-*")
_DRIVER_UNITS = ("systemd-modules-load", "rpm-ostreed", "dkms", "akmods", "*nvidia*", "gpuready-*")
_SCRIPTS = [f"rpm-ostree({name}.post)" for name in (
    "akmod-nvidia", "akmod-nvidia-470xx", "akmod-nvidia-580xx", "akmod-nvidia-open", "kmod-nvidia-latest-dkms",
    "kmod-nvidia-open-dkms", "nvidia-kmod",
)]  # fmt: skip
_BUILD_LOGS = (
    "/var/log/nvidia-installer.log",
    "/var/lib/dkms/nvidia*/*/build/make.log",
    "/var/cache/akmods/nvidia*/*-for-{kernel}.failed.log",
)


def _excerpt(lines: Iterable[str], wanted: re.Pattern[str]) -> str:
    """The first and the last of the wanted lines: a flood of one error must not push out its beginning."""
    first: list[str] = []
    last: deque[str] = deque(maxlen=_LINES // 2)
    for line in filter(wanted.search, lines):
        (first if len(first) < _LINES // 2 else last).append(line[:_LONGEST].rstrip())
    return "\n".join(line[:_WIDTH] for line in redact("\n".join([*first, *last])).split("\n"))


def _lines(file: IO[bytes]) -> Iterable[str]:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
    return (text_of(line) for line in file)


def _log(source: str, text: str | None, is_current: bool = False) -> Log:
    return {"source": source, "text": text, "current": is_current}


def _output(argv: Sequence[str], wanted: re.Pattern[str]) -> str | None:
    with streams_of(argv) as (status, file, _):
        return None if status else _excerpt(_lines(file), wanted)


def _journal(wanted: re.Pattern[str], *options: str) -> str | None:
    """Lines of systemd's journal.

    Before systemd 254, --lines beside --since gives the oldest lines and not the newest.
    """
    limit = [] if any(option.startswith("--since") for option in options) else ["--lines=5000"]
    return _output(["journalctl", "--no-pager", "--quiet", *limit, *options], wanted)


def _units(names: Iterable[str]) -> list[str]:
    return ["--boot", *(f"--unit={name}" for name in names)]


def _since(moment: float) -> str:
    return time.strftime("--since=%Y-%m-%d %H:%M:%S", time.localtime(moment))


def _kernel() -> str | None:
    """The ring buffer forgets the boot, and the journal may not get the kernel's messages at all."""
    # Other drivers can log far more than 5000 lines.
    journal = _output(["journalctl", "--no-pager", "--quiet", "--dmesg", "--lines=100000"], _GPU)
    return journal or _output(["dmesg"], _GPU)


def _build_logs(kernel: str) -> Iterable[Log]:
    for path in (path for pattern in _BUILD_LOGS for path in sorted(glob.glob(pattern.format(kernel=kernel)))):
        try:
            with open(path, "rb") as file:
                built_for = re.match(rb"DKMS (?:\(\S+\) )?make.log for \S+ for kernel (\S+)", file.readline(500))
                if not built_for or built_for[1] == kernel.encode():
                    yield _log(path, _excerpt(_lines(file), _BUILD))
        except OSError:
            yield _log(path, None)


def _denials(booted_at: float, changed_at: float) -> str:
    """auditd has them where it runs, and the journal elsewhere."""

    def is_new(line: str) -> bool:
        stamp = re.search(r"audit\((\d+\.\d+)", line)
        since = booted_at if "module_load" in line else changed_at
        return "avc:" in line and bool(stamp and float(stamp[1]) > since)

    try:
        with open("/var/log/audit/audit.log", "rb") as file:
            found = _excerpt(filter(is_new, _lines(file)), _GPU)
    except OSError:
        found = ""
    return found or _journal(_GPU, "--boot", _since(changed_at + 1), "_TRANSPORT=audit") or ""


def collect(kernel: str, booted_at: float, changed_at: float) -> list[Log]:
    recently = _since(max(changed_at + 1, time.time() - _RECENT_SECONDS))
    return [
        _log(KERNEL_LOG, _kernel(), is_current=True),
        _log("audit log", _denials(booted_at, changed_at), is_current=True),
        _log("journal of the driver's units", _journal(_ANYTHING, *_units(_DRIVER_UNITS))),
        _log("journal of rpm-ostree", _journal(_ANYTHING, *(f"--identifier={name}" for name in _SCRIPTS))),
        *_build_logs(kernel),
        _log(RUNTIME_JOURNAL, _journal(_TROUBLE, *_units(_RUNTIME_UNITS), recently)),
    ]
