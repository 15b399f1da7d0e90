"""Which packages are ours, on a host whose journal has been lost."""

from __future__ import annotations

import re

from ....module_utils._versions import MODULE_PACKAGES
from ..._data import pins
from ..._errors import Blocker
from ..._model.observation import Observation
from ..traces import has_repository
from .distribution import Distribution

_DRIVER = r"(?:kmod-|lib)?nvidia-.*"
# It comes with the driver, at a version of its own.
_PLUGIN = r"(?:yum|dnf)-plugin-nvidia"


def packages(distribution: Distribution, host: Observation) -> list[str]:
    """Those that bear our name, or came from our repositories or files.

    Raises Blocker.
    """
    facts, installed = host.facts, host.facts["packages"]
    if installed is None:
        raise Blocker("It has no journal, and its packages could not be read.", "Check that its package manager works.")
    patterns = ["gpuready-.*", *facts.get("kept_packages", [])]
    patterns += pins.TOOLKIT_PACKAGES if has_repository(facts, "toolkit") else []
    modules = [name for name in installed if re.fullmatch(MODULE_PACKAGES, name)]
    if has_repository(facts, "cuda") and host.settings.driver_method != "preinstalled":
        patterns.append(_PLUGIN)
        versions = [installed[name] for name in modules]
        patterns += [name for name, version in installed.items() if re.fullmatch(_DRIVER, name) and version in versions]
    found = [name for name in installed if re.fullmatch("|".join(patterns), name)]
    distribution.check_traces(host, [name for name in modules if name not in found])
    return found
