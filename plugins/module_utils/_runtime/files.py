"""Finding a runtime's files, and reporting them to the controller."""

from __future__ import annotations

import fnmatch
import os
import re
from typing import Dict, Optional, Sequence

from .._system import read_bytes, read_text, text_of
from .mask import Masked
from .process import under
from .types import ConfigFacts

Files = Dict[str, Optional[bytes]]

LAUNCHER_NAME = "gpuready-nvidia-container-runtime"


def parse_version(text: str | None) -> tuple[int, ...]:
    """The numbers in `v1.7.24`, `1.6.20~ds1` or `containerd://1.7`; empty if there are none."""
    match = re.search(r"\d+\.\d+(?:\.\d+)?", text or "")
    return tuple(int(part) for part in match[0].split(".")) if match else ()


def launcher_path(config_path: str) -> str:
    return os.path.join(os.path.dirname(config_path), LAUNCHER_NAME)


def decode(data: bytes | None) -> str:
    return text_of(data or b"")


def read(root: str, *paths: str) -> Files:
    return {path: read_bytes(under(root, path)) for path in paths}


def expand(root: str, pattern: str) -> list[str]:
    """Go's filepath.Glob, which is sorted and matches hidden files."""
    folder, name = os.path.split(pattern)
    found = []
    for parent in expand(root, folder) if re.search(r"[*?\[]", folder) else [folder]:
        try:
            entries = sorted(os.listdir(under(root, parent)))
        except OSError:
            continue
        found += [os.path.join(parent, entry) for entry in fnmatch.filter(entries, name.replace("[^", "[!"))]
    return found


def same_file(root: str, one: str, other: str) -> bool:
    return os.path.realpath(under(root, one)) == os.path.realpath(under(root, other))


def shims_call(launcher: str, state: str, namespace: str, root: str = "/") -> bool:
    """Whether a container of containerd's may still call the launcher. Runc shims note their runtime in each bundle."""
    notes = expand(root, f"{state}/io.containerd.runtime.v2.task/*/*/runtime")
    if any(read_text(under(root, note)) == launcher for note in notes):
        return True
    # The v1 shim leaves no such note.
    return bool(expand(root, f"{state}/io.containerd.runtime.v1.linux/{namespace}/*"))


def report(root: str, files: Files, launcher: str, mask: bool, helpers: Sequence[str] = ()) -> ConfigFacts:
    files = {**files, **read(root, launcher)}
    plain = {path: None if data is None else decode(data) for path, data in files.items()}
    return {
        "files": Masked(files).texts if mask else plain,
        "helpers": [*helpers, launcher],
        "unreadable": [path for path, data in files.items() if data is None and _exists(under(root, path))],
        "launcher": launcher,
        "launcher_executable": os.access(under(root, launcher), os.X_OK),
    }


def _exists(path: str) -> bool:
    """Unlike os.path.exists, true when a closed folder hides the answer."""
    try:
        os.stat(path)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    return True
