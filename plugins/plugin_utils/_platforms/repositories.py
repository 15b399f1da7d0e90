"""The RPM repositories that we add to a node, and what the survey found in them."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._types import Json
from ...module_utils._versions import version_key
from .._data import pins, platforms
from .._errors import Blocker
from .._model import files
from .._model.observation import Observation
from .._model.step import Step
from .._supply.keys import check_key

REACH = "Check the node's network, or set gpu_proxy or gpu_mirrors."

# In place of a key: rpm-ostree trusts all that came with the OS. It fails on the path of one that an update has moved.
OS_KEYRING = ""
# The default is 1000.
_PREFERRED_COST = 100


@dataclass(frozen=True)
class Repository:
    name: str
    # With $releasever where it names the Fedora release, so that it stays right through OS updates.
    url: str
    # A name in pins.KEY_FINGERPRINTS, the path of a key that came with the OS, or OS_KEYRING.
    key: str
    signs_metadata: bool = False
    only: tuple[str, ...] = ()
    is_modular: bool = False
    # Its copy of a package is taken, where other repositories have one too.
    is_preferred: bool = False

    @property
    def id(self) -> str:
        return f"gpuready-{self.name}"

    @property
    def key_is_fetched(self) -> bool:
        return self.key in pins.KEY_FINGERPRINTS

    @property
    def key_path(self) -> str:
        return f"/etc/pki/rpm-gpg/RPM-GPG-KEY-gpuready-{self.key}" if self.key_is_fetched else self.key


def toolkit(host: Observation) -> Repository:
    """The CUDA repository, ours or the node's own, has the same packages under a key that it does not name."""
    url = f"{host.settings.mirror('toolkit')}/stable/rpm/{host.facts['architecture']}"
    return Repository("toolkit", url, "toolkit", signs_metadata=True, is_preferred=True)


def address(host: Observation, repository: Repository) -> str:
    return repository.url.replace("$releasever", str(platforms.release_of(host.facts)))


def cuda_machine(host: Observation) -> str:
    return "sbsa" if host.facts["architecture"] == "aarch64" else str(host.facts["architecture"])


def _key_url(host: Observation, name: str) -> str:
    path = pins.KEY_FILES[name].format(release=platforms.release_of(host.facts), machine=cuda_machine(host))
    return f"{host.settings.mirror(name)}/{path}"


def question(host: Observation, candidates: list[Repository], names: list[str]) -> Json:
    """The arguments for repository_survey."""
    return {
        "names": "|".join([*names, *pins.TOOLKIT_PACKAGES]),
        "repositories": [address(host, repository) for repository in candidates],
        "keys": sorted({_key_url(host, repository.key) for repository in candidates if repository.key_is_fetched}),
        "proxy": host.settings.proxy,
        "timeout": host.settings.install_timeout,
    }


def packages(host: Observation, repository: Repository) -> list[Json]:
    """What the repository holds for this node; nothing if it did not answer."""
    found = host.survey["repositories"][address(host, repository)]["packages"] or []
    return [package for package in found if package["arch"] in (host.facts["architecture"], "noarch")]


def error(host: Observation, repository: Repository) -> str | None:
    return host.survey["repositories"][address(host, repository)]["error"] or None


def require(host: Observation, repository: Repository) -> list[Json]:
    if problem := error(host, repository):
        raise Blocker(f"The node cannot read the {repository.name} repository: {problem}.", REACH)
    return packages(host, repository)


def has_kernel_package(found: list[Json], name: str, kernel: str) -> bool:
    return any(p["name"] == name and "{version}-{release}.{arch}".format(**p) == kernel for p in found)


def toolkit_packages(host: Observation, version: str) -> list[str]:
    found = require(host, toolkit(host))
    versions = set.intersection(*({p["version"] for p in found if p["name"] == name} for name in pins.TOOLKIT_PACKAGES))
    if version not in versions:
        newest = ", ".join(sorted(versions, key=version_key, reverse=True)[:5]) or "none"
        raise Blocker(f"{toolkit(host).url} has no toolkit {version}.", f"Set gpu_toolkit_version. It has: {newest}.")
    return [f"{name}-{version}" for name in pins.TOOLKIT_PACKAGES]


def _key(host: Observation, name: str) -> str:
    url = _key_url(host, name)
    answer = host.survey["keys"][url]
    if answer["error"]:
        raise Blocker(f"The node cannot fetch the {name} signing key: {answer['error']}.", REACH)
    check_key(host.settings, name, url, answer["text"])
    return str(answer["text"])


def _definition(repository: Repository, enabled: bool, proxy: str | None) -> str:
    options = {
        "name": f"{repository.name} (added by gpuready.k8s)",
        "baseurl": repository.url,
        "enabled": int(enabled),
        # NVIDIA signs the toolkit's index, which holds the packages' checksums, and not the packages.
        "gpgcheck": int(not repository.signs_metadata),
        "repo_gpgcheck": int(repository.signs_metadata),
        "gpgkey": None if repository.key == OS_KEYRING else f"file://{repository.key_path}",
        "includepkgs": " ".join(repository.only) or None,
        # So that a download before the switch of streams, and a rollback after it, find their versions.
        "module_hotfixes": 1 if repository.is_modular else None,
        "cost": _PREFERRED_COST if repository.is_preferred else None,
        "proxy": proxy,
    }
    return f"[{repository.id}]\n" + "".join(f"{key}={value}\n" for key, value in options.items() if value is not None)


def add(host: Observation, repositories: list[Repository], enabled: bool) -> list[Step]:
    keys = {r.key_path: _key(host, r.key) for r in repositories if r.key_is_fetched}
    wanted = [files.text_file(path, key) for path, key in keys.items()] + [
        files.text_file(f"/etc/yum.repos.d/{r.id}.repo", _definition(r, enabled, host.settings.proxy))
        for r in repositories
    ]
    summary = f"Add the repositories {', '.join(repository.name for repository in repositories)}"
    return files.write("driver.repositories", "stage", summary, wanted, host.facts)
