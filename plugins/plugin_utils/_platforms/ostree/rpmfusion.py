"""RPM Fusion's driver packages for Fedora and Enterprise Linux."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ....module_utils import _rpm_writer
from ....module_utils._facts.types import Facts
from ....module_utils._ostree.daemon import OPEN_FILES
from ....module_utils._paths import DOWNLOAD_DIR, RPM_OSTREED_DROP_IN
from ....module_utils._types import Json
from ....module_utils._versions import branch_of, version_key
from ..._data import gpus, platforms
from ..._driver import choice
from ..._errors import Blocker
from ..._model import files
from ..._model.driver import Driver
from ..._model.module_calls import WriteRpm
from ..._model.observation import Observation
from ..._model.step import Step
from .. import repositories
from ..repositories import Repository

AKMOD = r"akmod-nvidia(?:-\d+xx)?"
PACKAGES = rf"{AKMOD}|xorg-x11-drv-nvidia(?:-\d+xx)?(?:-cuda)?"
_CHECK = "gpuready-kernel-check"
OWN_PACKAGES = rf"gpuready-akmod-\w+|{_CHECK}"
_FLAVOR_MACROS = {gpus.OPEN: "_with_kmod_nvidia_open", gpus.PROPRIETARY: "_without_kmod_nvidia_detect"}
# The hard limit is systemd's default.
_LIMIT = f"""\
# Written by gpuready.k8s: each OS update compiles the driver, with a job for each thread.
[Service]
LimitNOFILE={OPEN_FILES}:524288
"""


@dataclass
class Selection:
    driver: Driver
    repositories: list[Repository]
    requests: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)


def _offers(host: Observation, branch: int, version: str | None, stream: str) -> list[Driver]:
    """The flavor that the build picks by itself, and the other one where a macro can force it."""
    can_be_open = all(gpus.OPEN in gpus.support(gpu).flavors for gpu in host.target.gpus)
    picked = gpus.OPEN if can_be_open and branch >= platforms.RPMFUSION_DETECTS_FLAVOR else gpus.PROPRIETARY
    return [Driver(branch, flavor, version, stream, forced=flavor != picked) for flavor in gpus.flavors_of(branch)]


def known_offers(host: Observation) -> list[Driver]:
    family = platforms.platform_of(host.facts).family
    branches, fixed = platforms.RPMFUSION_BRANCHES[family], platforms.RPMFUSION_FIXED_BRANCHES[family]
    release = min(platforms.release_of(host.facts), max(branches))
    streams = {"": branches[release]}
    streams |= {f"-{branch}xx": branch for branch, releases in fixed.items() if release in releases}
    return [offer for stream, branch in streams.items() for offer in _offers(host, branch, None, stream)]


def _pair(host: Observation, mirror: str) -> list[Repository]:
    base, machine = host.settings.mirror(mirror), host.facts["architecture"]
    return [
        Repository("rpmfusion", f"{base}/releases/$releasever/Everything/{machine}/os", "rpmfusion"),
        Repository("rpmfusion-updates", f"{base}/updates/$releasever/{machine}", "rpmfusion"),
    ]


def _homes(host: Observation) -> list[list[Repository]]:
    """Where the release can be. An ended Fedora has moved to the archive, and Enterprise Linux has only updates."""
    if platforms.platform_of(host.facts).family == "fedora":
        return [_pair(host, "rpmfusion"), _pair(host, "rpmfusion_archive")]
    release = platforms.release_of(host.facts)
    mirror = f"rpmfusion_el{release}"
    url = f"{host.settings.mirror(mirror)}/updates/{release}/{host.facts['architecture']}"
    return [[Repository("rpmfusion-updates", url, mirror)]]


def candidates(host: Observation) -> list[Repository]:
    return [repository for home in _homes(host) for repository in home]


def _published(host: Observation) -> tuple[list[Repository], list[Json]]:
    homes = _homes(host)
    home = next((home for home in homes if repositories.packages(host, home[0])), homes[0])
    return home, [p for source in home for p in repositories.require(host, source) if re.fullmatch(AKMOD, p["name"])]


def _newest(akmods: list[Json], name: str) -> str | None:
    return max((str(p["version"]) for p in akmods if p["name"] == name), key=version_key, default=None)


def _own_package(
    selection: Selection, step_id: str, purpose: str, name: str, path: str, content: str, check: str | None = None
) -> None:
    dest = f"{DOWNLOAD_DIR}/{name}-{_rpm_writer.VERSION}-{_rpm_writer.RELEASE}.{_rpm_writer.ARCH}.rpm"
    operation = WriteRpm(dest=dest, name=name, summary=purpose.capitalize(), path=path, content=content, check=check)
    selection.requests.append(dest)
    selection.steps.append(Step(step_id, "stage", f"Write a package that {purpose}", operation))


def _force_flavor(selection: Selection) -> None:
    """While layering, the build sees no macro of the node's, only those that a layered package brings."""
    flavor = selection.driver.flavor
    macro = {"path": "/usr/lib/rpm/macros.d/macros.gpuready", "content": f"%{_FLAVOR_MACROS[flavor]} 1\n"}
    _own_package(selection, "driver.flavor", f"selects the {flavor} modules", f"gpuready-akmod-{flavor}", **macro)


def guard_updates(selection: Selection) -> None:
    """akmods can succeed without having built anything, and Zincati would boot the result."""
    script = files.shipped("gpuready-kernel-check")
    parts = {"path": f"/usr/share/gpuready/{_CHECK}", "content": script, "check": script}
    _own_package(selection, "driver.guard", "refuses any update without the module", _CHECK, **parts)


def allow_open_files(facts: Facts) -> list[Step]:
    """Raise rpm-ostreed's limit of open files for Zincati's updates, from the next boot.

    Our own transactions raise the limit themselves.
    """
    summary = "Let rpm-ostreed open enough files to compile the driver at OS updates"
    drop_in = files.text_file(RPM_OSTREED_DROP_IN, _LIMIT)
    return files.write("driver.open-files", "activate", summary, [drop_in], facts, keeps_proof=True)


def select(host: Observation) -> Selection:
    home, akmods = _published(host)
    offers = [
        offer
        for p in akmods
        if branch_of(p["version"]) >= platforms.RPMFUSION_OLDEST_BRANCH
        for offer in _offers(host, branch_of(p["version"]), p["version"], p["name"].removeprefix("akmod-nvidia"))
    ]
    driver = choice.choose(offers, host)
    would_move = not driver.stream and choice.must_stay_on_branch(host)
    names = [f"akmod-nvidia{driver.stream}", f"xorg-x11-drv-nvidia{driver.stream}-cuda"]
    is_fixed = host.settings.driver_version or host.target.has_nvswitches  # Fabric Manager would stay behind.
    if is_fixed or driver.version != _newest(akmods, names[0]) or would_move:
        # These require one another only with >=, so each needs the version.
        names = [f"{name}-{driver.version}" for name in (*names, f"xorg-x11-drv-nvidia{driver.stream}")]
    selection = Selection(driver, home, names)
    if driver.forced:
        _force_flavor(selection)
    return selection


def keep(host: Observation, driver: Driver, requests: list[str]) -> Selection:
    """What keeps the present driver in a layer that changes. rpm-ostree solves all of a layer's requests anew."""
    if not any("/gpuready-rpmfusion" in path for path in host.facts["files"]):
        return Selection(driver, [])
    home, akmods = _published(host)
    floating = next((request for request in requests if re.fullmatch(AKMOD, request)), None)
    newest = floating and _newest(akmods, floating)
    if newest and newest != driver.version:
        raise Blocker(
            f"Changing the toolkit would also take the working driver from {driver.version} to {newest}.",
            f'Accept that with gpu_driver_version: "{newest}", or wait for the next OS update, which does the same.',
        )
    return Selection(driver, home)
