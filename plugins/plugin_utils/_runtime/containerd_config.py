"""A containerd config as one release of containerd reads it."""

from __future__ import annotations

from typing import Any

from ...module_utils._runtime.files import parse_version
from ...module_utils._runtime.toml import Path
from .._errors import Refusal
from .document import Document, Table
from .edit import require_readable

CRI_V1: Path = ("plugins", "cri")
CRI_V2: Path = ("plugins", "io.containerd.grpc.v1.cri")
CRI_V3: Path = ("plugins", "io.containerd.cri.v1.runtime")

# The first release that reads each config version.
_NEEDS = {1: (1, 0), 2: (1, 3), 3: (2, 0), 4: (2, 3)}
_OLDEST = (1, 3)
_TABLES = {1: CRI_V1, 2: CRI_V2}


class Config:
    """The main file and its imports, in load order."""

    def __init__(self, observed: dict[str, Any]) -> None:
        self.path: str = observed["config_path"]
        self.release = parse_version(observed.get("version"))
        if not self.release:
            raise Refusal(
                "containerd's version is not known: it is not running, or its program could not be asked.",
                "Start containerd and run as root, or give runtime_version.",
            )
        require_readable(observed)
        self.documents: list[Document] = []
        for path in observed.get("load_order", [self.path]):
            text = observed["files"].get(path)
            if text is None and path != self.path:
                raise Refusal(
                    f"containerd's config imports {path}, which does not exist, so containerd cannot start.",
                    "Create it, or take it out of imports.",
                )
            self.documents.append(Document(text or "", path))
        self.main = self.documents[0]

    @property
    def version(self) -> int:
        """Before 2.0, the last file that names a version decides for all. A file with nothing in it becomes 2."""
        named = [document.get("version") for document in self.documents if document.get("version")]
        return int(named[-1]) if named else 1 if self.main.data else 2

    def check(self) -> None:
        release = ".".join(map(str, self.release))
        if self.release < _OLDEST:
            raise Refusal(f"containerd {release} is too old.", "Upgrade it to 1.3 or later.")
        for document in self.documents:
            version = document.get("version") or 1
            if type(version) is not int or version not in _NEEDS:
                raise Refusal(
                    f"{document.name} has version = {version!r}, which is not a known config version.",
                    "Versions 1 to 4 are supported, written without quotes.",
                )
            if self.release < _NEEDS[version]:
                raise Refusal(
                    f"{document.name} has config version {version}, which containerd {release} cannot read.",
                    f"Upgrade containerd to {'.'.join(map(str, _NEEDS[version]))}, or write an older config version.",
                )
            self._check_cri_enabled(document)
        if self.release[:2] == (2, 3):
            self._check_no_newer_import()

    def _check_no_newer_import(self) -> None:
        named = [document for document in self.documents if document.get("version")]
        for document in (document for document in named if document.get("version") > named[0].get("version")):
            raise Refusal(
                f"{document.name} has config version {document.get('version')} and {named[0].name} has "
                f"{named[0].get('version')}. containerd 2.3 does not start with an import of a newer version.",
                "Remove that import, or bring the main file to its version with `containerd config migrate`.",
            )

    def _check_cri_enabled(self, document: Document) -> None:
        names = {"cri"}
        if self.version > 1 or self.release >= (2, 0):
            names |= {CRI_V2[1], CRI_V3[1], "io.containerd.cri.v1.images"}
        disabled = document.get("disabled_plugins")
        for name in disabled if isinstance(disabled, list) else ():
            if str(name) in names:
                raise Refusal(
                    f'CRI is disabled: {document.name} has "{name}" in disabled_plugins, so kubelet cannot use '
                    "this containerd.",
                    "Take it out of that list and restart containerd.",
                )

    def cri(self) -> tuple[Document, Path]:
        """The CRI table with the last word on runtimes. Before 2.0, each import replaces the whole table."""
        if self.release >= (2, 0):
            places = [(document, table) for document, table in self._places() if document.get(*table, "containerd")]
            return places[-1] if places else (self.main, _TABLES.get(self.main.get("version") or 1, CRI_V3))
        table = CRI_V1 if self.version == 1 else CRI_V2
        holders = [document for document in self.documents if document.get(*table) is not None]
        return (holders[-1] if holders else self.main), table

    def _places(self) -> list[tuple[Document, Path]]:
        """From 2.0 files are merged key by key, and older tables are migrated, so any of them may count."""
        if self.release < (2, 0):
            return [self.cri()]
        return [
            (document, table)
            for document in self.documents
            for table, last_version in ((CRI_V1, 1), (CRI_V2, 2), (CRI_V3, 4))
            if (document.get("version") or 1) <= last_version
        ]

    def setters(self, *key: str) -> list[tuple[Document, Path]]:
        """The places that decide a CRI setting: each table's last word."""
        last = {table: document for document, table in self._places() if document.get(*table, *key) is not None}
        return [(document, table + key) for table, document in last.items()]

    def get(self, *key: str) -> Any:
        found = self.setters(*key)
        return found[-1][0].get(*found[-1][1]) if found else None

    def runtimes(self) -> dict[str, Table]:
        merged: Table = {}
        for document, table in self._places():
            if isinstance(found := document.get(*table, "containerd", "runtimes"), dict):
                merged = _merge(merged, found)
        return {name: table for name, table in merged.items() if isinstance(table, dict)}


def _merge(old: Any, new: Any) -> Any:
    if not isinstance(new, dict):
        return new
    base = old if isinstance(old, dict) else {}
    return {**base, **{key: _merge(base.get(key), value) for key, value in new.items()}}
