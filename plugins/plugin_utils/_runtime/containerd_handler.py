"""The runtime handler `nvidia`, which gives pods their GPUs where CDI does not."""

from __future__ import annotations

import copy
import os

from ...module_utils._runtime.toml import Path
from .._errors import CollectionError
from . import containerd_options as options
from .containerd_config import Config
from .containerd_tables import RUNTIMES
from .document import Table, leaves, lookup
from .edit import HANDLER
from .toolkit import is_operators

DEFAULT_NAME: Path = ("containerd", "default_runtime_name")
LEGACY_TYPE: Path = ("containerd", "default_runtime", "runtime_type")

_RUNC_V2 = "io.containerd.runc.v2"
_V1_SHIM = "io.containerd.runtime.v1.linux"

# Before 2.0, containerd drops this built-in entry as soon as a file names any runtime.
BUILT_IN_RUNC: Table = {
    "runtime_type": _RUNC_V2,
    "options": {
        "BinaryName": "",
        "CriuImagePath": "",
        "CriuPath": "",
        "CriuWorkPath": "",
        "IoGid": 0,
        "IoUid": 0,
        "NoNewKeyring": False,
        "NoPivotRoot": False,
        "Root": "",
        "ShimCgroup": "",
        "SystemdCgroup": False,
    },
}


def binary_key(runtime: Table) -> Path:
    """Where a runtime's table names its program. For the v1 shim, any options table hides runtime_engine."""
    if runtime.get("runtime_type") != _V1_SHIM:
        return ("options", "BinaryName")
    return ("options", "Runtime") if "options" in runtime else ("runtime_engine",)


def named_programs(runtime: Table) -> dict[Path, str]:
    """The programs that it names, by their keys. There are several where the key stands in several spellings."""
    *table, name = key = binary_key(runtime)
    found = options.spellings(runtime, name) if table else {name: lookup(runtime, key)}
    return {(*table, spelling): str(program) for spelling, program in found.items() if program}


def _program(runtime: Table, release: tuple[int, ...]) -> str | None:
    *table, name = binary_key(runtime)
    found = options.value(runtime, name, release) if table else runtime.get(name)
    return str(found) if found else None


def default_runtime(config: Config) -> tuple[str, Table | None]:
    """The name and table of the runtime that ordinary pods get. The deprecated table wins over the name."""
    if config.release < (2, 0) and config.get(*LEGACY_TYPE):
        return "default", config.get(*LEGACY_TYPE[:-1])
    name = str(config.get(*DEFAULT_NAME) or "runc")
    return name, config.runtimes().get(name, BUILT_IN_RUNC if name == "runc" else None)


def programs(config: Config) -> dict[str, str]:
    """What each handler runs, if it names a program."""
    found = {name: _program(table, config.release) for name, table in config.runtimes().items()}
    return {name: program for name, program in found.items() if program}


def redirect_operators(config: Config, launcher: str) -> None:
    """The GPU Operator's toolkit can leave handlers behind, which expect its driver and trust any pod's variable."""
    for name, runtime in config.runtimes().items():
        key = next((key for key, program in named_programs(runtime).items() if is_operators(program)), None)
        if not key:
            continue
        _remove_other_spellings(config, name, key)
        if found := config.setter(*RUNTIMES, name, *key):
            document, path = found
            document.set(path, launcher, marked=True)
            # Only `runc` has a built-in type, and without one no pod starts.
            if name != "runc" and not runtime.get("runtime_type"):
                document.set((*path[: -len(key)], "runtime_type"), _RUNC_V2, marked=True)


def _remove_other_spellings(config: Config, name: str, key: Path) -> None:
    """Which of them would count depends on the release."""
    others = options.spellings(config.runtimes().get(name, {}), key[-1]) if key[:-1] == ("options",) else {}
    for other in others.keys() - {key[-1]}:
        while found := config.setter(*RUNTIMES, name, "options", other):
            document, path = found
            document.remove(path)


def low_level_runtime(config: Config, launcher: str, launcher_runs: str | None) -> str:
    """The program that finally runs ordinary pods: never one of NVIDIA's, which would call itself."""
    name, default = default_runtime(config)
    for runtime_name, runtime in ((name, default), ("runc", config.runtimes().get("runc"))):
        if not isinstance(runtime, dict):
            continue
        binary = programs(config).get(runtime_name) or _program(runtime, config.release)
        if binary == launcher:
            binary = launcher_runs
        elif not binary:
            binary = _v1_shim_runtime(config) if runtime.get("runtime_type") == _V1_SHIM else "runc"
        if binary and "nvidia" not in os.path.basename(str(binary)):
            return str(binary)
    return "runc"


def _v1_shim_runtime(config: Config) -> str:
    plugin = "linux" if config.version == 1 else _V1_SHIM
    tables = [document.get("plugins", plugin) for document in config.documents if document.get("plugins", plugin)]
    return str((tables and lookup(tables[-1], ("runtime",))) or "runc")


def add(config: Config, launcher: str, *, as_default: bool) -> None:
    """`nvidia` is the same as the old default in all but its program."""
    document, cri = config.cri()
    name, default = default_runtime(config)
    if default is None:
        raise CollectionError(
            f'{document.name} makes "{name}" the default runtime but does not define it, so CRI cannot start.',
            "Correct default_runtime_name.",
        )
    handler = copy.deepcopy(default)
    kind = handler["runtime_type"] = handler.get("runtime_type") or _RUNC_V2
    if kind not in (_RUNC_V2, "io.containerd.runc.v1", _V1_SHIM):
        raise CollectionError(
            f'The default runtime "{name}" in {document.name} is of type {kind}, which cannot run NVIDIA\'s runtime.',
            f"Make a runtime of type {_RUNC_V2} the default.",
        )
    if existing := config.runtimes().get(HANDLER):
        _align(handler, existing, bool(config.get("systemd_cgroup")))
    _name_program(handler, launcher)
    for key, _ in leaves(handler):
        if len(options.spellings(handler, key[-1])) == 1:
            _remove_other_spellings(config, HANDLER, key)

    settings: dict[Path, object] = {DEFAULT_NAME: HANDLER} if as_default else {}
    if as_default and config.get(*LEGACY_TYPE):
        settings[LEGACY_TYPE] = ""
    keeps_built_in = config.release >= (2, 0) and document.get(*cri, *RUNTIMES)
    if (default is BUILT_IN_RUNC and not keeps_built_in) or not config.get(*RUNTIMES):
        settings.update(leaves(BUILT_IN_RUNC, (*RUNTIMES, "runc")))
    settings.update(leaves(handler, (*RUNTIMES, HANDLER)))
    for path, value in settings.items():
        document.set(cri + path, value, marked=True)
    if as_default and config.get(*DEFAULT_NAME) != HANDLER:
        config.set(DEFAULT_NAME, HANDLER)


def _name_program(handler: Table, launcher: str) -> None:
    *table, name = binary_key(handler)
    for spelling in options.spellings(handler, name).keys() - {name}:
        del handler["options"][spelling]
    (handler.setdefault("options", {}) if table else handler)[name] = launcher


def _align(handler: Table, existing: Table, systemd_cgroup: bool) -> None:
    """Overrule those settings of an adopted handler that would change how ordinary pods run."""
    for key in ("runtime_engine", "runtime_root"):
        if existing.get(key):
            handler.setdefault(key, "")
    if "options" in existing and binary_key(handler) == ("runtime_engine",):
        handler["options"] = {"SystemdCgroup": systemd_cgroup, "RuntimeRoot": handler.get("runtime_root", "")}
    if any(options.spellings(existing, "SystemdCgroup").values()) and not options.spellings(handler, "SystemdCgroup"):
        handler.setdefault("options", {})["SystemdCgroup"] = False
