"""The way in which a node's driver has come, and the way in which it is to come."""

from __future__ import annotations

from ...module_utils._facts.types import Facts
from ...module_utils._kernel_module import version_of
from ...module_utils._paths import CONTAINER_UNIT_FILE
from ...module_utils._versions import OWN_DRIVER, version_key
from .._data import gpus, platforms
from .._errors import Blocker
from .._model.observation import Observation
from .._settings.schema import Settings
from .provider import Provider

_LAYERS = {"packages", "prebuilt"}
_UNINSTALL = "Run uninstall.yml for it first, or unset gpu_driver_method."


def lacks_repositories(facts: Facts) -> bool:
    """Those of an ended Fedora have gone, and layers from repositories stall the upgrades of OKD."""
    platform = platforms.platform_of(facts)
    return platform.immutable and (
        platform.family != "fedora" or platforms.release_of(facts) < platforms.FEDORA_MAINTAINED
    )


def _implied(settings: Settings) -> str | None:
    return (
        "container"
        if settings.driver_image
        else "prebuilt"
        if settings.driver_run or settings.signing_certificate
        else None
    )


def _needs_patches(facts: Facts) -> bool:
    limits = (gpus.UNPATCHED_UNTIL.get(gpus.support(gpu).last_branch or 0) for gpu in gpus.usable(facts))
    return any(limit and version_key(facts.get("kernel") or "") >= limit for limit in limits)


def for_fresh_node(facts: Facts, settings: Settings) -> str:
    """An akmod moves on with each OS update, and Fabric Manager would not."""
    if settings.driver_method != "auto":
        return settings.driver_method
    is_virtual = any(gpu.get("vgpu") for gpu in gpus.usable(facts))
    has_fabric = facts["os"].get("immutable") and facts.get("nvswitches")
    is_better = settings.bundle or is_virtual or has_fabric or (lacks_repositories(facts) and not _needs_patches(facts))
    return _implied(settings) or ("prebuilt" if is_better else "packages")


def foreign_version(facts: Facts) -> str | None:
    state = facts["driver"]
    loaded = None if state["in_container"] else state["loaded"]
    return state["library_version"] or version_of(state["installed"] or loaded) or None


def present(facts: Facts, provider: Provider) -> str | None:
    if CONTAINER_UNIT_FILE in facts["files"]:
        return "container"
    if OWN_DRIVER in facts["packages"]:
        return "prebuilt"
    return "packages" if provider.owns_driver(facts) else "preinstalled" if foreign_version(facts) else None


def choose(host: Observation, came_by: str | None) -> str:
    """Raises Blocker where a second driver would come beside the first."""
    facts, wanted = host.facts, host.settings.driver_method
    if not came_by:
        return for_fresh_node(facts, host.settings)
    if wanted == "auto":
        switches = came_by == "packages" and facts["os"]["immutable"] and _implied(host.settings) == "prebuilt"
        return "prebuilt" if switches else came_by
    if came_by == "preinstalled" and wanted == "container":
        raise Blocker(
            f"Driver {foreign_version(facts)} is installed on the host, and a driver container would clash with it.",
            "Remove it with the tool that installed it, or unset gpu_driver_method.",
        )
    if came_by in ("preinstalled", wanted) or (wanted == "preinstalled" and came_by in _LAYERS):
        return "preinstalled" if "preinstalled" in (came_by, wanted) else wanted
    if not (facts["os"]["immutable"] and {came_by, wanted} == _LAYERS):
        raise Blocker(
            f"Its driver came by the method {came_by}, which cannot be changed to {wanted} in place.", _UNINSTALL
        )
    return wanted


def notices(host: Observation, chosen: str) -> list[str]:
    wanted = host.settings.driver_method if host.settings.driver_method != "auto" else _implied(host.settings)
    if wanted in (None, chosen):
        return []
    origin = "another tool" if chosen == "preinstalled" else f"the method {chosen}"
    return [f"Its driver comes from {origin} and stays, although the variables are for the method {wanted}."]
