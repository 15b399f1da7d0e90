"""The operating systems that can be prepared, and the drivers that their repositories are known to hold."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from ...module_utils._facts.types import Facts
from ...module_utils._versions import version_key
from .._errors import Blocker


@dataclass(frozen=True)
class Platform:
    name: str
    os_ids: tuple[str, ...]
    first_release: int
    last_release: int | None
    architectures: tuple[str, ...]
    # Its package manager, by which _platforms/registry.py finds its life cycle.
    provider: Literal["rpm-ostree", "bootc", "yum", "dnf", "apt", "sysext"]
    # In which the driver is compiled. {release} is the major release, and {version} the whole VERSION_ID.
    build_image: str
    # Whether the distribution's own repositories have closed, so that the vault stands in for them.
    vault: bool = False
    # Whose packages it takes: `fedora`, `el`, `debian`, `ubuntu` or `flatcar`.
    family: str = "el"

    @property
    def is_immutable(self) -> bool:
        return self.provider in ("rpm-ostree", "bootc")

    @property
    def package_kind(self) -> str:
        return "deb" if self.provider in ("apt", "sysext") else "rpm"


_X86, _BOTH = ("x86_64",), ("x86_64", "aarch64")
_FEDORA, _STREAM = "registry.fedoraproject.org/fedora:{release}", "quay.io/centos/centos:stream{release}"
_UBI = "registry.access.redhat.com/ubi{release}/ubi"
_ROCKY, _ALMA = "quay.io/rockylinux/rockylinux:{release}", "docker.io/library/almalinux:{release}"
PLATFORMS = (
    Platform("Fedora CoreOS", ("fedora",), 35, None, _BOTH, "rpm-ostree", _FEDORA, family="fedora"),
    Platform("CentOS Stream CoreOS", ("centos", "scos"), 9, 10, _BOTH, "rpm-ostree", _STREAM),
    Platform("RHEL", ("rhel",), 7, 7, _X86, "yum", _UBI),
    Platform("CentOS", ("centos",), 7, 7, _X86, "yum", "quay.io/centos/centos:7", vault=True),
    Platform("RHEL", ("rhel",), 8, 10, _BOTH, "dnf", _UBI),
    Platform("Rocky Linux", ("rocky",), 8, 10, _BOTH, "dnf", _ROCKY),
    Platform("AlmaLinux", ("almalinux",), 8, 10, _BOTH, "dnf", _ALMA),
    Platform("Oracle Linux", ("ol",), 9, 9, _BOTH, "dnf", "container-registry.oracle.com/os/oraclelinux:{release}"),
    Platform("CentOS Stream", ("centos",), 9, 10, _BOTH, "dnf", _STREAM),
    Platform("Debian", ("debian",), 12, None, _BOTH, "apt", "docker.io/library/debian:{release}", family="debian"),
    Platform("Ubuntu", ("ubuntu",), 22, None, _BOTH, "apt", "docker.io/library/ubuntu:{version}", family="ubuntu"),
    # The first release with NVIDIA's extensions. Those of the stable channel begin at 4459.
    Platform("Flatcar", ("flatcar",), 4344, None, _X86, "sysext", "", family="flatcar"),
    Platform("Fedora bootc", ("fedora",), 40, None, _BOTH, "bootc", _FEDORA, family="fedora"),
    Platform("CentOS Stream bootc", ("centos",), 9, 10, _BOTH, "bootc", _STREAM),
    Platform("RHEL image mode", ("rhel",), 9, 10, _BOTH, "bootc", _UBI),
    Platform("Rocky Linux bootc", ("rocky",), 9, 10, _BOTH, "bootc", _ROCKY),
    Platform("AlmaLinux bootc", ("almalinux",), 9, 10, _BOTH, "bootc", _ALMA),
)
# Under these IDs, VERSION_ID is the cluster's version.
_NAMED_BY_CLUSTER = ("scos", "rhcos")

# By family: the last branch of akmod-nvidia in each release, and the releases with each fixed-branch package.
RPMFUSION_BRANCHES = {
    "fedora": {35: 520, 36: 530, 37: 545, 38: 550, 39: 560, 40: 570, 41: 580, 42: 580, 43: 580, 44: 610},
    "el": {9: 570, 10: 580},
}
RPMFUSION_FIXED_BRANCHES = {
    "fedora": {470: range(35, 45), 580: range(42, 45)},
    "el": {470: range(9, 10), 580: range(9, 11)},
}
RPMFUSION_OLDEST_BRANCH = 470
# From this branch on, RPM Fusion's build picks the open modules wherever the GPUs allow them.
RPMFUSION_DETECTS_FLAVOR = 575
EL7_BRANCHES = (450, 460, 470, 510, 515, 520, 525, 535, 545, 550)
DNF_BRANCHES = {8: (535, 550, 570, 580, 595), 9: (535, 550, 570, 580, 595), 10: (580, 595)}
DEBIAN_BRANCHES = {12: 535, 13: 550}
UBUNTU_BRANCHES = (535, 580, 595)
FLATCAR_BRANCHES = (535, 550, 570)
# The oldest Fedora whose repositories and RPM Fusion's are still kept up.
FEDORA_MAINTAINED = 44

# A kernel's headers are in the vault folder of the point release that began its series.
CENTOS_RELEASES = {
    123: "7.0.1406", 229: "7.1.1503", 327: "7.2.1511", 514: "7.3.1611", 693: "7.4.1708",
    862: "7.5.1804", 957: "7.6.1810", 1062: "7.7.1908", 1127: "7.8.2003", 1160: "7.9.2009",
}  # fmt: skip


def release_of(facts: Facts) -> int:
    """The release of Fedora or Enterprise Linux that the OS is built from."""
    system = facts["os"]
    if system.get("id") in _NAMED_BY_CLUSTER:
        found = re.search(r"\bel(\d+)", f"{system.get('platform') or ''} {facts.get('kernel') or ''}")
        return int(found[1]) if found else 0
    return next(iter(version_key(str(system.get("version") or ""))), 0)


def is_rhcos(facts: Facts) -> bool:
    system = facts["os"]
    is_coreos = bool(system.get("immutable")) and system.get("variant", "coreos") == "coreos"
    return system.get("id") == "rhcos" or (system.get("id") == "rhel" and is_coreos)


def _matches(platform: Platform, facts: Facts) -> bool:
    system, release = facts["os"], release_of(facts)
    is_coreos = system.get("variant", "coreos") == "coreos"
    return (
        system.get("id") in platform.os_ids
        and bool(system.get("immutable")) == platform.is_immutable
        and (not platform.is_immutable or is_coreos == (platform.provider == "rpm-ostree"))
        and platform.first_release <= release <= (platform.last_release or release)
        and facts.get("architecture") in (None, *platform.architectures)
    )


def find(facts: Facts) -> Platform | None:
    return next((platform for platform in PLATFORMS if _matches(platform, facts)), None)


def is_ours(facts: Facts) -> bool:
    """Whether we can install a driver on it."""
    platform = find(facts)
    return platform is not None and platform.provider != "bootc"


def describe(facts: Facts) -> str:
    system = facts["os"]
    if known := find(facts):
        return f"{known.name} {release_of(facts) if system['id'] in _NAMED_BY_CLUSTER else system['version']}"
    return str(system.get("name") or f"{system.get('id') or 'an unknown OS'} {system.get('version') or ''}".strip())


def _releases(platform: Platform) -> str:
    first, last = platform.first_release, platform.last_release
    if last is None:
        return f"{first} and later"
    return str(first) if last == first else f"{first} to {last}"


def platform_of(facts: Facts) -> Platform:
    if platform := find(facts):
        return platform
    if is_rhcos(facts):
        raise Blocker(
            f"It runs RHCOS ({describe(facts)}), which NVIDIA's GPU Operator supports.",
            "Set gpu_cluster_mode: operator, which leaves its driver to the GPU Operator, or take it out of gpu_nodes.",
        )
    supported = (f"{p.name} {_releases(p)} ({', '.join(p.architectures)})" for p in PLATFORMS)
    raise Blocker(
        f"{describe(facts)} on {facts.get('architecture') or 'this processor'} is not supported.",
        f"Take the host out of gpu_nodes. Supported are {'; '.join(supported)}.",
    )
