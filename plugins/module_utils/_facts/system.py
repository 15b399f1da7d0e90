"""The operating system, the kernel and the machine's identity."""

from __future__ import annotations

import os
import re
import shlex

from .tree import Tree
from .types import OperatingSystem

_SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
_KUBELET_PROGRAMS = {"kubelet", "hyperkube", "k3s-agent", "k3s-server"}


def parse_os_release(text: str) -> dict[str, str]:
    fields = {}
    for line in text.lstrip("\ufeff").splitlines():
        key, equals, value = line.partition("=")
        if equals and not key.lstrip().startswith("#"):
            try:
                fields[key.strip()] = " ".join(shlex.split(value))
            except ValueError:
                continue
    return fields


def os_release(tree: Tree) -> dict[str, str]:
    return parse_os_release(tree.text("/etc/os-release") or tree.text("/usr/lib/os-release") or "")


def operating_system(tree: Tree) -> OperatingSystem:
    fields = os_release(tree)
    # A mounted tree has no /run, so os-release has to tell.
    immutable = tree.exists("/run/ostree-booted") or "OSTREE_VERSION" in fields or fields.get("VARIANT_ID") == "coreos"
    return {
        "id": fields.get("ID"),
        "version": fields.get("VERSION_ID"),
        "variant": fields.get("VARIANT_ID"),
        "platform": fields.get("PLATFORM_ID"),
        "name": fields.get("PRETTY_NAME"),
        "immutable": immutable if fields or immutable else None,
    }


def kernel(tree: Tree) -> str | None:
    release = tree.value("/proc/sys/kernel/osrelease")
    if release:
        return release
    match = re.match(r"Linux \S+ (\S+)", tree.value("/proc/version") or tree.value("/uname") or "")
    return match.group(1) if match else None


def kernel_compiler(tree: Tree, release: str | None) -> str | None:
    """Debian and Ubuntu name it, and Ubuntu's newer kernels need a newer one than `gcc` is."""
    banner = tree.value("/proc/version") or tree.value(f"/boot/config-{release}") or ""
    found = re.search(r"\b(gcc-\d+) \((?:Debian|Ubuntu) ", banner)
    return found[1] if found else None


def architecture(tree: Tree, release: str | None) -> str | None:
    if tree.live:
        return os.uname().machine
    match = re.search(r"\.(x86_64|aarch64|ppc64le|s390x)\b", release or "")
    return match.group(1) if match else None


def blacklist_arguments(tree: Tree) -> list[str] | None:
    """The kernel arguments that block modules. The others are left out, since they can hold credentials."""
    words = tree.value("/proc/cmdline")
    return None if words is None else [word for word in words.split() if "blacklist=" in word]


def secure_boot(tree: Tree) -> bool | None:
    data = tree.data(_SECURE_BOOT)
    if data:
        return data[-1] == 1
    return False if tree.live and not tree.exists(_SECURE_BOOT) else None


def signatures_enforced(tree: Tree) -> bool | None:
    value = tree.value("/sys/module/module/parameters/sig_enforce")
    return None if value is None else value == "Y"


def uuid(tree: Tree) -> str | None:
    found = tree.value("/sys/class/dmi/id/product_uuid")
    return found and found.lower()


def processes(tree: Tree) -> tuple[bool | None, bool | None]:
    """Whether kubelet and nvidia-persistenced run. By process, since their units have many names."""
    if not tree.live:
        return None, None
    names = tree.process_names()
    return bool(names & _KUBELET_PROGRAMS), "nvidia-persiste" in names


def free_space(tree: Tree) -> dict[str, int] | None:
    """Free MiB where packages and images go. `/` is left out: under composefs it is always full."""
    if not tree.live:
        return None
    found = {path: os.statvfs(path) for path in ("/var", "/usr", "/boot") if os.path.isdir(path)}
    return {path: usage.f_bavail * usage.f_frsize >> 20 for path, usage in found.items()}


def unit_states(tree: Tree, units: list[str]) -> dict[str, str] | None:
    states = (tree.output(["systemctl", "is-active", *units], any_status=True) or "").split()
    return dict(zip(units, states)) if len(states) == len(units) else None
