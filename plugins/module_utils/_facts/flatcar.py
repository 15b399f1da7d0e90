"""Flatcar's system extensions, which it has in place of packages."""

from __future__ import annotations

import os
import re

from .. import _paths
from .._runtime import toolkit
from .._versions import TOOLKIT_PACKAGES
from .system import os_release
from .tree import Tree
from .types import DriverFacts, FlatcarFacts

_MERGED = "/usr/lib/extension-release.d/extension-release."


def packages(tree: Tree) -> dict[str, str] | None:
    """A whole toolkit counts as its packages, whichever extension has brought it."""
    if not tree.live:
        return None
    programs = (toolkit.RUNTIME, toolkit.HOOK, toolkit.CLI, toolkit.CTK)
    is_whole = all(status and status.st_size for status in map(tree.stat, programs))
    found = re.search(r"version (\d+\.\d+\.\d+\S*)", tree.output([toolkit.CTK, "--version"]) or "")
    return dict.fromkeys(TOOLKIT_PACKAGES, found[1]) if found and is_whole else {}


def _builds_own_driver(tree: Tree, kernel: str | None, driver: DriverFacts) -> bool:
    loaded, installed = driver["loaded"], driver["installed"]
    if loaded and not (installed and installed["version"] == loaded["version"]):
        return tree.exists(f"{_paths.OWN_BUILD_DIR}/{loaded['version']}/{kernel}")
    state = tree.output(["systemctl", "is-active", _paths.OWN_BUILD_UNIT], any_status=True) or ""
    return not installed and state.strip() == "activating"


def observe(tree: Tree, kernel: str | None, driver: DriverFacts) -> FlatcarFacts:
    release = os_release(tree)
    return {
        "version": release.get("VERSION", ""),
        "board": release.get("FLATCAR_BOARD", ""),
        "merged": [os.path.basename(path).partition(".")[2] for path in tree.matching(f"{_MERGED}*")],
        "images": tree.matching(f"{_paths.EXTENSION_IMAGES}/{_paths.DRIVER_EXTENSION}*.raw"),
        "awaits_reboot": tree.exists(_paths.REBOOT_REQUIRED),
        "is_half_merged": tree.exists(_paths.MERGE_UNDER_WAY),
        "builds_own_driver": _builds_own_driver(tree, kernel, driver),
    }
