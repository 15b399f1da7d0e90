"""Files that a GPU pod needs, and that have gone or been emptied since their installation."""

from __future__ import annotations

import os
import re

from .._errors import NodeError
from .._kernel_module import version_of
from .._packages import managers
from .._paths import CONTAINER_ROOT
from .driver import LIBRARY_DIRS, library_version
from .tree import Tree
from .types import BasicFacts, DriverFacts, KernelModule

_CUDA, _NVML = "libcuda.so", "libnvidia-ml.so"
_LIBRARY = r"lib(?:cuda|nvidia-(?:ml|ptxjitcompiler|nvvm|gpucomp|container(?:-go)?))\.so\.[\d.]+"
_PROGRAM = r"nvidia-(?:smi|modprobe|ctk|cdi-hook|container-(?:cli|runtime|runtime-hook))"
# Debian keeps both kinds in folders of their own, behind alternatives. 32-bit libraries are left out.
_NEEDED = re.compile(
    rf"(?:{'|'.join(LIBRARY_DIRS)})(?:/nvidia/[\w.-]+)?/{_LIBRARY}|/usr/(?:bin|lib/nvidia/[\w.-]+)/{_PROGRAM}"
)
_PACKAGES = ("*nvidia*", "libcuda*")
_PLUGIN_SPEC = "/var/run/cdi/k8s.device-plugin.nvidia.com-gpu.json"


def _is_whole(tree: Tree, path: str) -> bool:
    status = tree.stat(path)
    return bool(status and status.st_size and (".so." in path or status.st_mode & 0o111))


def _owners(tree: Tree, module: KernelModule | None) -> dict[str, str]:
    """NVIDIA's installer deletes the files of another driver's packages, which then stay behind to no effect."""
    try:
        manager = managers.of(tree)
        versions = {package["name"]: package["version"] for package in manager.installed(*_PACKAGES)}
        listed = manager.files(*_PACKAGES)
    except NodeError:
        return {}
    in_use = {name for name in versions if "nvidia-container" in name or versions[name] == version_of(module)}
    return {path: package for package, path in listed if package in in_use and _NEEDED.fullmatch(path)}


def _unfindable(root: Tree, module: KernelModule | None) -> list[str]:
    """Those of the two libraries that the loader would not find under their sonames, while it finds the other."""
    versions = {name: library_version(root, name) for name in (_CUDA, _NVML)}
    if not module or module["version"] not in versions.values():
        return []
    return [name for name, version in versions.items() if version != module["version"]]


def observe(tree: Tree, driver: DriverFacts) -> dict[str, str | None] | None:
    """The package of each, by its path or its soname. None for a file that no package has."""
    if not tree.live:
        return None
    owners = _owners(tree, driver["installed"])
    found: dict[str, str | None] = {path: package for path, package in owners.items() if not _is_whole(tree, path)}
    root, module = (Tree(CONTAINER_ROOT), driver["loaded"]) if driver["in_container"] else (tree, driver["installed"])
    for name in _unfindable(root, module):
        if not any(os.path.basename(path).startswith(name) for path in found):
            # Another package's library of another version is a second driver, which no reinstallation repairs.
            whole = f"{name}.{version_of(module)}"
            found[f"{name}.1"] = next((owners[path] for path in owners if os.path.basename(path) == whole), None)
    return found


def in_store(tree: Tree, facts: BasicFacts) -> list[str]:
    """The damaged files that the booted deployment still has. They are hard links into OSTree's repository."""
    if not facts["ostree"]:
        return []
    top = facts["ostree"]["booted"]["path"]
    return [path for path in facts["damage"] or {} if tree.exists(top + path) and not _is_whole(tree, top + path)]


def has_usable_plugin_spec(tree: Tree) -> bool | None:
    """A runtime starts no container from a CDI spec that names a file which has gone."""
    if not tree.live:
        return None
    text = tree.text(_PLUGIN_SPEC)
    return text is not None and all(map(tree.exists, re.findall(r'"hostPath": ?"([^"]+)"', text)))
