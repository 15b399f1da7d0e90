"""The folder from which a bootable container image is built. docs/images.md describes it."""

from __future__ import annotations

import hashlib
import json
import os
import shlex
import shutil
from pathlib import Path, PurePosixPath

from ...module_utils._formats import USE_NEWER, is_newer
from ...module_utils._system import make_directory, write_atomic
from .._errors import CollectionError
from .._model.step import WriteBuildFolder
from .cache import digest

FORMAT = 1
RECORD = ".gpuready.json"
# The controller has checked each package against a signed index or a pinned checksum, or has made it.
_CONTAINERFILE = """\
# Written by gpuready.k8s. For more, build an image of your own FROM this one.
FROM scratch AS packages
COPY packages/ /

FROM {base}
RUN --mount=type=bind,from=packages,target=/run/packages \\
    rpm --install --nosignature /run/packages/*.rpm && \\
    depmod -a {kernel} && \\
    test "$(modinfo -k {kernel} -F version nvidia)" = {version} && \\
    rm -f /var/cache/ldconfig/aux-cache
COPY files/ /
"""
# What a path is to have: a package's file, a link's target, or a text with its mode.
_Content = Path | PurePosixPath | tuple[bytes, int]


def _contents(operation: WriteBuildFolder, packages: dict[str, Path]) -> dict[str, _Content]:
    kernel, version = shlex.quote(operation.kernel), shlex.quote(operation.driver_version)
    found: dict[str, _Content] = {f"packages/{name}": path for name, path in packages.items()}
    for entry in operation.files:
        is_link, name = "link" in entry, f"files{entry['path']}"
        found[name] = (
            PurePosixPath(entry["link"]) if is_link else (entry["content"].encode(), int(entry.get("mode", "644"), 8))
        )
    found["Containerfile"] = (
        _CONTAINERFILE.format(base=operation.base, kernel=kernel, version=version).encode(),
        0o644,
    )
    return found


def _summary(content: _Content) -> str:
    if isinstance(content, Path):
        return digest(content)
    if isinstance(content, PurePosixPath):
        return f"link to {content}"
    return hashlib.sha256(content[0]).hexdigest()


def _present(path: Path) -> str | None:
    if path.is_symlink():
        return _summary(PurePosixPath(os.readlink(path)))
    return digest(path) if path.exists() else None


def _recorded(folder: Path) -> dict[str, str]:
    path = folder / RECORD
    if not path.exists():
        return {}
    try:
        document = json.loads(path.read_bytes())
        if is_newer(document, FORMAT):
            raise CollectionError(f"{path} has format {document['format']}.", USE_NEWER)
        found = dict(document["files"])
        if any(name.startswith("/") or ".." in name.split("/") for name in found):
            raise ValueError("it names a file outside the folder")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise CollectionError(f"{path} is damaged: {error}.", "Set gpu_image_dir to a new folder.") from error
    return found


def _put(path: Path, content: _Content) -> None:
    # COPY gives the image these folders' modes.
    make_directory(str(path.parent))
    path.unlink(missing_ok=True)
    if isinstance(content, Path):
        draft = path.with_name(".part")
        shutil.copyfile(content, draft)
        draft.replace(path)
    elif isinstance(content, PurePosixPath):
        path.symlink_to(content)
    else:
        write_atomic(str(path), *content)


def _write(folder: Path, contents: dict[str, _Content]) -> bool:
    recorded, wanted = _recorded(folder), {name: _summary(content) for name, content in contents.items()}
    present = {name: _present(folder / name) for name in (*recorded, *wanted)}
    if theirs := [name for name, found in present.items() if found not in (None, recorded.get(name), wanted.get(name))]:
        raise CollectionError(
            f"{', '.join(theirs)} in {folder} is not as we have written it, and would be lost.",
            "Move it away, or set gpu_image_dir to another folder.",
        )
    wrong = [name for name in present if present[name] != wanted.get(name)]
    for name in wrong:
        if name in contents:
            _put(folder / name, contents[name])
        else:
            (folder / name).unlink()
    if recorded != wanted:
        write_atomic(str(folder / RECORD), json.dumps({"format": FORMAT, "files": wanted}, indent=1).encode() + b"\n")
    return bool(wrong)


def write(folder: str, operation: WriteBuildFolder, packages: dict[str, Path]) -> bool:
    """Whether anything has changed. Our files that are no longer wanted go, and all others stay."""
    try:
        return _write(Path(folder), _contents(operation, packages))
    except OSError as error:
        raise CollectionError(f"{folder} cannot be written: {error}.", "Set gpu_image_dir.") from error
