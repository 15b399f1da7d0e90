"""RHEL 8 to 10 and its relatives: the compute half of NVIDIA's DKMS packages."""

from __future__ import annotations

import re

from ....module_utils._facts.types import Facts
from ....module_utils._types import Json
from ....module_utils._versions import DNF_HOLDS
from ..._data import gpus, platforms
from ..._errors import Blocker
from ..._model.driver import Driver
from ..._model.observation import Observation
from ..._model.requirements import Requirements
from ..._model.supply import BuildContainer
from .. import repositories, rpm_container
from ..mutable.distribution import Family, both_flavors, offers_of
from ..mutable.rpm import RpmDistribution
from ..repositories import Repository

_KMODS = {"kmod-nvidia-open-dkms": gpus.OPEN, "kmod-nvidia-latest-dkms": gpus.PROPRIETARY}
_COMPUTE = (
    r"nvidia-driver-(?:cuda|cuda-libs|NVML|common)|nvidia-(?:kmod-common|modprobe|persistenced)"
    r"|libnvidia-(?:ml|cfg|gpucomp)"
)
# Before this branch nvidia-kmod-common requires these too.
_COMPUTE_ALONE_FROM, _DESKTOP = 560, "nvidia-driver|nvidia-driver-libs"
_FROM_EPEL = ("dkms", "egl-gbm", "egl-wayland", "egl-x11", "ocl-icd", "opencl-filesystem")
_HEADERS = ("kernel-devel", "kernel-devel-matched")
_UEK = re.compile(r"\.el\d+uek")
_LAST_WITH_STREAMS = 9
# Later branches are known only in the streams open-dkms and latest-dkms.
_LAST_OWN_STREAM = 580
# The key's name in release 8, and the start of its name in later ones.
_VAULT_KEYS = {"rocky": ("rockyofficial", "Rocky"), "almalinux": ("AlmaLinux", "AlmaLinux")}


def _headers_of(kernel: str) -> tuple[str, ...]:
    """The package with its headers, and then any that go with it. Oracle's own kernel has another name."""
    return ("kernel-uek-devel",) if _UEK.search(kernel) else _HEADERS


class EnterpriseLinux(RpmDistribution):
    PACKAGES = "|".join(_KMODS)
    SURVEYED = f"{PACKAGES}|{_COMPUTE}|{_DESKTOP}"
    HOLDS = (DNF_HOLDS,)
    KERNELS = ("kernel", "kernel-core", "kernel-modules*", "kernel-uek", "kernel-uek-core", "kernel-uek-modules*")
    DKMS_NEEDS_HEADERS = True
    ADVICE = "Check that BaseOS and AppStream are enabled, and on RHEL `subscription-manager status`."
    NEXT_KERNEL_ADVICE = "Reboot it first, or run `grubby --set-default /boot/vmlinuz-{kernel}`."

    def known_offers(self, facts: Facts) -> list[Driver]:
        return both_flavors(platforms.DNF_BRANCHES[min(platforms.release_of(facts), max(platforms.DNF_BRANCHES))])

    def offers(self, found: list[Json]) -> list[Driver]:
        return offers_of(found, _KMODS.get)

    def family(self, host: Observation, driver: Driver) -> Family:
        module = next(name for name, flavor in _KMODS.items() if flavor == driver.flavor)
        names = f"{module}|{_COMPUTE}" + (f"|{_DESKTOP}" if driver.branch < _COMPUTE_ALONE_FROM else "")
        own = f"{driver.branch}-{'open' if driver.flavor == gpus.OPEN else 'dkms'}"
        stream = f"nvidia-driver:{own if driver.branch <= _LAST_OWN_STREAM else module.removeprefix('kmod-nvidia-')}"
        return Family(module, names, stream=stream if platforms.release_of(host.facts) <= _LAST_WITH_STREAMS else None)

    def driver_sources(self, host: Observation) -> list[Repository]:
        release, machine = platforms.release_of(host.facts), host.facts["architecture"]
        cuda, epel = "cuda" if release <= _LAST_WITH_STREAMS else f"cuda_el{release}", f"epel{release}"
        url = f"{host.settings.mirror(cuda)}/rhel{release}/{repositories.cuda_machine(host)}"
        return [
            Repository("cuda", url, cuda, is_modular=True),
            Repository("epel", f"{host.settings.mirror(epel)}/{release}/Everything/{machine}", epel, only=_FROM_EPEL),
        ]

    def os_sources(self, host: Observation) -> list[Repository]:
        """Rocky Linux and AlmaLinux keep only the current point release in their repositories."""
        system, release = host.facts["os"]["id"], platforms.release_of(host.facts)
        if system not in _VAULT_KEYS:
            return []
        minor = re.search(r"\.el\d+_(\d+)", host.target.kernel)
        point, is_first = (
            f"{release}.{minor[1]}" if minor else host.facts["os"]["version"],
            release == min(platforms.DNF_BRANCHES),
        )
        key = _VAULT_KEYS[system][0] if is_first else f"{_VAULT_KEYS[system][1]}-{release}"
        url = f"{host.settings.mirror(f'{system}_vault')}/{point}/{'BaseOS' if is_first else 'AppStream'}"
        return [
            Repository(
                "vault", f"{url}/{host.facts['architecture']}/os", f"/etc/pki/rpm-gpg/RPM-GPG-KEY-{key}", only=_HEADERS
            )
        ]

    def headers_name(self, kernel: str) -> str:
        return _headers_of(kernel)[0]

    def headers(self, host: Observation, found: list[Json]) -> list[str]:
        """Left to itself, dnf would meet DKMS's need for kernel-devel-matched with a new kernel without modules."""
        kernel = host.target.kernel
        names = [name for name in _headers_of(kernel) if repositories.has_kernel_package(found, name, kernel)]
        return [f"{name}-{kernel}" for name in names] if self.headers_name(kernel) in names else []

    def patterns(self, host: Observation) -> list[str]:
        return list(_headers_of(host.target.kernel))

    def build_container(self, host: Observation, kernel: str) -> BuildContainer:
        more = ["--enablerepo=ol9_UEKR7"] if _UEK.search(kernel) else []
        return self.container_with((*rpm_container.DNF, *more), host, kernel)

    def check(self, host: Observation, required: Requirements) -> None:
        kernel, compiles = host.target.kernel, not required.kept_driver and required.method != "container"
        if compiles and _UEK.search(kernel) and not kernel.startswith("5.15."):
            raise Blocker(
                f"Modules for the Unbreakable Enterprise Kernel {kernel} need a gcc-toolset, and we compile with the "
                "system's gcc.",
                "Boot UEK R7 or the Red Hat Compatible Kernel, or install the driver yourself.",
            )
