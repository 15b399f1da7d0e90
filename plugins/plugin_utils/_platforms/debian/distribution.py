"""Debian and Ubuntu: the distribution's own DKMS packages, without the desktop's half."""

from __future__ import annotations

import re
import shlex

from ....module_utils._facts.types import Facts
from ....module_utils._paths import KERNEL_PIN, PERSISTENCE_DROP_IN
from ....module_utils._types import Json
from ....module_utils._versions import DKMS_DEBS
from ..._data import gpus, platforms
from ..._errors import Blocker
from ..._model import files
from ..._model.driver import Driver
from ..._model.observation import Observation
from ..._model.step import Step
from ..._model.supply import BuildContainer
from ..life_cycle import build_image
from ..mutable.distribution import Distribution, Family, both_flavors, offers_of

_DEBIAN = (
    r"nvidia-(?:smi|cuda-mps|alternative|legacy-check)|libcuda1|libnvcuvid1|firmware-nvidia-gsp"
    r"|libnvidia-(?:ml1|cfg1|encode1|nvvm4|ptxjitcompiler1|pkcs11-openssl3)"
)
# Debian has no program that sets the default kernel. Only the metapackages' names go on with a letter.
_PIN = """\
Explanation: Written by gpuready.k8s: a new kernel would boot without the NVIDIA module.
Package: /^linux-image-[a-z]/
Pin: version *
Pin-Priority: -1
"""
_PERSISTENCE = """\
# Written by gpuready.k8s: Ubuntu starts the daemon with persistence mode off.
[Unit]
StopWhenUnneeded=false

[Service]
ExecStart=
ExecStart=/usr/bin/nvidia-persistenced --user nvidia-persistenced --persistence-mode --verbose
"""


def _is_ubuntu(facts: Facts) -> bool:
    return platforms.platform_of(facts).family == "ubuntu"


def _flavor_of(name: str) -> str | None:
    if not re.fullmatch(DKMS_DEBS, name):
        return None
    return gpus.OPEN if "-open" in name else gpus.PROPRIETARY


class Debian(Distribution):
    PACKAGES = SURVEYED = DKMS_DEBS
    BUILD_TOOLS = ("gcc", "make")
    HAS_TOOLKIT_REPOSITORY = False
    LAGS_BEHIND = True
    ADVICE = "Check `apt-get update`, and that the mirror has Debian's contrib and non-free, or Ubuntu's restricted."
    NEXT_KERNEL_ADVICE = "Reboot it first, or remove the newer kernel."
    GUARD_NOTICES = (
        f"{KERNEL_PIN} holds new kernels back. To take one, install its linux-image and linux-headers packages by "
        "their full names, drain and reboot the node, and run again.",
    )

    def known_offers(self, facts: Facts) -> list[Driver]:
        branches = platforms.DEBIAN_BRANCHES
        own = branches[min(platforms.release_of(facts), max(branches))]
        return both_flavors(platforms.UBUNTU_BRANCHES if _is_ubuntu(facts) else (own,))

    def offers(self, found: list[Json]) -> list[Driver]:
        return offers_of(found, _flavor_of)

    def family(self, host: Observation, driver: Driver) -> Family:
        flavor = "-open" if driver.flavor == gpus.OPEN else ""
        if not _is_ubuntu(host.facts):
            module, helpers = f"nvidia{flavor}-kernel-dkms", ("nvidia-modprobe", "nvidia-persistenced")
            return Family(module, f"{module}|nvidia{flavor}-kernel-support|{_DEBIAN}", helpers, displaces=False)
        series = f"{driver.branch}-server"
        return Family(
            f"nvidia-dkms-{series}{flavor}",
            rf"nvidia-(?:dkms|headless|headless-no-dkms|kernel-source)-{series}{flavor}"
            rf"|(?:nvidia-(?:utils|compute-utils|kernel-common)|libnvidia-(?:compute|cfg1|encode|decode))-{series}",
        )

    def headers(self, host: Observation, found: list[Json]) -> list[str]:
        name = f"linux-headers-{host.target.kernel}"
        return [name] if any(package["name"] == name for package in found) else []

    def patterns(self, host: Observation) -> list[str]:
        driver = ["nvidia-*", "libnvidia-*", "libcuda1", "libnvcuvid1", "firmware-nvidia-*"]
        return [f"linux-headers-{host.target.kernel}", "dkms", *driver]

    def before_driver(self, facts: Facts) -> list[Step]:
        """The packages' script has systemd reload, and so read the drop-in. A unit that somebody has replaced stays."""
        if not _is_ubuntu(facts) or (facts["driver"]["persistence_unit"] or "").startswith("/etc/"):
            return []
        drop_in = files.text_file(PERSISTENCE_DROP_IN, _PERSISTENCE)
        summary = "Have the daemon turn persistence mode on"
        return files.write("driver.persistence", "activate", summary, [drop_in], facts, keeps_proof=True)

    def request(self, name: str, version: str | None) -> str:
        return f"{name}={version}"

    def headers_name(self, kernel: str) -> str:
        return "linux-headers"

    def kernel_guard(self, facts: Facts) -> list[Step]:
        pin, summary = files.text_file(KERNEL_PIN, _PIN), "Keep updates from bringing a new kernel"
        return files.write("driver.guard", "activate", summary, [pin], facts, keeps_proof=True)

    def library_home(self, facts: Facts) -> str:
        return facts["architecture"].replace("_", "-")

    def build_container(self, host: Observation, kernel: str) -> BuildContainer:
        is_ready = f"command -v gcc && command -v make && test -d {shlex.quote(f'/lib/modules/{kernel}/build')}"
        install = ["apt-get", "install", "--yes", "--no-install-recommends", "gcc", "make", f"linux-headers-{kernel}"]
        install += filter(None, [host.facts["kernel_compiler"]])
        attempt = f"apt-get update && DEBIAN_FRONTEND=noninteractive {shlex.join(install)}"
        return BuildContainer(build_image(host), (is_ready, attempt))

    def check_traces(self, host: Observation, modules: list[str]) -> None:
        """apt takes the driver from the distribution, whoever asks for it."""
        if modules and KERNEL_PIN in host.facts["files"] and host.settings.driver_method != "preinstalled":
            raise Blocker(
                f"Its journal has been lost, so nothing tells whether we installed {', '.join(modules)}.",
                "Remove the driver's packages yourself (`apt-mark showhold` lists them), and run again. To keep the "
                "driver, set gpu_driver_method: preinstalled.",
            )
