"""Where Fedora keeps the headers of older kernels, and the tools that build with them."""

from __future__ import annotations

from ....module_utils._facts.types import ReleaseKey
from ....module_utils._os_files import KEY_DIRS
from ..._data import platforms
from ..._errors import Blocker
from ..._model.facts import ostree_of
from ..._model.observation import Observation
from .. import repositories
from ..repositories import OS_KEYRING, Repository
from . import headers

# From this release akmods itself requires kernel-devel-matched.
_MATCHED_REQUIRED = 36


def _release_key(host: Observation) -> ReleaseKey:
    key = ostree_of(host.facts)["release_key"]
    if not key:
        raise Blocker(
            f"Neither {' nor '.join(KEY_DIRS)} has a whole "
            f"RPM-GPG-KEY-fedora-{platforms.release_of(host.facts)}-primary.",
            "Restore it from /usr/etc/pki/rpm-gpg.",
        )
    return key


def _pair(host: Observation, name: str, base: str) -> list[Repository]:
    architecture = host.facts["architecture"]
    return [
        Repository(f"{name}-updates", f"{base}/updates/$releasever/Everything/{architecture}", OS_KEYRING),
        Repository(name, f"{base}/releases/$releasever/Everything/{architecture}/os", OS_KEYRING),
    ]


def sources(host: Observation) -> list[Repository]:
    """Superseded updates, and then the two repositories of a release that has reached its end of life."""
    architecture = host.facts["architecture"]
    updates, ended = host.settings.mirror("fedora_updates_archive"), host.settings.mirror("fedora_archive")
    return [
        Repository("updates-archive", f"{updates}/$releasever/{architecture}", OS_KEYRING),
        *_pair(host, "fedora-archive", ended),
    ]


def container_sources(host: Observation) -> tuple[list[Repository], str]:
    current = _pair(host, "fedora", host.settings.mirror("fedora"))
    return [*current, *sources(host)], f"RPM-GPG-KEY-fedora-{platforms.release_of(host.facts)}-primary"


def koji(host: Observation) -> headers.Koji:
    key = _release_key(host)
    return headers.Koji(host.settings.mirror("koji"), key["path"], key["fingerprint"])


def needs_matched(host: Observation) -> bool:
    return platforms.release_of(host.facts) >= _MATCHED_REQUIRED


def compiler_repositories(host: Observation) -> list[Repository]:
    """What akmods and gcc need beyond the node's own repositories.

    The glibc-devel that matches the base has usually been superseded, like the headers.
    """
    superseded, *ended = sources(host)
    wanted = [] if superseded.name in host.survey["own"] or repositories.error(host, superseded) else [superseded]
    unasked = any(answer["packages"] is None and not answer["error"] for answer in host.survey["own"].values())
    if any(package["name"] == "akmods" for package in headers.own_packages(host)):
        return wanted
    ended = [repository for repository in ended if not repositories.error(host, repository)]
    if not ended and not unasked:
        raise Blocker(
            "None of the node's enabled repositories has akmods, which builds the driver.",
            "Enable `fedora` and `updates` in /etc/yum.repos.d.",
        )
    return [*wanted, *ended]
