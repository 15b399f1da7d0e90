"""Deciding what k3s or RKE2 needs. Their containerd config is generated at each start, and is only read."""

from __future__ import annotations

from ...module_utils._runtime.rancher import drop_in
from ...module_utils._runtime.types import RuntimeFacts
from .._data import cdi
from .._errors import CollectionError
from . import launcher
from .containerd_config import Config
from .containerd_handler import programs
from .edit import HANDLER, Edit, Texts, diffs, launcher_change
from .toolkit import is_operators

_SETTINGS = "# Written by gpuready.k8s, which overwrites changes.\ndefault-runtime: nvidia\n"


def plan_edit(observed: RuntimeFacts, state: str = "present", always: bool = False) -> Edit:
    """CDI where it is on already. Otherwise the launcher takes the name that they make a handler of."""
    name, config = str(observed["distribution"]), Config(observed)
    enabled = config.get("enable_cdi")
    has_cdi = cdi.reads("containerd", config.release) and (config.release >= (2, 0) if enabled is None else enabled)
    is_wanted = state == "present" and (always or not has_cdi)
    script = observed["files"][observed["launcher"]]
    is_foreign = script is not None and not launcher.low_level_runtime_of(script)
    if is_wanted:
        _check(observed, config, is_foreign)
    text = _SETTINGS if is_wanted else None
    files: Texts = {} if observed["files"][drop_in(name)] == text else {drop_in(name): text}
    restart = bool(files or observed["restart_owed"] or (is_wanted and script is None))
    # Once they have found the launcher, the handler `nvidia` names it until their next start without it.
    is_named = any(observed["launcher"] in (observed["files"][path] or "") for path in observed["load_order"])
    if not is_foreign and (is_wanted or state == "absent" or not is_named):
        files |= launcher_change(observed, launcher.render("runc") if is_wanted else None)
    handler = HANDLER if is_wanted or (state == "present" and is_named and script and not is_foreign) else None
    return Edit("cdi" if has_cdi else "handler", "runc", files, restart, diffs(observed, files), handler=handler)


def _check(observed: RuntimeFacts, config: Config, is_foreign: bool) -> None:
    name = observed["distribution"]
    if observed["sets_default_runtime"] is False:
        raise CollectionError(
            f"This {name} lacks the option default-runtime, so pods would silently get no GPU.",
            f"Upgrade {name}.",
        )
    if is_foreign:
        raise CollectionError(f"{observed['launcher']} is in the way of the launcher.", "Remove it.")
    if is_operators(program := programs(config).get(HANDLER)):
        raise CollectionError(
            f"{name} prefers the GPU Operator's {program} to the launcher for as long as that file exists.",
            f"Stop the operator's toolkit pod, remove the file, and restart {name}.",
        )
    default = config.get("containerd", "default_runtime_name")
    if default not in (None, "runc", "nvidia"):
        raise CollectionError(
            f'{name} has the default runtime "{default}", which pods would lose.', "Make runc the default."
        )
