"""The container in which a kernel's modules are compiled."""

from __future__ import annotations

import shlex

from ...module_utils._os_files import KEY_DIRS
from ...module_utils._versions import RPM_BUILD_TOOLS
from .._data import pins, platforms
from .._model.observation import Observation
from .._model.supply import BuildContainer
from . import catalog, fedora_headers, headers, repositories, stream_headers
from .repositories import Repository

# The kernel's build uses these too. An image that has them needs no repository that does.
_OFTEN_THERE = {"cmp": "diffutils", "find": "findutils", "awk": "gawk"}
_OURS = "--setopt=reposdir=/build/repos"


def _definition(host: Observation, repository: Repository) -> str:
    """A repository's definition. It may be skipped, since not every release is in each repository."""
    only = f"includepkgs={' '.join(repository.only)}\n" if repository.only else ""
    url = repositories.address(host, repository)
    return f"[{repository.id}]\nname={repository.name}\nbaseurl={url}\ngpgcheck=1\nskip_if_unavailable=1\n{only}"


def _sources(host: Observation) -> tuple[list[Repository], list[str], headers.Distribution | None]:
    """The repositories, with patterns for the names of their keys in the image, and the distribution whose Koji has the
    kernel.
    """
    platform, release = platforms.platform_of(host.facts), platforms.release_of(host.facts)
    if not platform.immutable:
        found = catalog.distribution_of(host.facts).os_sources(host)
        return found, list(dict.fromkeys(source.key.rpartition("/")[2] for source in found)), None
    if platform.family == "fedora":
        key = f"RPM-GPG-KEY-fedora-{release}-primary"
        return [*fedora_headers.current(host), *fedora_headers.sources(host)], [key], fedora_headers
    found = [source for source in stream_headers.sources(host) if not source.only]
    return found, ["RPM-GPG-KEY-centosofficial*"], stream_headers


def _trust(keys: list[str]) -> str:
    """A command that imports those of the image's keys that its rpm can read.

    A refusal stops nothing, since CentOS Stream 9 has a post-quantum key that its own rpm rejects, and an image may
    have its key imported already. dnf still refuses each package whose key is missing.
    """
    paths = " ".join(f"{folder}/{key}" for folder in KEY_DIRS for key in keys)
    return f'for key in {paths}; do [ ! -e "$key" ] || rpmkeys --import "$key"; done; ' if keys else ""


def _with_rpm(host: Observation, kernel: str, image: str) -> BuildContainer:
    platform, tree = platforms.platform_of(host.facts), f"/usr/src/kernels/{kernel}"
    sources, keys, koji = _sources(host)
    is_el7, replaces_stock = platform.provider == "yum", platform.immutable or platform.vault
    manager = ["yum" if is_el7 else "dnf", "-y", _OURS if replaces_stock else f"{_OURS},/etc/yum.repos.d"]
    manager += [] if is_el7 else ["--setopt=install_weak_deps=False"]
    # With the options for each. dnf5 takes none between the packages.
    wanted: dict[str, list[str]] = {f"kernel-devel-{kernel}": []}
    if koji:
        wanted[headers.koji_urls(host, koji, kernel, signed=True)[0]] = ["--setopt=localpkg_gpgcheck=1"]
    if koji and host.settings.allow_unsigned_headers:
        wanted[headers.koji_urls(host, koji, kernel, signed=False)[0]] = ["--setopt=localpkg_gpgcheck=0"]
    extras = "".join(f" $(command -v {program} >/dev/null || echo {name})" for program, name in _OFTEN_THERE.items())
    # yum succeeds even when it knows only some of the names.
    is_ready = f"command -v gcc && command -v make && test -d {shlex.quote(tree)}"
    commands = (shlex.join([*manager, *more, "install", *RPM_BUILD_TOOLS, name]) for name, more in wanted.items())
    attempts = [f"{_trust(keys)}{command}{extras} && {is_ready}" for command in commands]
    definitions = "".join(_definition(host, source) for source in sources)
    skips_unsigned = bool(koji) and not host.settings.allow_unsigned_headers
    return BuildContainer(image, (is_ready, *attempts), definitions, tree, skips_unsigned)


def of(host: Observation, kernel: str) -> BuildContainer:
    """The first attempt installs nothing, for a gpu_build_image that has it all."""
    system, release = host.facts["os"], platforms.release_of(host.facts)
    template = pins.BUILD_IMAGES.get(f"{system['id']}{release}") or pins.BUILD_IMAGES[str(system["id"])]
    image = host.settings.build_image or template.format(release=release, version=system["version"])
    if platforms.platform_of(host.facts).provider != "apt":
        return _with_rpm(host, kernel, image)
    is_ready = f"command -v gcc && command -v make && test -d {shlex.quote(f'/lib/modules/{kernel}/build')}"
    install = ["apt-get", "install", "--yes", "--no-install-recommends", "gcc", "make", f"linux-headers-{kernel}"]
    install += filter(None, [host.facts["kernel_compiler"]])
    return BuildContainer(image, (is_ready, f"apt-get update && DEBIAN_FRONTEND=noninteractive {shlex.join(install)}"))
