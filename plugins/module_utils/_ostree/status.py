"""Reading `rpm-ostree status --json`."""

from __future__ import annotations

import json
import os
import re
from typing import Any, NamedTuple

from .._errors import NodeError
from .._system import run

# What else can tell two deployments of one base apart.
_OTHER_REQUESTS = (
    "requested-base-removals",
    "requested-base-local-replacements",
    "requested-base-remote-replacements",
    "requested-local-fileoverride-packages",
    "requested-modules",
    "regenerate-initramfs",
    "initramfs-args",
    "initramfs-etc",
)


class Deployment(NamedTuple):
    position: int
    path: str
    version: str | None
    base: str
    origin: str | None
    packages: list[str]
    local_packages: list[str]
    other_requests: dict[str, Any]
    staged: bool
    pinned: bool

    @property
    def name(self) -> str:
        """Its checksum and serial number, which unlike its position stay."""
        return os.path.basename(self.path)


class Status(NamedTuple):
    booted: Deployment
    pending: Deployment | None
    transaction: str | None
    # All but the booted one, by name, in boot order.
    others: dict[str, Deployment]

    @property
    def next_boot(self) -> Deployment:
        return self.pending or self.booted


def _deployment(position: int, entry: dict[str, Any]) -> Deployment:
    return Deployment(
        position=position,
        path=f"/ostree/deploy/{entry['osname']}/deploy/{entry['checksum']}.{entry['serial']}",
        version=entry.get("version"),
        base=entry.get("base-checksum") or entry["checksum"],
        origin=entry.get("origin") or entry.get("container-image-reference"),
        packages=list(entry.get("requested-packages", [])),
        local_packages=list(entry.get("requested-local-packages", [])),
        other_requests={key: entry[key] for key in _OTHER_REQUESTS if entry.get(key)},
        staged=bool(entry.get("staged")),
        pinned=bool(entry.get("pinned")),
    )


def parse(text: str) -> Status:
    """Entry 0 is the next boot, which is the running system only if it says so."""
    try:
        document = json.loads(text.lstrip("\ufeff"))
        entries = document["deployments"]
        deployments = [_deployment(position, entry) for position, entry in enumerate(entries)]
        booted = next(one for one in deployments if entries[one.position]["booted"])
    except (ValueError, KeyError, TypeError, StopIteration) as error:
        raise NodeError(f"`rpm-ostree status --json` names no booted deployment ({error!r}).") from error
    transaction = document.get("transaction")
    others = {one.name: one for one in deployments if one is not booted}
    return Status(booted, deployments[0] if booted.position else None, transaction[0] if transaction else None, others)


def read() -> Status:
    return parse(run(["rpm-ostree", "status", "--json"], timeout=120).out)


def split_arguments(line: str) -> list[str]:
    """Split a command line as the kernel and OSTree do: a space between double quotes belongs to its argument."""
    return re.findall(r'(?:"[^"]*"|\S)+', line)


def kernel_arguments(deployment: Deployment) -> list[str]:
    return split_arguments(run(["rpm-ostree", "kargs", f"--deploy-index={deployment.position}"]).out)


def kernel_of(deployment: Deployment, root: str = "/") -> str | None:
    """The kernel in the deployment's tree. Its metadata does not name the kernel on container-based releases."""
    try:
        kernels = os.listdir(f"{root.rstrip('/')}{deployment.path}/usr/lib/modules")
    except OSError:
        return None
    return kernels[0] if len(kernels) == 1 else None
