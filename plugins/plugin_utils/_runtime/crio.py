"""Deciding what CRI-O needs, from what the node reported."""

from __future__ import annotations

from typing import Any

from ...module_utils._runtime.toml import Path
from ...module_utils._runtime.types import RuntimeFacts
from .._data import cdi
from .._errors import CollectionError
from . import crio_hooks, launcher
from .crio_config import RUNTIME, Config
from .document import Document, Table, leaves
from .edit import HANDLER, SPEC_DIR, Edit, Mode, Texts, diffs, has_spec_dir, launcher_change, text_to_write
from .toolkit import is_operators

_OLDEST = (1, 16)
_OVERRULE_THE_PATH = ("inherit_default_runtime", "platform_runtime_paths")
_FIRST_THAT_KEEPS_RUNC = (1, 26)
_HEAD = "# Written by gpuready.k8s, which overwrites changes.\n"

Settings = dict[Path, Any]


def _mode(config: Config) -> Mode:
    if cdi.reads("crio", config.release):
        return "cdi"
    return "handler" if config.drop_ins else "hook"


def plan_edit(observed: RuntimeFacts, state: str = "present", always: bool = False, defined: bool = False) -> Edit:
    config = Config(observed)
    hooks = crio_hooks.Hooks(config)
    mode = _mode(config)
    settings: Settings = {}
    script, runc, disarmed = None, None, tuple[str, ...]()
    if state == "present":
        if config.release < _OLDEST:
            raise CollectionError(f"CRI-O {observed['version']} is too old.", "Upgrade it to 1.16 or later.")
        if mode == "hook":
            script = launcher.render_hook()
            hooks.add(observed["launcher"])
        else:
            settings = _handlers(config, as_default=always or mode == "handler", defined=defined)
            script = launcher.render(config.low_level_runtime) if settings else None
            runc = _runc_to_restore(config) if ("default_runtime",) in settings else None
        if mode == "cdi":
            settings |= _spec_dirs(config)
        disarmed = hooks.disarm_leftovers()
        if hooks.folders != config.hook_dirs:
            settings[("hooks_dir",)] = hooks.folders

    wanted = {**hooks.files, **_config_files(config, settings, runc)}
    files = {path: text for path, text in wanted.items() if text != observed["files"].get(path)}
    for path in sorted(files.keys() & set(observed["managed"])):
        raise CollectionError(
            f"{path} would have to change, but the machine-config-operator manages it.",
            "Take it out of its MachineConfig.",
        )
    # CRI-O notices new hooks by itself only in the folders that it has been watching since its start.
    restart = bool(files or observed["restart_owed"])
    if restart:
        hooks.require_valid()
    files |= launcher_change(observed, script)
    handler = HANDLER if ("runtimes", HANDLER, "runtime_path") in settings else None
    return Edit(mode, config.low_level_runtime, files, restart, diffs(observed, files), disarmed, handler)


def programs(observed: RuntimeFacts) -> list[str]:
    config = Config(observed)
    return [*config.programs(with_ours=True).values(), *crio_hooks.programs(config)]


def _handlers(config: Config, *, as_default: bool, defined: bool) -> Settings:
    """The handlers that run the launcher: ours, and those that the GPU Operator's toolkit leaves behind."""
    theirs = config.programs()
    tables = {name: config.runtime(name) or {} for name, program in theirs.items() if is_operators(program)}
    # CRI-O cannot even stop a pod that names a handler which is gone, so ours stays once it is there.
    if as_default or ((defined or HANDLER in config.programs(with_ours=True)) and HANDLER not in theirs):
        tables[HANDLER] = _default_runtime(config)
    settings: Settings = {("default_runtime",): HANDLER} if as_default else {}
    for name, table in tables.items():
        config.require_last_word("runtimes", name)
        kind = table.get("runtime_type") or "oci"
        kept = {key: value for key, value in table.items() if key not in _OVERRULE_THE_PATH}
        handler = {**kept, "runtime_path": config.observed["launcher"], "runtime_type": kind}
        settings.update(leaves(handler, ("runtimes", name)))
    return settings


def _runc_to_restore(config: Config) -> Table | None:
    """Through 1.25, a file that names another default runtime deletes `runc`, even its own entry for it."""
    is_there = "runc" in (config.default_name, *config.programs()) or config.observed["low_level_runtimes"]["runc"]
    return config.runtime("runc") if is_there and config.release < _FIRST_THAT_KEEPS_RUNC else None


def _default_runtime(config: Config) -> Table:
    for option in config.observed["runtime_options"]:
        raise CollectionError(
            f"CRI-O is started with --{option}, or its variable, which overrules its config files.",
            "Move that setting to a drop-in in crio.conf.d.",
        )
    name = config.default_name
    default = config.runtime(name)
    if default is None:
        raise CollectionError(
            f'CRI-O\'s config makes "{name}" the default runtime but does not define it, so CRI-O cannot start.',
            "Correct default_runtime.",
        )
    if default.get("runtime_type") not in (None, "", "oci", "pod"):
        raise CollectionError(
            f"CRI-O's default runtime \"{name}\" is of type {default['runtime_type']}, which cannot run NVIDIA's.",
            "Make a runtime of type oci the default.",
        )
    return default


def _spec_dirs(config: Config) -> Settings:
    folders = config.folders("cdi_spec_dirs")
    is_read = folders is None or has_spec_dir(folders)
    return {} if is_read else {("cdi_spec_dirs",): [*(folders or ()), SPEC_DIR]}


def _config_files(config: Config, settings: Settings, runc: Table | None) -> Texts:
    for key in settings:
        config.require_last_word(*key)
    if not config.drop_ins:
        for key, value in settings.items():
            config.main.set(RUNTIME + key, value, marked=True)
        return {config.path: _main_text(config)}
    restored = dict(leaves({"runtime_type": "oci", **runc}, ("runtimes", "runc"))) if runc is not None else {}
    texts = map(_drop_in, config.drop_ins, (settings, restored))
    return {config.path: _main_text(config), **dict(zip(config.drop_ins, texts, strict=True))}


def _main_text(config: Config) -> str | None:
    return text_to_write(config.main, config.observed["files"][config.path])


def _drop_in(path: str, settings: Settings) -> str | None:
    document = Document(_HEAD, path)
    for key, value in sorted(settings.items(), key=lambda item: len(item[0])):
        document.set(RUNTIME + key, value, marked=False)
    return document.text() if settings else None
