"""The way in which a node's driver has come, and the way in which it is to come."""

from __future__ import annotations

from ...module_utils._facts.types import Facts
from ...module_utils._kernel_module import version_of
from ...module_utils._paths import CONTAINER_UNIT_FILE
from ...module_utils._versions import OWN_DRIVER
from .._driver import prebuilt
from .._errors import Blocker
from .._model.observation import Observation
from .._platforms.registry import life_cycle_of
from .._settings.schema import Settings

_LAYERS = {"packages", "prebuilt"}
_UNINSTALL = "Run uninstall.yml for it first, or unset gpu_driver_method."


def _implied(settings: Settings) -> str | None:
    if settings.driver_image:
        return "container"
    return "prebuilt" if settings.driver_run or settings.signing_certificate else None


def for_fresh_host(host: Observation) -> str:
    settings = host.settings
    if settings.driver_method != "auto":
        return settings.driver_method
    is_virtual = any(gpu.get("vgpu") for gpu in host.target.gpus)
    platform = life_cycle_of(host.facts)
    is_preferred = settings.prefer_prebuilt and platform.COMPILES and prebuilt.can_serve(host)
    is_better = settings.bundle or is_virtual or is_preferred or platform.prefers_prebuilt(host)
    return _implied(settings) or ("prebuilt" if is_better else "packages")


def foreign_version(facts: Facts) -> str | None:
    state = facts["driver"]
    loaded = None if state["in_container"] else state["loaded"]
    return state["library_version"] or version_of(state["installed"] or loaded) or None


def present(facts: Facts) -> str | None:
    if CONTAINER_UNIT_FILE in facts["files"]:
        return "container"
    if OWN_DRIVER in facts["packages"]:
        return "preinstalled" if life_cycle_of(facts).has_driver_in_image(facts) else "prebuilt"
    if life_cycle_of(facts).owns_driver(facts):
        return "packages"
    return "preinstalled" if foreign_version(facts) else None


def choose(host: Observation, came_by: str | None) -> str:
    """Raises Blocker where a second driver would come beside the first."""
    facts, wanted = host.facts, host.settings.driver_method
    if not came_by:
        return for_fresh_host(host)
    can_switch = life_cycle_of(facts).SWITCHES_METHODS
    if wanted == "auto":
        switches = came_by == "packages" and can_switch and _implied(host.settings) == "prebuilt"
        return "prebuilt" if switches else came_by
    if came_by == "preinstalled" and wanted == "container":
        raise Blocker(
            f"Driver {foreign_version(facts)} is installed on the host, and a driver container would clash with it.",
            "Remove it with the tool that installed it, or unset gpu_driver_method.",
        )
    if came_by in ("preinstalled", wanted) or (wanted == "preinstalled" and came_by in _LAYERS):
        return "preinstalled" if "preinstalled" in (came_by, wanted) else wanted
    if not (can_switch and {came_by, wanted} == _LAYERS):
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
