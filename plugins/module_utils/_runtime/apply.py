"""Putting an edited config in place, and taking it back if the runtime does not come up with it."""

from __future__ import annotations

import os
import signal
import stat
from contextlib import contextmanager, suppress
from typing import Any, Iterator

from .._errors import NodeError
from .._journal import files as journal
from .._journal.types import RuntimeChange
from .._system import read_bytes, run, write_atomic
from . import pending, toolkit
from .crio_files import OWN_HOOK_DIR_NAME, SET_ASIDE
from .files import Files
from .mask import Masked
from .runtimes import RUNTIMES, Runtime
from .service import Service
from .types import RuntimeFacts

OPTIONS: dict[str, dict[str, Any]] = {
    "runtime": {"type": "str", "default": "containerd"},
    "state": {"type": "str", "default": "present", "choices": ["present", "absent"]},
    "handler": {"type": "str", "default": "auto", "choices": ["auto", "defined", "always"]},
    "path": {"type": "str"},
    "runtime_version": {"type": "raw"},
    "restart": {"type": "bool", "default": True},
    "timeout": {"type": "int", "default": 120},
}


def configure(params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    """Without an edit, report what is there. With one, carry it out."""
    path = params["path"] and os.path.abspath(os.path.expanduser(params["path"]))
    runtime = RUNTIMES[params["runtime"]]
    facts = runtime.observe(path=path, version=params["runtime_version"])
    if facts is None:
        raise NodeError(
            f"{runtime.TITLE} is not running here and has no config. "
            "Start it, or give runtime_version and restart=false."
        )
    edit = params["edit"]
    if edit is None:
        return {"changed": False, "observed": facts}
    if facts["files"] != edit["based_on"] or facts["unreadable"]:
        raise NodeError(f"{facts['config_path']} or a related file changed meanwhile. Nothing was written; run again.")

    change = _Change(runtime, facts, edit["files"])
    restart_needed = edit["restart_needed"]
    service = Service(runtime, facts, params["timeout"]) if restart_needed and params["restart"] else None
    toolkit.require_working(edit["programs"])
    try:
        not_checked = change.check() if restart_needed else None
        if not check_mode:
            with _undisturbed():
                change.commit(service, restart_needed)
    except (NodeError, OSError) as error:
        raise NodeError(change.masked.scrub(str(error))) from None

    restart_required = restart_needed and service is None
    kept = change.drops_launcher and ((restart_required and facts["config_in_use"]) or change.launcher_in_use())
    if change.drops_launcher and not kept and not check_mode:
        os.unlink(facts["launcher"])
    files = [path for path in edit["files"] if not (kept and path == facts["launcher"])]
    return {
        "changed": bool(files or service),
        "files": files,
        "checked": restart_needed and not not_checked,
        "not_checked": not_checked,
        "restarted": service is not None,
        "restart_required": restart_required,
    }


class _Change:
    def __init__(self, runtime: Runtime, facts: RuntimeFacts, edited: dict[str, str | None]) -> None:
        self.runtime = runtime
        self.facts = facts
        self.launcher: str = facts["launcher"]
        self.drops_launcher = edited.get(self.launcher, "") is None
        self.current: Files = {path: read_bytes(path) for path in facts["files"]}
        self.masked = Masked(self.current)
        self.modes: dict[str, int] = {self.launcher: 0o755}
        self.new: Files = {}
        for path in sorted(edited, key=lambda path: self._turn(path, edited[path] is None)):
            text = edited[path]
            if path not in self.current:
                raise NodeError(f"{path} is no part of {runtime.TITLE}'s config.")
            if text is not None or path != self.launcher:
                self.new[path] = None if text is None else self.masked.restore(text)
            # A copy must not be open to more users than the file that it came from.
            if any(not os.stat(source).st_mode & stat.S_IROTH for source in self.masked.sources(path, text or "")):
                self.modes.setdefault(path, 0o600)

    def _turn(self, path: str, is_removed: bool) -> int:
        """A file is written before those that name it, and removed after them. The launcher goes after the restart."""
        depth = 2 if path in self.facts["helpers"] else 3
        if path == self.launcher or path.endswith(SET_ASIDE):
            depth = 1
        return 7 - depth if is_removed else depth

    def launcher_in_use(self) -> bool:
        return self.runtime.launcher_in_use(self.facts)

    def check(self) -> str | None:
        return self.runtime.check(self.facts, {**self.current, **self.new})

    def commit(self, service: Service | None, restart_needed: bool) -> None:
        before, after = self._since_last_start()
        journal.announce_runtime(self.new, self.facts["name"], self.facts["unit"], bool(restart_needed))
        if restart_needed and self.facts["config_in_use"]:
            # Noted first, so that the next run finishes an interrupted one.
            pending.write(str(self.facts["process"]), before, after)
        written: Files = {}
        try:
            for path, data in self.new.items():
                self.write(path, data)
                written[path] = self.current[path]
        except OSError as error:
            self._restore(written)
            if self.facts["config_in_use"] and not self.facts["restart_owed"]:
                pending.clear()
            raise NodeError(f"{path} cannot be written, so nothing was changed: {error}") from None
        if service:
            self._restart(service, before)

    def _since_last_start(self) -> tuple[Files, Files]:
        """Our changes that the running daemon has not read, this one included, as before and after."""
        before, after = pending.read(self.facts["process"] or "") or ({}, {})
        # A file that someone has edited since is not ours to put back.
        earlier = {path: data for path, data in before.items() if read_bytes(path) == after.get(path)}
        before = {**{path: self.current[path] for path in self.new}, **earlier}
        return before, {path: self.new.get(path, after.get(path)) for path in before}

    def _restart(self, service: Service, before: Files) -> None:
        title = self.runtime.TITLE
        try:
            service.restart()
        except NodeError as error:
            story = f"{title} does not work with the new config. {error}\n"
            if not before:
                raise NodeError(f"{story}It was edited since this task last wrote it, so it stays as it is.") from None
            self._restore(before)
            try:
                service.restart()
            except NodeError as again:
                raise NodeError(
                    f"{story}The old config was put back, but {title} does not come up with that either. {again}\n"
                    f"This node cannot start pods: see `journalctl -u {service.unit}`."
                ) from None
            raise NodeError(f"{story}The old config was put back, and {title} runs with it again.") from None
        finally:
            pending.clear()

    def _restore(self, files: Files) -> None:
        for path, data in reversed(list(files.items())):
            if not (path == self.launcher and data is None and self.launcher_in_use()):
                self.write(path, data)

    def write(self, path: str, data: bytes | None) -> None:
        if data is not None:
            write_atomic(path, data, self.modes.get(path))
        else:
            with suppress(FileNotFoundError):
                os.unlink(os.path.realpath(path))
            if os.path.basename(os.path.dirname(path)) == OWN_HOOK_DIR_NAME:
                with suppress(OSError):
                    os.rmdir(os.path.dirname(path))


def take_back(record: RuntimeChange, files: Files, timeout: int = 120) -> None:
    """Put back the files of a restore point. `record` names the runtime, which may be down because of them."""
    runtime = RUNTIMES[record["name"]]
    facts = runtime.observe()
    if facts is None:
        raise NodeError(f"{runtime.TITLE} is not running here and has no config.")
    change, launcher = _Change(runtime, facts, {}), os.path.realpath(facts["launcher"])
    service = Service(runtime, facts, timeout) if record["restart"] and facts["running"] else None
    with _undisturbed():
        for path, data in files.items():
            if path != launcher or data is not None:
                change.write(path, data)
        if service:
            try:
                service.restart()
            except NodeError as error:
                raise NodeError(Masked(files).scrub(change.masked.scrub(str(error)))) from None
        elif record["restart"] and record["unit"]:
            run(["systemctl", "reset-failed", record["unit"]], check=False)
            run(["systemctl", "restart", record["unit"]], timeout=timeout)
        pending.clear()
        if files.get(launcher, b"") is None and not change.launcher_in_use():
            change.write(launcher, None)


@contextmanager
def _undisturbed() -> Iterator[None]:
    """A lost connection or Ctrl-C must not end the work between a failed restart and the way back."""
    previous = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGHUP, signal.SIGINT)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
