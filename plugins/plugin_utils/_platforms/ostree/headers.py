"""Finding kernel-devel for exactly one kernel, which has usually left the repositories, and the tools to use it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol

from ....module_utils._paths import DOWNLOAD_DIR
from ....module_utils._types import Json
from ..._data import platforms
from ..._errors import Blocker
from ..._model.module_calls import DownloadRpms
from ..._model.observation import Observation
from ..._model.step import Step
from .. import repositories
from ..repositories import Repository

MATCHED = "kernel-devel-matched"
NAMES = ["kernel-devel", MATCHED, "akmods"]


@dataclass
class Headers:
    requests: list[str]
    repositories: list[Repository] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)


@dataclass(frozen=True)
class Koji:
    url: str
    key_path: str
    fingerprint: str


class Distribution(Protocol):
    def sources(self, host: Observation) -> list[Repository]:
        """The repositories that can be added, best first."""

    def compiler_repositories(self, host: Observation) -> list[Repository]:
        """Those of them that akmods and gcc need. Raises Blocker if these cannot be had."""

    def container_sources(self, host: Observation) -> tuple[list[Repository], str]:
        """The repositories for the build container, and a pattern for the name of their key in its image."""

    def koji(self, host: Observation) -> Koji:
        """The build system that keeps every kernel, and the key that signs them."""

    def needs_matched(self, host: Observation) -> bool:
        """Whether akmods itself requires kernel-devel-matched."""


def koji_urls(host: Observation, distribution: Distribution, kernel: str, signed: bool) -> list[str]:
    koji = distribution.koji(host)
    version, _, rest = kernel.partition("-")
    release, _, architecture = rest.rpartition(".")
    build = f"{koji.url}/kernel/{version}/{release}"
    folder = f"{build}/data/signed/{koji.fingerprint[-8:].lower()}" if signed else build
    names = ["kernel-devel", MATCHED] if distribution.needs_matched(host) else ["kernel-devel"]
    return [f"{folder}/{architecture}/{name}-{kernel}.rpm" for name in names]


def own_packages(host: Observation) -> list[Json]:
    return [package for answer in host.survey["own"].values() for package in answer["packages"] or []]


def _from_koji(host: Observation, distribution: Distribution, kernel: str) -> Headers:
    def exist(urls: list[str]) -> bool:
        return all(host.survey["files"][url]["exists"] for url in urls)

    signed, unsigned = (koji_urls(host, distribution, kernel, wanted) for wanted in (True, False))
    update = f"Update the node to a current {platforms.platform_of(host.facts).name}"
    if not exist(signed) and not exist(unsigned):
        tried = [
            *host.survey["own"],
            *(repositories.address(host, repository) for repository in distribution.sources(host)),
        ]
        problem = next(filter(None, (host.survey["files"][url]["error"] for url in unsigned)))
        raise Blocker(
            f"kernel-devel for kernel {kernel} is not in {', '.join(tried)}, nor in Koji ({problem}).",
            f"{update}, or point gpu_mirrors at a mirror that kept the package.",
        )
    if not exist(signed) and not host.settings.allow_unsigned_headers:
        raise Blocker(
            f"kernel-devel for kernel {kernel} is left only in Koji, and only unsigned.",
            f"{update}, or trust HTTPS alone with gpu_allow_unsigned_headers: true.",
        )
    urls, key = (signed, distribution.koji(host).key_path) if exist(signed) else (unsigned, None)
    paths = [f"{DOWNLOAD_DIR}/{url.rpartition('/')[2]}" for url in urls]
    step = Step(
        "driver.headers",
        "stage",
        f"Download kernel-devel for {kernel} from Koji, {'and check its signature' if key else 'UNSIGNED'}",
        DownloadRpms(urls=urls, directory=DOWNLOAD_DIR, key=key, proxy=host.settings.proxy),
    )
    return Headers(paths, steps=[step])


def find(host: Observation, distribution: Distribution, kernel: str) -> Headers:
    """kernel-devel-matched is preferred, since it follows the base's kernel through OS updates."""
    compilers = distribution.compiler_repositories(host)
    sources: list[tuple[list[Repository], list[Json]]] = [([], own_packages(host))]
    sources += [([repository], repositories.packages(host, repository)) for repository in distribution.sources(host)]
    options = [(MATCHED, MATCHED)]
    if not distribution.needs_matched(host):
        options.append(("kernel-devel", f"kernel-devel-{kernel}"))
    found = (
        Headers([request], added)
        for name, request in options
        for added, packages in sources
        if all(repositories.has_kernel_package(packages, needed, kernel) for needed in (name, "kernel-devel"))
    )
    headers = next(found, None) or _from_koji(host, distribution, kernel)
    headers.repositories = list(dict.fromkeys([*headers.repositories, *compilers]))
    return headers
