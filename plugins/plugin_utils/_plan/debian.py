"""Debian and Ubuntu: the distribution's own DKMS packages, without the desktop's half."""

from __future__ import annotations

import re

from ...module_utils._facts.types import Facts
from ...module_utils._paths import PERSISTENCE_DROP_IN
from ...module_utils._types import Json
from ...module_utils._versions import DKMS_DEBS
from .._data import gpus, platforms
from .._model.driver import Driver
from .._model.observation import Observation
from .._model.step import Step
from . import files
from .distribution import Family, both_flavors, offers_of
from .repositories import Repository

PACKAGES = DKMS_DEBS
BUILD_TOOLS: tuple[str, ...] = ("gcc", "make")
HOLDS: tuple[str, ...] = ()
OPTIONAL: tuple[str, ...] = ()
ADVICE = "Check `apt-get update`, and that the mirror has Debian's contrib and non-free, or Ubuntu's restricted."
_DEBIAN = (
    r"nvidia-(?:smi|cuda-mps|alternative|legacy-check)|libcuda1|libnvcuvid1|firmware-nvidia-gsp"
    r"|libnvidia-(?:ml1|cfg1|encode1|nvvm4|ptxjitcompiler1|pkcs11-openssl3)"
)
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


def known_offers(facts: Facts) -> list[Driver]:
    branches = platforms.DEBIAN_BRANCHES
    own = branches[min(platforms.release_of(facts), max(branches))]
    return both_flavors(platforms.UBUNTU_BRANCHES if _is_ubuntu(facts) else (own,))


def _flavor_of(name: str) -> str | None:
    return (gpus.OPEN if "-open" in name else gpus.PROPRIETARY) if re.fullmatch(PACKAGES, name) else None


def offers(found: list[Json]) -> list[Driver]:
    return offers_of(found, _flavor_of)


def family(host: Observation, driver: Driver) -> Family:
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


def driver_sources(host: Observation) -> list[Repository]:
    return []


def os_sources(host: Observation) -> list[Repository]:
    return []


def headers(host: Observation, found: list[Json]) -> list[str]:
    name = f"linux-headers-{host.facts['kernel']}"
    return [name] if any(package["name"] == name for package in found) else []


def patterns(host: Observation) -> list[str]:
    driver = ["nvidia-*", "libnvidia-*", "libcuda1", "libnvcuvid1", "firmware-nvidia-*"]
    return [f"linux-headers-{host.facts['kernel']}", "dkms", *driver]


def persistence_mode(facts: Facts) -> list[Step]:
    """To be taken before the packages, whose script has systemd reload. A unit that somebody has replaced stays."""
    if not _is_ubuntu(facts) or (facts["driver"]["persistence_unit"] or "").startswith("/etc/"):
        return []
    drop_in = files.text_file(PERSISTENCE_DROP_IN, _PERSISTENCE)
    summary = "Have the daemon turn persistence mode on"
    return files.write("driver.persistence", "activate", summary, [drop_in], facts, keeps_proof=True)
