"""The steps that let a node's container runtime give GPUs to pods."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils import _paths
from ...module_utils._facts.types import Facts
from ...module_utils._runtime import toolkit
from ...module_utils._runtime.runtimes import RUNTIMES
from ...module_utils._runtime.types import RuntimeFacts
from ...module_utils._versions import version_key
from .._data import cdi
from .._errors import Blocker, CollectionError
from .._model import files
from .._model.facts import runtime_of
from .._model.host_operations import ConfigureRuntime
from .._model.requirements import Requirements
from .._model.step import Step
from .._runtime import providers
from .._runtime.edit import Edit
from .._runtime.toolkit import edit_toolkit_config, is_operators

_SUMMARIES = {
    "cdi": "Set {} up for CDI",
    "defined": "Give {} CDI and the handler nvidia",
    "always": "Give {} CDI and the default handler nvidia",
    "handler": "Make nvidia {}'s default handler",
    "hook": "Give {} an OCI hook for GPU containers",
}


@dataclass(frozen=True)
class RuntimePlan:
    steps: list[Step]
    profile: str


def plan(
    facts: Facts, required: Requirements, management_pods: bool = False, defines_handler: bool = False
) -> RuntimePlan:
    """The toolkit's config comes first: without it, the runtime hands every GPU to any pod that asks by variable.

    NVIDIA's privileged management pods ask in that way, which CDI does not serve.
    """
    runtime = facts["runtime"]
    if not runtime or not (runtime["running"] or facts.get("image")):
        what = f"{_title(runtime)} is not" if runtime else "None of containerd, CRI-O and Docker is"
        raise Blocker(f"{what} running on this node.", "Start the runtime that kubelet uses.")
    edit = providers.PROVIDERS[runtime["name"]](runtime, "present", management_pods, defines_handler)
    if not required.toolkit:
        _check_glibc(facts, edit)
    both = management_pods and edit.mode == "cdi"
    handler = "defined" if defines_handler and edit.mode == "cdi" else None
    if both:
        handler = "always"
    steps = _toolkit_config(facts, required, edit, both)
    if edit.changed:
        steps.append(_configure(runtime, edit, handler, is_at_rest=bool(facts.get("image"))))
    return RuntimePlan(steps, _profile(runtime, edit))


def expecting_cdi(facts: Facts, required: Requirements, name: str, version: str | None) -> RuntimePlan:
    """For an image whose runtime is configured, or even installed, only as a node boots."""
    edit = Edit("cdi", "crun" if name == "crio" else "runc", {}, restart_needed=False, diffs=[])
    return RuntimePlan(_toolkit_config(facts, required, edit, both=False), _cdi_profile(name, version))


def operator_toolkit(facts: Facts) -> bool:
    """Whether a handler or hook in effect runs the GPU Operator's own toolkit. False if the config is unreadable."""
    try:
        return any(map(is_operators, providers.programs(runtime_of(facts))))
    except CollectionError:
        return False


def _title(runtime: RuntimeFacts) -> str:
    return str(runtime.get("distribution") or RUNTIMES[runtime["name"]].TITLE)


def _check_glibc(facts: Facts, edit: Edit) -> None:
    """Refuse a toolkit that stays and cannot run on this glibc.

    A new one is tried by runtime_config, once it is installed.
    """
    for program, evidence in (facts.get("toolkit_faults") or {}).items():
        if program in edit.programs and (cause := toolkit.glibc_mismatch(program, evidence)):
            raise Blocker(cause, toolkit.GLIBC_FIX)


def _toolkit_config(facts: Facts, required: Requirements, edit: Edit, both: bool) -> list[Step]:
    if not facts["ldconfig"]:
        raise Blocker("The node has no /sbin/ldconfig, which the toolkit runs for each GPU pod.", "Reinstall glibc.")
    text = edit_toolkit_config(
        facts["files"].get(_paths.TOOLKIT_CONFIG, {}).get("content"),
        mode="handler" if both else edit.mode,
        low_level_runtime=edit.low_level_runtime,
        ldconfig=facts["ldconfig"],
        root=_paths.CONTAINER_ROOT if required.method == "container" else "/",
    )
    config = [files.text_file(_paths.TOOLKIT_CONFIG, text, mode=None)]
    return files.write("toolkit.config", "activate", "Let the toolkit give pods only their own GPUs", config, facts)


def _configure(runtime: RuntimeFacts, edit: Edit, handler: str | None, is_at_rest: bool) -> Step:
    summary = _SUMMARIES[handler or edit.mode].format(_title(runtime))
    if is_at_rest:
        operation = ConfigureRuntime(
            runtime["name"], handler=handler, restart=False, runtime_version=runtime["version"]
        )
        return Step("runtime.config", "activate", summary, operation, diffs=tuple(edit.diffs))
    evicts = edit.restart_needed and bool(runtime.get("restart_evicts"))
    if edit.disarmed:
        summary += f" with {', '.join(edit.disarmed)} disarmed"
    if edit.restart_needed:
        summary += ", and restart it, which stops its containers" if evicts else ", and restart it"
    return Step(
        "runtime.config",
        "activate",
        summary,
        ConfigureRuntime(runtime["name"], handler=handler),
        disruption="runtime" if edit.restart_needed else "none",
        diffs=tuple(edit.diffs),
        evicts=evicts,
    )


def _cdi_profile(name: str, version: str | None) -> str:
    return "cdi" if cdi.reads(name, version_key(version or ""), cdi.LATEST_WRITTEN) else "cdi-compat"


def _profile(runtime: RuntimeFacts, edit: Edit) -> str:
    if edit.mode == "cdi":
        return _cdi_profile(runtime["name"], runtime["version"])
    return "mounts" if edit.mode == "hook" or runtime["name"] == "docker" else "handler"
