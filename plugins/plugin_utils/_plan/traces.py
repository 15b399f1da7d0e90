"""What is ours on a node whose journal has been lost, by the traces that our runs leave."""

from __future__ import annotations

import re
from fnmatch import fnmatch

from ...module_utils import _paths
from ...module_utils._facts.types import Facts
from ...module_utils._versions import MODULE_PACKAGES
from .._data import pins, platforms
from .._errors import Blocker
from .._model.observation import Observation
from . import services

_DRIVER = r"(?:kmod-|lib)?nvidia-.*"
# It comes with the driver, at a version of its own.
_PLUGIN = r"(?:yum|dnf)-plugin-nvidia"


def lacks_record(facts: Facts) -> bool:
    """Whether the journal has gone, or was begun anew after we had set the node up."""
    journal = facts["journal"]
    if not journal:
        return True
    created = set(journal["files"]) - set(journal.get("replaced_files", []))
    return _paths.BOOT_UNIT_FILE in facts["files"] and _paths.BOOT_UNIT_FILE not in created


def has_lost_record(facts: Facts) -> bool:
    """Unlike a node that we have never set up, which lacks one too."""
    return lacks_record(facts) and _paths.BOOT_SCRIPT in facts["files"]


def has_repository(facts: Facts, name: str) -> bool:
    return f"/etc/yum.repos.d/gpuready-{name}.repo" in facts["files"]


def _check_known(host: Observation, modules: list[str]) -> None:
    """apt takes the driver from the distribution, whoever asks for it."""
    facts = host.facts
    is_apt = platforms.platform_of(facts).provider == "apt"
    if is_apt and modules and _paths.KERNEL_PIN in facts["files"] and host.settings.driver_method != "preinstalled":
        raise Blocker(
            f"Its journal has been lost, so nothing tells whether we installed {', '.join(modules)}.",
            "Remove the driver's packages yourself (`apt-mark showhold` lists them), and run again. To keep the "
            "driver, set gpu_driver_method: preinstalled.",
        )


def packages(host: Observation) -> list[str]:
    """Our packages on a mutable system: those that bear our name, or came from our repositories or files.

    Raises Blocker.
    """
    facts, installed = host.facts, host.facts["packages"] or {}
    patterns = ["gpuready-.*", *facts.get("kept_packages", [])]
    patterns += pins.TOOLKIT_PACKAGES if has_repository(facts, "toolkit") else []
    modules = [name for name in installed if re.fullmatch(MODULE_PACKAGES, name)]
    if has_repository(facts, "cuda") and host.settings.driver_method != "preinstalled":
        patterns.append(_PLUGIN)
        versions = [installed[name] for name in modules]
        patterns += [name for name, version in installed.items() if re.fullmatch(_DRIVER, name) and version in versions]
    found = [name for name in installed if re.fullmatch("|".join(patterns), name)]
    _check_known(host, [name for name in modules if name not in found])
    return found


def files(facts: Facts, with_driver: bool) -> list[str]:
    """The links that enable the driver's units lead nowhere once it has gone."""
    links = (*services.LINKS.values(), _paths.FALLBACK_MASK) if with_driver else ()
    return [path for path in facts["files"] if fnmatch(path, "*gpuready*") or path in links]
