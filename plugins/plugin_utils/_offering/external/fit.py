"""Whether a device plugin's settings fit a node's runtime."""

from __future__ import annotations

from ....module_utils._types import Json
from ..._cluster import containers
from ..._cluster.profiles import PROFILES

_CDI_FOLDERS = ("/var/run/cdi", "/run/cdi")


def lacking(spec: Json, profile_name: str) -> list[str]:
    """A strategy that comes from a config file is left to the proof."""
    profile, main, strategy = PROFILES[profile_name], containers.main_container(spec), containers.strategy_of(spec)
    variables, added = containers.environment(spec), main.get("securityContext", {}).get("capabilities", {}).get("add")
    folders = {volume.get("hostPath", {}).get("path", "").rstrip("/") for volume in spec.get("volumes", [])}
    has = {
        f"DEVICE_LIST_STRATEGY={profile.strategy}": not strategy
        or set(strategy.split(",")) & set(profile.strategy.split(",")),
        f"runtimeClassName: {profile.handler}": profile.handler in (None, spec.get("runtimeClassName")),
        "the capability SYS_ADMIN": containers.is_privileged(spec) or "SYS_ADMIN" in (added or []),
        f"the host's {_CDI_FOLDERS[0]}": not profile.uses_cdi or folders.intersection(_CDI_FOLDERS),
        **{f"{key}={value}": value in (variables.get(key) or "") for key, value in profile.environment.items()},
    }
    return [setting for setting, is_there in has.items() if not is_there]
