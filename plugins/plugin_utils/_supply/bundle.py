"""A folder with all that a run would download. docs/air-gap.md describes its format."""

from __future__ import annotations

import json
import re
import shutil
from pathlib import Path
from typing import Any

from ...module_utils._formats import USE_NEWER, is_newer
from ...module_utils._system import exclusively, write_atomic
from .._errors import CollectionError
from .cache import digest

FORMAT = 1
INDEX, IMAGES = "bundle.json", "images.txt"
_NAME = re.compile(r"\w[\w.+~-]*")
_COPY_AGAIN = "Copy the bundle again, or make it anew with bundle.yml."


def _check_shape(index: Any) -> None:
    if not isinstance(index, dict) or index.get("format") != FORMAT:
        raise ValueError(f"it does not have format {FORMAT}")
    files, images = index.get("files"), index.get("images")
    if not isinstance(files, dict) or not isinstance(images, list) or not all(isinstance(i, str) for i in images):
        raise ValueError("it lacks the files or the images")
    for name, checksum in files.items():
        if not _NAME.fullmatch(name) or not re.fullmatch("[0-9a-f]{64}", str(checksum)):
            raise ValueError(f"its entry for {name!r} is not a file's name with a SHA-256")


def _read(path: Path) -> dict[str, Any]:
    try:
        index = json.loads(path.read_bytes())
        if is_newer(index, FORMAT):
            raise CollectionError(f"{path} has format {index['format']}.", USE_NEWER)
        _check_shape(index)
    except OSError as error:
        fix = "Set gpu_bundle to the folder that bundle.yml has filled."
        raise CollectionError(f"{path} cannot be read: {error.strerror}.", fix) from error
    except (ValueError, RecursionError) as error:
        raise CollectionError(f"{path} is damaged: {error}.", _COPY_AGAIN) from error
    return dict(index)


class Bundle:
    def __init__(self, folder: str) -> None:
        """Read the bundle's index. Raises CollectionError."""
        self.folder = Path(folder)
        self.checksums: dict[str, str] = _read(self.folder / INDEX)["files"]

    def file(self, name: str) -> Path:
        if name not in self.checksums:
            raise lacking(str(self.folder), [name])
        path = self.folder / name
        try:
            found = digest(path)
        except OSError as error:
            raise CollectionError(f"The bundle's {path} cannot be read: {error.strerror}.", _COPY_AGAIN) from error
        if found != self.checksums[name]:
            raise CollectionError(
                f"The bundle's {path} is damaged: its SHA-256 is not the one in {INDEX}.", _COPY_AGAIN
            )
        return path

    def problems(self) -> list[CollectionError]:
        found = []
        for name in self.checksums:
            try:
                self.file(name)
            except CollectionError as error:
                found.append(error)
        return found


def lacking(folder: str, names: list[str]) -> CollectionError:
    return CollectionError(
        f"The bundle {folder} does not have {', '.join(names)}.",
        "It was made for other nodes, kernels or variables. Run bundle.yml for this node, with the same variables.",
    )


def add(folder: str, files: dict[str, Path], images: list[str]) -> None:
    """What the bundle has already stays. The index comes last, so a bundle that is cut short is still whole."""
    top = Path(folder)
    try:
        with exclusively(folder):
            empty: dict[str, Any] = {"format": FORMAT, "files": {}, "images": []}
            index = _read(top / INDEX) if (top / INDEX).exists() else empty
            for name, source in files.items():
                index["files"][name] = checksum = digest(source)
                if not (top / name).exists() or digest(top / name) != checksum:
                    shutil.copyfile(source, top / f".{name}.part")
                    (top / f".{name}.part").replace(top / name)
            index["images"] = sorted({*index["images"], *images})
            write_atomic(str(top / IMAGES), "".join(f"{image}\n" for image in index["images"]).encode())
            write_atomic(str(top / INDEX), json.dumps(index, indent=1, sort_keys=True).encode() + b"\n")
    except OSError as error:
        raise CollectionError(
            f"The bundle {folder} cannot be written: {error}.", "Free some space, or set gpu_bundle."
        ) from error
