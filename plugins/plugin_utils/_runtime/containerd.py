"""Deciding what containerd's config needs, from what the node reported."""

from __future__ import annotations

from ...module_utils._runtime.toml import BOM
from ...module_utils._runtime.types import RuntimeFacts
from .._data import cdi
from . import containerd_generated as generated
from . import containerd_handler as handler
from . import containerd_undo as undo
from . import launcher, rancher
from .containerd_config import Config
from .document import Document, leaves, parse
from .edit import HANDLER, SPEC_DIR, Edit, Mode, Texts, diffs, has_spec_dir, launcher_change, text_to_write


def _edit_documents(
    config: Config, observed: RuntimeFacts, present: bool, always: bool, defined: bool, mode: Mode
) -> str:
    """Take our earlier edits back, and make those that this release needs. Returns the low-level runtime."""
    old, script = observed["files"], observed["launcher"]
    was_defined = HANDLER in config.runtimes()
    for document in config.documents:
        undo.revert(document)
    # A pod that names a handler cannot restart a container without it, so ours stays once it is there.
    is_wanted = (was_defined or defined) and HANDLER not in config.runtimes()
    low_level = handler.low_level_runtime(config, script, launcher.low_level_runtime_of(old.get(script)))

    is_default = present and (always or mode == "handler")
    if not is_default:
        for document in config.documents:
            undo.release_launcher(document, script, low_level)
    if is_default or (present and is_wanted):
        generated.refuse_handler(observed)
        _declare_version(config)
        handler.add(config, script, as_default=is_default)
    if present:
        handler.redirect_operators(config, script)
        if mode == "cdi":
            _enable_cdi(config)
    return low_level


def plan_edit(observed: RuntimeFacts, state: str = "present", always: bool = False, defined: bool = False) -> Edit:
    if observed.get("distribution"):
        return rancher.plan_edit(observed, state, always)
    generated.refuse_other_runtimes(observed)
    config, old, script, present = Config(observed), observed["files"], observed["launcher"], state == "present"
    mode: Mode = "cdi" if cdi.reads("containerd", config.release) else "handler"
    if present:
        config.check()
    low_level = _edit_documents(config, observed, present, always, defined, mode)
    programs = handler.programs(config)
    files: Texts = {}
    if script in programs.values() or not present:
        files |= launcher_change(observed, launcher.render(low_level) if present else None)

    restart = bool(observed.get("restart_owed"))
    for document in config.documents:
        before = old.get(document.name)
        after = text_to_write(document, before, removable=not observed.get("config_required"))
        differs = _meaning(before, document.name) != _meaning(after, document.name)
        if differs or (after != before and not present):
            files[document.name] = after
            restart = restart or (differs and not _only_loses_unread_keys(before, document, config.release))
    name = HANDLER if programs.get(HANDLER) == script else None
    if present:
        generated.refuse_edits(observed, files, needs_handler=bool(name))
    return Edit(mode, low_level, files, restart, diffs(observed, files), handler=name)


def programs(observed: RuntimeFacts) -> list[str]:
    runtimes = Config(observed).runtimes().values()
    return [program for runtime in runtimes for program in handler.named_programs(runtime).values()]


def _declare_version(config: Config) -> None:
    if not config.main.data:
        config.main.set(("version",), 3 if config.release >= (2, 0) else 2, marked=True)


def _enable_cdi(config: Config) -> None:
    if config.release < (2, 0):
        _declare_version(config)
        config.set(("enable_cdi",), True)
    else:
        if config.get("enable_cdi") is not None:
            config.set(("enable_cdi",), True)
        # containerd 1.x skips a byte-order mark; with one, 2.x does not start.
        for document in config.documents:
            document.bom = False
    folders = config.get("cdi_spec_dirs")
    if isinstance(folders, list) and not has_spec_dir(folders):
        config.set(("cdi_spec_dirs",), [*folders, SPEC_DIR])


def _only_loses_unread_keys(before: str | None, document: Document, release: tuple[int, ...]) -> bool:
    """Before 2.0, BinaryName hides its other spellings."""
    old, new = dict(leaves(parse(before or "", document.name))), dict(leaves(document.data))
    is_hidden = (key[-1].lower() == "binaryname" and (*key[:-1], "BinaryName") in new for key in old.keys() - new)
    return release < (2, 0) and new.items() <= old.items() and all(is_hidden)


def _meaning(text: str | None, name: str) -> object:
    return (text or "").startswith(BOM), dict(leaves(parse(text or "", name)))
