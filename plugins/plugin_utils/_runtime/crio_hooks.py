"""CRI-O's OCI hooks: placing ours, and disarming NVIDIA's that run for every container."""

from __future__ import annotations

import json
import os
from typing import Any

from ...module_utils._runtime.crio_files import OWN_HOOK_NAME, SET_ASIDE, is_json, own_hook_dir
from .._errors import CollectionError
from .crio_config import PATH, Config
from .edit import Texts
from .toolkit import is_operators

_ANYTHING = ("", ".*", ".+", "^.*$")
_MARK = "written-by-gpuready"


def _hook(program: str, when: dict[str, bool]) -> str:
    hook = {"path": program, "args": [os.path.basename(program), _MARK], "env": [PATH]}
    return json.dumps({"version": "1.0.0", "hook": hook, "when": when, "stages": ["prestart"]}, indent=2) + "\n"


# It hides a hook of the same name in an earlier folder only if it is valid, so its program must exist.
_BLANK = _hook("/bin/true", {"always": False})


def _read(text: str | None) -> tuple[str, bool]:
    """A hook's program, and whether it runs for any pod: every container has a command and bind mounts."""
    try:
        found: Any = json.loads(text or "")
        if found.get("version") != "1.0.0":
            return str(found["hook"]), True
        when, hook = found["when"], found["hook"]
        is_choosy = any(key not in _ANYTHING for key in when.get("annotations") or {})
        # A shell may stand before it.
        named = (word for word in map(str, hook.get("args") or []) if "nvidia-container" in word)
        program = str(hook["path"])
        return program if "nvidia" in program else next(named, program), not (is_choosy or when.get("always") is False)
    except (ValueError, KeyError, TypeError, AttributeError):
        return "", False


def _is_leftover(text: str | None) -> bool:
    program, runs_for_all = _read(text)
    return is_operators(program) or ("nvidia" in program and runs_for_all)


def listed_folders(config: Config) -> list[str]:
    """The folders in hooks_dir, with our own edits."""
    observed, own = config.observed, own_hook_dir(config.path)
    has_own = any(own in (observed["files"][path] or "") for path in observed["load_order"])
    return [*config.hook_dirs, own] if has_own else config.hook_dirs


def programs(config: Config, folders: list[str] | None = None) -> list[str]:
    """What the hooks run that CRI-O has loaded, of NVIDIA's and ours."""
    observed, folders = config.observed, listed_folders(config) if folders is None else folders
    texts = {
        os.path.basename(path): observed["files"][path]
        for folder in folders
        for path in observed["hook_files"]
        if os.path.dirname(path) == folder and path.endswith(".json") and observed["files"][path] is not None
    }
    return [_read(text)[0] for text in texts.values()]


def _lasts(folder: str) -> bool:
    return not f"{folder}/".startswith(("/run/", "/var/run/", "/tmp/"))


class Hooks:
    """`files` starts as it would be without us. `folders` is hooks_dir, in which a later folder overrules."""

    def __init__(self, config: Config) -> None:
        self._observed = observed = config.observed
        self._own = own_hook_dir(config.path)
        is_fixed = observed["hook_dirs_option"] or (not config.drop_ins and config.path in observed["managed"])
        self._may_extend = not is_fixed
        self.folders = config.hook_dirs
        self.files: Texts = {path: observed["files"][path] for path in observed["hook_files"]}
        for path, text in self.files.items():
            if _MARK in (text or ""):
                self.files[path], self.files[path + SET_ASIDE] = self.files[path + SET_ASIDE], None

    def require_valid(self) -> None:
        """A running CRI-O only logs a malformed hook, so the fault would first show at our restart."""
        for path, text in self.files.items():
            is_read = os.path.dirname(path) in self.folders and path.endswith(".json")
            if is_read and text is not None and not is_json(text):
                raise CollectionError(
                    f"The OCI hook {path} is not valid JSON, so CRI-O would not start again.",
                    "Correct or remove it. A byte-order mark counts as a fault.",
                )

    def add(self, launcher: str) -> None:
        """A hook's conditions cannot see a container's mounts or variables, so the launcher does the choosing."""
        folder = self._place(self.folders) or self._writable(self.folders)
        if not folder:
            raise CollectionError(
                f"CRI-O reads hooks from {', '.join(self.folders) or 'no folder'}, where none can be kept, and "
                f"{self._why_fixed()}.",
                "Add /etc/containers/oci/hooks.d there.",
            )
        self.files[f"{folder}/{OWN_HOOK_NAME}"] = _hook(launcher, {"hasBindMounts": True})

    def disarm_leftovers(self) -> tuple[str, ...]:
        names = sorted({os.path.basename(path) for path in self.files if path.endswith(".json")} - {OWN_HOOK_NAME})
        disarmed = []
        for name in names:
            holders = [folder for folder in self.folders if self.files[f"{folder}/{name}"] is not None]
            if holders and _is_leftover(self.files[f"{holders[-1]}/{name}"]):
                self._disarm(holders[-1], name)
                disarmed.append(f"{holders[-1]}/{name}")
            elif not holders:
                self._keep_blank(name)
        return tuple(disarmed)

    def _disarm(self, folder: str, name: str) -> None:
        path = f"{folder}/{name}"
        later = self.folders[len(self.folders) - self.folders[::-1].index(folder) :]
        if cover := self._place(later):
            self.files[f"{cover}/{name}"] = _BLANK
        elif folder in self._observed["writable_hook_dirs"] and path not in self._observed["managed"]:
            self.files[path + SET_ASIDE], self.files[path] = self.files[path], _BLANK
        else:
            raise CollectionError(
                f"The OCI hook {path} runs NVIDIA's toolkit for every container, so a fault in it stops all pods. "
                f"It cannot be changed, and no later folder can hide it: {self._why_fixed()}.",
                "Remove the package or MachineConfig that brings it.",
            )

    def _keep_blank(self, name: str) -> None:
        """A hook goes at a reboot if it lay in /run or in a replaced package. That must not make a second run act."""
        for folder in (*self.folders, self._own):
            if self._observed["files"][f"{folder}/{name}"] == _BLANK and (folder in self.folders or self._extend()):
                self.files[f"{folder}/{name}"] = _BLANK

    def _place(self, folders: list[str]) -> str | None:
        """The last of these that belongs to the administrator, or else a folder of our own after them."""
        return self._writable([folder for folder in folders if not folder.startswith("/usr/")]) or self._extend()

    def _writable(self, folders: list[str]) -> str | None:
        usable = [folder for folder in folders if folder in self._observed["writable_hook_dirs"] and _lasts(folder)]
        return usable[-1] if usable else None

    def _extend(self) -> str | None:
        if self._may_extend and self._own not in self.folders:
            self.folders = [*self.folders, self._own]
        return self._own if self._may_extend else None

    def _why_fixed(self) -> str:
        if self._observed["hook_dirs_option"]:
            return "the option --hooks-dir of its unit sets the list"
        return f"hooks_dir is in {self._observed['config_path']}, which the machine-config-operator manages"
