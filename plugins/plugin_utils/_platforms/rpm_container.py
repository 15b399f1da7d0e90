"""The container in which the modules for an RPM system's kernel are compiled."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from ...module_utils._os_files import KEY_DIRS
from ...module_utils._versions import RPM_BUILD_TOOLS
from .._model.observation import Observation
from .._model.supply import BuildContainer
from . import repositories
from .life_cycle import build_image
from .repositories import Repository

# The kernel's build uses these too. An image that has them needs no repository that does.
_OFTEN_THERE = {"cmp": "diffutils", "find": "findutils", "awk": "gawk"}
_OURS = "--setopt=reposdir=/build/repos"
DNF = ("dnf", "--setopt=install_weak_deps=False")


def _definition(host: Observation, repository: Repository) -> str:
    """A repository's definition. It may be skipped, since not every release is in each repository."""
    only = f"includepkgs={' '.join(repository.only)}\n" if repository.only else ""
    url = repositories.address(host, repository)
    return f"[{repository.id}]\nname={repository.name}\nbaseurl={url}\ngpgcheck=1\nskip_if_unavailable=1\n{only}"


def _trust(keys: list[str]) -> str:
    """A command that imports those of the image's keys that its rpm can read.

    A refusal stops nothing, since CentOS Stream 9 has a post-quantum key that its own rpm rejects, and an image may
    have its key imported already. dnf still refuses each package whose key is missing.
    """
    paths = " ".join(f"{folder}/{key}" for folder in KEY_DIRS for key in keys)
    return f'for key in {paths}; do [ ! -e "$key" ] || rpmkeys --import "$key"; done; ' if keys else ""


def of(
    host: Observation,
    kernel: str,
    manager: Sequence[str],
    sources: list[Repository],
    keys: list[str],
    headers: dict[str, list[str]],
    replaces_stock: bool,
) -> BuildContainer:
    """`keys` are patterns for the names of the sources' keys in the image.

    `headers` has the requests to try in turn, with the options for each. dnf5 takes none between the packages.
    """
    tree = f"/usr/src/kernels/{kernel}"
    command = [manager[0], "-y", _OURS if replaces_stock else f"{_OURS},/etc/yum.repos.d", *manager[1:]]
    extras = "".join(f" $(command -v {program} >/dev/null || echo {name})" for program, name in _OFTEN_THERE.items())
    # yum succeeds even when it knows only some of the names.
    is_ready = f"command -v gcc && command -v make && test -d {shlex.quote(tree)}"
    lines = (shlex.join([*command, *more, "install", *RPM_BUILD_TOOLS, name]) for name, more in headers.items())
    attempts = [f"{_trust(keys)}{line}{extras} && {is_ready}" for line in lines]
    definitions = "".join(_definition(host, source) for source in sources)
    return BuildContainer(build_image(host), (is_ready, *attempts), definitions, tree)
