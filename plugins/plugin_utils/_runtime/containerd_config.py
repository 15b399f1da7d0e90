"""A containerd config as one release of containerd reads it."""

from __future__ import annotations

from typing import Any

from ...module_utils._runtime.files import parse_version
from ...module_utils._runtime.toml import Path
from ...module_utils._runtime.types import RuntimeFacts
from .._errors import CollectionError
from . import containerd_tables
from .containerd_tables import CRI_V1, CRI_V2, CRI_V3, RUNTIMES, Place, has
from .document import Document, Table
from .edit import require_readable

# The first release that reads each config version.
_NEEDS = {1: (1, 0), 2: (1, 3), 3: (2, 0), 4: (2, 3)}
_OLDEST = (1, 3)
_TABLES = {1: CRI_V1, 2: CRI_V2}


class Config:
    """The main file and its imports, in load order."""

    def __init__(self, observed: RuntimeFacts) -> None:
        self.path: str = observed["config_path"]
        self.release = parse_version(observed.get("version"))
        if not self.release:
            raise CollectionError(
                "containerd's version is not known: it is not running, or its program could not be asked.",
                "Start containerd and run as root, or give runtime_version.",
            )
        require_readable(observed)
        self.documents: list[Document] = []
        for path in observed.get("load_order", [self.path]):
            text = observed["files"].get(path)
            if text is None and path != self.path:
                raise CollectionError(
                    f"containerd's config imports {path}, which does not exist, so containerd cannot start.",
                    "Create it, or take it out of imports.",
                )
            self.documents.append(Document(text or "", path))
        self.main = self.documents[0]

    @property
    def version(self) -> int:
        """The config's version.

        Before 2.0, the last file that names a version decides for all. A file with nothing in it becomes 2.
        """
        named = [document.get("version") for document in self.documents if document.get("version")]
        if named:
            return int(named[-1])
        return 1 if self.main.data else 2

    def check(self) -> None:
        release = ".".join(map(str, self.release))
        if self.release < _OLDEST:
            raise CollectionError(f"containerd {release} is too old.", "Upgrade it to 1.3 or later.")
        for document in self.documents:
            version = document.get("version") or 1
            if type(version) is not int or version not in _NEEDS:
                raise CollectionError(
                    f"{document.name} has version = {version!r}, which is not a known config version.",
                    "Versions 1 to 4 are supported, written without quotes.",
                )
            if self.release < _NEEDS[version]:
                raise CollectionError(
                    f"{document.name} has config version {version}, which containerd {release} cannot read.",
                    f"Upgrade containerd to {'.'.join(map(str, _NEEDS[version]))}, or write an older config version.",
                )
            self._check_cri_enabled(document)
        if self.release[:2] == (2, 3):
            self._check_no_newer_import()

    def _check_no_newer_import(self) -> None:
        named = [document for document in self.documents if document.get("version")]
        for document in (document for document in named if document.get("version") > named[0].get("version")):
            raise CollectionError(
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
                raise CollectionError(
                    f'CRI is disabled: {document.name} has "{name}" in disabled_plugins, so kubelet cannot use '
                    "this containerd.",
                    "Take it out of that list and restart containerd.",
                )

    def cri(self) -> Place:
        """Where a new runtime has the last word, and hides no other."""
        if self.release < (2, 0):
            # Each import replaces the whole table.
            table = CRI_V1 if self.version == 1 else CRI_V2
            holders = [document for document in self.documents if document.get(*table) is not None]
            return (holders[-1] if holders else self.main), table
        places = self._places(RUNTIMES)
        if (last := self.setter(*RUNTIMES)) and last[1][:2] != CRI_V3:
            places = [place for place in places if place[1] != CRI_V3]
        if found := [place for place in places if has(place, RUNTIMES[:1])]:
            return found[-1]
        own = (self.main, _TABLES.get(self.main.get("version") or 1, CRI_V3))
        return own if own in places else (self.main, CRI_V3)

    def _places(self, key: Path) -> list[Place]:
        if self.release < (2, 0):
            return [self.cri()]
        return containerd_tables.places(self.documents, self.release, key)

    def setter(self, *key: str) -> tuple[Document, Path] | None:
        """The file and the whole path that decide a CRI setting."""
        found = [(document, table + key) for document, table in self._places(key) if has((document, table), key)]
        return found[-1] if found else None

    def get(self, *key: str) -> Any:
        found = self.setter(*key)
        return found[0].get(*found[1]) if found else None

    def set(self, key: Path, value: object) -> None:
        """Where it is set now, or else beside the runtimes."""
        document, table = self.cri()
        document, path = self.setter(*key) or (document, table + key)
        document.set(path, value, marked=True)

    def runtimes(self) -> dict[str, Table]:
        merged: Table = {}
        for document, table in self._places(RUNTIMES):
            if isinstance(found := document.get(*table, *RUNTIMES), dict):
                merged = _merge(merged, found)
        return {name: table for name, table in merged.items() if isinstance(table, dict)}


def _merge(old: Any, new: Any) -> Any:
    if not isinstance(new, dict):
        return new
    base = old if isinstance(old, dict) else {}
    return {**base, **{key: _merge(base.get(key), value) for key, value in new.items()}}
