"""RHEL 7 and CentOS 7: NVIDIA's DKMS packages."""

from __future__ import annotations

import re

from ....module_utils._facts.types import Facts
from ....module_utils._types import Json
from ....module_utils._versions import YUM_HOLDS
from ..._data import gpus, platforms
from ..._errors import Blocker
from ..._model.driver import Driver
from ..._model.observation import Observation
from ..._model.requirements import Requirements
from ..._model.supply import BuildContainer
from .. import repositories
from ..mutable.distribution import Family, offers_of
from ..mutable.rpm import RpmDistribution
from ..repositories import Repository

# NVIDIA has no DKMS flavor per branch for EL7: every version is "latest-dkms".
_KMOD = "kmod-nvidia-latest-dkms"
# The package with nvidia-smi requires the two OpenCL loader packages, which only EPEL has.
_FROM_EPEL = ("dkms", "ocl-icd", "opencl-filesystem")
_CENTOS_KEY = "/etc/pki/rpm-gpg/RPM-GPG-KEY-CentOS-7"


class EnterpriseLinux7(RpmDistribution):
    PACKAGES = SURVEYED = r"(?:kmod-nvidia|nvidia-(?:driver|modprobe|persistenced|xconfig))-latest-dkms[\w-]*"
    HOLDS = (YUM_HOLDS,)
    OPTIONAL = ("vulkan-filesystem",)
    KERNELS = ("kernel",)
    UPDATES_KERNEL = True
    ADVICE = "Check `subscription-manager status`, and that rhel-7-server-rpms, or Satellite's copy, is enabled."
    NEXT_KERNEL_ADVICE = "Reboot it first, or run `grubby --set-default /boot/vmlinuz-{kernel}`."

    def known_offers(self, facts: Facts) -> list[Driver]:
        return [Driver(branch, gpus.PROPRIETARY) for branch in platforms.EL7_BRANCHES]

    def offers(self, found: list[Json]) -> list[Driver]:
        return offers_of(found, {_KMOD: gpus.PROPRIETARY}.get)

    def family(self, host: Observation, driver: Driver) -> Family:
        return Family(_KMOD, self.PACKAGES)

    def driver_sources(self, host: Observation) -> list[Repository]:
        return [
            Repository("cuda", f"{host.settings.mirror('cuda')}/rhel7/x86_64", "cuda"),
            Repository("epel", f"{host.settings.mirror('epel7')}/7/x86_64", "epel7", only=_FROM_EPEL),
        ]

    def os_sources(self, host: Observation) -> list[Repository]:
        """The last release, and for its headers alone the release of an older kernel. None of it is for RHEL."""
        if not platforms.platform_of(host.facts).vault:
            return []
        last = platforms.CENTOS_RELEASES[max(platforms.CENTOS_RELEASES)]
        series = re.match(r"3\.10\.0-(\d+)", host.target.kernel)
        own = platforms.CENTOS_RELEASES.get(int(series.group(1)), last) if series else last
        return [
            Repository(
                f"vault-{release}-{part}",
                f"{host.settings.mirror('centos_vault')}/{release}/{part}/x86_64",
                _CENTOS_KEY,
                only=() if release == last else ("kernel-devel",),
            )
            for release in dict.fromkeys((last, own))
            for part in ("os", "updates")
        ]

    def headers(self, host: Observation, found: list[Json]) -> list[str]:
        """Named exactly, or yum would take the newest kernel's."""
        kernel = host.target.kernel
        return [f"kernel-devel-{kernel}"] if repositories.has_kernel_package(found, "kernel-devel", kernel) else []

    def patterns(self, host: Observation) -> list[str]:
        return [*(["kernel"] if host.settings.update_os else []), "kernel-devel"]

    def build_container(self, host: Observation, kernel: str) -> BuildContainer:
        return self.container_with(("yum",), host, kernel)

    def check(self, host: Observation, required: Requirements) -> None:
        if (required.toolkit or "").startswith("1.19."):
            raise Blocker(
                f"The RPMs of toolkit {required.toolkit} are packed with zstd, which EL7 cannot read.",
                "Use 1.20.0 or later.",
            )
