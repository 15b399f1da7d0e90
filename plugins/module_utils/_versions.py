"""Versions, and the names of packages."""

from __future__ import annotations

import re

OWN_DRIVER = "gpuready-nvidia-driver"
TOOLKIT_PACKAGES = (
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
)
# The packages that bring the module's source for DKMS, from NVIDIA, Debian and Ubuntu; and all that bring the module.
DKMS_DEBS = r"nvidia-(?:open-)?kernel-dkms|nvidia-dkms-\d+-server(?:-open)?"
DKMS_PACKAGES = f"kmod-nvidia-(?:latest|open)-dkms|{DKMS_DEBS}"
RPM_BUILD_TOOLS = ("gcc", "make", "elfutils-libelf-devel")
YUM_HOLDS, DNF_HOLDS = "yum-plugin-versionlock", "python3-dnf-plugin-versionlock"
MODULE_PACKAGES = f"{DKMS_PACKAGES}|{OWN_DRIVER}"


def is_driver(name: str) -> bool:
    return bool(re.search(r"nvidia|^libcuda|^libnv(?:cuvid|optix)|^gpuready-", name)) and "nvidia-container" not in name


def version_key(version: str) -> tuple[int, ...]:
    """A sort key from the numbers in a version: `550.90.07` gives (550, 90, 7)."""
    return tuple(int(number) for number in re.findall(r"\d+", version))


def branch_of(version: str) -> int:
    return version_key(version)[0]


def split_request(request: str) -> tuple[str, str | None]:
    """The name and the version, without epoch or release, in `name`, `name-1.2` or `name-3:1.2-1.el7.x86_64`.

    A version has a dot, which tells it from the end of a name like `nvidia-driver-branch-550`.
    """
    match = re.fullmatch(r"(.+?)-(?:\d+:)?(\d+\.[^-]+)(?:-[^-]+)?", request)
    return (match.group(1), match.group(2)) if match else (request, None)
