"""CRI's table has had three names. Which of them containerd 2 reads depends on how it migrates its files."""

from __future__ import annotations

from ...module_utils._runtime.toml import Path
from .document import Document, starts_with

CRI_V1: Path = ("plugins", "cri")
CRI_V2: Path = ("plugins", "io.containerd.grpc.v1.cri")
CRI_V3: Path = ("plugins", "io.containerd.cri.v1.runtime")
RUNTIMES: Path = ("containerd", "runtimes")

Place = tuple[Document, Path]

_FIRST_THAT_KEEPS_THE_NEW_TABLE = (2, 0, 2)
_FIRST_THAT_MIGRATES_EACH_FILE = (2, 3)


def has(place: Place, key: Path = ()) -> bool:
    return place[0].get(*place[1], *key) is not None


def _version(document: Document) -> int:
    version = document.get("version")
    return version if isinstance(version, int) else 1


def _migrated(documents: list[Document], release: tuple[int, ...], key: Path) -> list[Place]:
    """The old table fills in what the new one lacks. For that, all runtimes together count as one setting."""
    old = [
        (document, table)
        for document in documents
        for table in (CRI_V1, CRI_V2)
        if table == CRI_V2 or _version(document) <= 1
    ]
    new = [(document, CRI_V3) for document in documents]
    if (*release, 99) < _FIRST_THAT_KEEPS_THE_NEW_TABLE and any(map(has, old)):
        return old
    hides_old = starts_with(key, RUNTIMES) and any(has(place, RUNTIMES) for place in new)
    return new if hides_old else [*old, *new]


def places(documents: list[Document], release: tuple[int, ...], key: Path) -> list[Place]:
    """Those that can set `key`. They are merged key by key, and a later one overrules."""
    if release >= _FIRST_THAT_MIGRATES_EACH_FILE:
        return [
            place
            for document in documents
            for place in (_migrated([document], release, key) if _version(document) < 4 else [(document, CRI_V3)])
        ]
    # The files are merged first, and the last version above 1 counts for all. Without one, they pass for version 3.
    versions = [version for version in map(_version, documents) if version > 1]
    return _migrated(documents, release, key) if versions[-1:] == [2] else [(one, CRI_V3) for one in documents]
