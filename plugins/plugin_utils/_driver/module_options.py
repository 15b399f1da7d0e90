"""gpu_module_options, against what a host's file says and what its modules are loaded with."""

from __future__ import annotations

import difflib
from contextlib import suppress

from ...module_utils._paths import MODULE_OPTIONS
from .._errors import Blocker
from .._model.observation import Observation

_HEADER = "# Written by gpuready.k8s, which overwrites changes.\n"
_PREFIX = "NVreg_"
# By nv-reg.h and nv-procfs.c of 595: the one that /proc/driver/nvidia/params renames, and those that it leaves out.
_SHOWN_AS = {"RestrictProfilingToAdminUsers": "RmProfilingAdminOnly"}
_NOT_SHOWN = tuple(
    _PREFIX + name
    for name in (
        "EnableNonblockingOpen", "ExcludeAllGpus", "GpuInitOnProbe", "RegisterPlatformDeviceDriver",
        "RmNvlinkBandwidth",
    )
)  # fmt: skip


def _lines(host: Observation) -> list[str]:
    return [
        f"options {module} {name}={value}" if value.isalnum() else f'options {module} {name}="{value}"'
        for module, options in host.settings.module_options.items()
        for name, value in options.items()
    ]


def _present(host: Observation) -> list[str]:
    return host.facts["files"].get(MODULE_OPTIONS, {}).get("content", "").splitlines()


def _mark(host: Observation) -> str:
    return f"# Takes effect after the boot {host.facts['boot_id']}"


def is_marked(host: Observation) -> bool:
    """No module shows that it still has a dropped option, or lacks a hidden one. Until the reboot, the file says so."""
    present, kept = _present(host), {line.partition("=")[0] for line in _lines(host)}
    is_hidden = any(name in line and line not in present for line in _lines(host) for name in _NOT_SHOWN)
    is_dropped = any(line.startswith("options") and line.partition("=")[0] not in kept for line in present)
    return not host.is_image and (is_dropped or is_hidden or _mark(host) in present)


def content(host: Observation, is_final: bool) -> str | None:
    lines = [*_lines(host), *([_mark(host)] if not is_final and is_marked(host) else [])]
    return _HEADER + "".join(f"{line}\n" for line in lines) if lines else None


def _loaded(host: Observation) -> dict[str, dict[str, str]]:
    """By the names that modprobe takes."""
    found = dict(host.facts.get("module_options") or {})
    if shown := found.get("nvidia"):
        names = {value: key for key, value in _SHOWN_AS.items()}
        found["nvidia"] = {_PREFIX + names.get(name, name): value for name, value in shown.items()}
    return found


def _meaning(value: str) -> int | str:
    """As the kernel reads a number, and prints it unsigned or as a truth value."""
    with suppress(ValueError):
        return int(value, 8 if value.isdigit() and value.startswith("0") else 0) % 2**32
    return {"y": 1, "n": 0}.get(value.lower(), value)


def check_names(host: Observation) -> None:
    """The kernel ignores an option that a module does not have."""
    for module, known in _loaded(host).items():
        for name in host.settings.module_options.get(module, {}):
            if name not in known and name not in _NOT_SHOWN:
                close = difflib.get_close_matches(name, known, n=1)
                fix = f"Did you mean {close[0]}?" if close else f"See `modinfo {module}` on the node."
                raise Blocker(f"gpu_module_options has {name}, which its module {module} does not know.", fix)


def unmet(host: Observation) -> list[str]:
    loaded = _loaded(host)
    return [
        f"{module} has {name}={loaded[module][name]}, and not {value}"
        for module, options in host.settings.module_options.items()
        for name, value in options.items()
        if _meaning(loaded.get(module, {}).get(name, value)) != _meaning(value)
    ]


def need_reboot(host: Observation) -> bool:
    is_new = not set(_lines(host)) <= set(_present(host))
    return not host.is_image and (is_new or is_marked(host) or bool(unmet(host)))
