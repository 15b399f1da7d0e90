"""A CRI-O config as one release of CRI-O reads it, without our own edits."""

from __future__ import annotations

import os
from typing import Any

from ...module_utils._runtime.crio_files import DEFAULT_HOOK_DIR, own_drop_ins
from ...module_utils._runtime.files import parse_version
from ...module_utils._runtime.types import RuntimeFacts
from .._errors import CollectionError
from .document import Document, Table, lookup
from .edit import require_readable

RUNTIME = ("crio", "runtime")
PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

_FIRST_WITH_CRUN = (1, 31)
_TRACE_SYSCALL = "io.containers.trace-syscall"
# The built-in runtime's settings that a table in a file does not get by default, by the release that brought them.
_BUILT_IN: dict[tuple[int, ...], Table] = {
    (1, 21): {"allowed_annotations": [_TRACE_SYSCALL]},
    (1, 24): {"monitor_env": [PATH]},
    (1, 29): {"allowed_annotations": [_TRACE_SYSCALL, "io.kubernetes.cri-o.Devices"]},
    _FIRST_WITH_CRUN: {"container_min_memory": "500KiB"},
}


class Config:
    def __init__(self, observed: RuntimeFacts) -> None:
        self.observed = observed
        self.path: str = observed["config_path"]
        self.release = parse_version(observed["version"])
        if not self.release:
            raise CollectionError(
                "CRI-O's version is not known: it is not running, or its program could not be asked.",
                "Start CRI-O and run as root, or give runtime_version.",
            )
        require_readable(observed)
        self.drop_ins = list(own_drop_ins(observed["drop_in_dir"])) if observed["drop_in_dir"] else []
        theirs = [path for path in observed["load_order"] if path not in self.drop_ins]
        self.documents = [Document(observed["files"][path] or "", path) for path in theirs]
        self.main = next(document for document in self.documents if document.name == self.path)
        self.main.revert()

    def get(self, *key: str) -> Any:
        """The last file that has a key decides. A runtime's table counts as one key, and is never merged."""
        found = [value for document in self.documents if (value := document.get(*RUNTIME, *key)) is not None]
        return found[-1] if found else None

    def folders(self, key: str) -> list[str] | None:
        found = self.get(key)
        if found is not None and not (isinstance(found, list) and all(isinstance(item, str) for item in found)):
            raise CollectionError(f"{key} in CRI-O's config is not a list of folders.", 'Write it like ["/a", "/b"].')
        return found and [os.path.normpath(folder) for folder in found]

    def require_last_word(self, *key: str) -> None:
        for document in self.documents:
            is_drop_in = self.drop_ins and document.name.startswith(f"{self.observed['drop_in_dir']}/")
            is_later = is_drop_in and document.name.split("/") > self.drop_ins[0].split("/")
            if is_later and document.get(*RUNTIME, *key) is not None:
                raise CollectionError(
                    f"{document.name} sets {'.'.join(key)}, and would overrule {self.drop_ins[0]}.",
                    "Rename it so that it sorts earlier.",
                )

    @property
    def hook_dirs(self) -> list[str]:
        listed = self.observed["hook_dirs_option"] or self.folders("hooks_dir")
        if listed is None:
            # 1.16.0 and 1.16.1 have no default.
            return [DEFAULT_HOOK_DIR] if self.release >= (1, 16, 2) else []
        return list(map(os.path.normpath, listed))

    @property
    def built_in(self) -> str:
        return "crun" if self.release >= _FIRST_WITH_CRUN else "runc"

    @property
    def default_name(self) -> str:
        return str(self.get("default_runtime") or self.built_in)

    def runtime(self, name: str) -> Table | None:
        table = self.get("runtimes", name)
        if isinstance(table, dict):
            return table
        if name != self.built_in:
            return None
        built_in = {"runtime_type": "oci", "runtime_root": f"/run/{name}"}
        for since, settings in _BUILT_IN.items():
            built_in |= settings if self.release >= since else {}
        return built_in

    def programs(self, *, with_ours: bool = False) -> dict[str, str]:
        """What each handler in the files runs. The empty text stands for the program of the handler's name."""
        files, order = self.observed["files"], self.observed["load_order"]
        documents = [Document(files[path] or "", path) for path in order] if with_ours else self.documents
        tables = [document.get(*RUNTIME, "runtimes") for document in documents]
        handlers = {name: table for found in tables if isinstance(found, dict) for name, table in found.items()}
        return {name: str(lookup(table, ("runtime_path",)) or "") for name, table in handlers.items()}

    @property
    def low_level_runtime(self) -> str:
        """The program that finally runs ordinary pods: never one of NVIDIA's, which would call itself."""
        # NVIDIA's installer copies the default's table, so the shared state folder tells which one that was.
        root = lookup(self.runtime(self.default_name), ("runtime_root",))
        twins = [name for name in self.programs() if root and lookup(self.runtime(name), ("runtime_root",)) == root]
        for name in (self.default_name, *twins, self.built_in):
            program = (self.runtime(name) or {}).get("runtime_path") or self.observed["low_level_runtimes"].get(name)
            if "nvidia" not in os.path.basename(str(program or name)):
                return str(program or name)
        return self.built_in
