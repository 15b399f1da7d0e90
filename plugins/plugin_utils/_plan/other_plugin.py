"""A device plugin that a host-only run cannot see, and must not leave with nothing to hand out."""

from __future__ import annotations

from ...module_utils._facts.types import Facts
from ...module_utils._paths import BOOT_UNIT_FILE, TOOLKIT_CONFIG
from .._cluster.profiles import PROFILES, needs_management_pods
from .._data import pins
from .._errors import Blocker
from .._model.facts import runtime_of
from .._model.observation import Observation
from .._runtime import providers
from .._runtime.document import Document
from .._runtime.toolkit import ENVVAR_KEY, MODE, MOUNTS_KEY

# By the plugin's strategy, the setting with which the toolkit stops serving it.
_ENDED_BY = {
    "envvar": f"{ENVVAR_KEY} = false",
    "volume-mounts": f"{MOUNTS_KEY} = false",
    "cdi-annotations": 'mode = "jit-cdi"',
}


def _served(facts: Facts) -> set[str]:
    """The strategies by which the toolkit gives pods GPUs now."""
    text, runtime = facts["files"].get(TOOLKIT_CONFIG, {}).get("content"), runtime_of(facts)
    if text is None and pins.TOOLKIT_PACKAGES[0] not in facts["packages"]:
        return set()
    config = Document(text or "", TOOLKIT_CONFIG)
    programs = {program for program in providers.programs(runtime) if "nvidia" in program}
    # A toolkit that was here before us may be called in a way that no config shows.
    is_called = bool(programs - {runtime["launcher"]}) or bool(text and BOOT_UNIT_FILE not in facts["files"])
    trusts_variable, mode = config.get(ENVVAR_KEY) is not False, config.get(*MODE) or "auto"
    is_launched = runtime["launcher"] in programs and not trusts_variable
    passes_annotations = any("cdi.k8s.io" in (file or "") for file in runtime["files"].values())
    found = {
        "envvar": is_called and trusts_variable,
        "volume-mounts": (is_called or is_launched) and config.get(MOUNTS_KEY) is True,
        "cdi-annotations": is_called and (mode == "cdi" or (mode == "auto" and passes_annotations)),
    }
    return {strategy for strategy, is_served in found.items() if is_served}


def check(host: Observation, profile: str) -> None:
    """The user shows that no plugin relies on a strategy by turning it off in the toolkit's config."""
    if not (host.facts["kubelet_running"] and host.facts["driver"]["loaded"]):
        return
    strategy = PROFILES[profile].strategy
    kept = {*strategy.split(","), *(["volume-mounts"] if needs_management_pods(host.settings) else [])}
    if lost := sorted(_served(host.facts) - kept):
        raise Blocker(
            f"A device plugin with the strategy {' or '.join(lost)} may serve it, and its pods would get no GPU "
            "after this run.",
            f"Stop that plugin, set {' and '.join(_ENDED_BY[name] for name in lost)} in {TOOLKIT_CONFIG}, run again, "
            f"and start the plugin with DEVICE_LIST_STRATEGY={strategy}. If the plugin is ours, give a kubeconfig.",
        )
