"""What the running runtime has really loaded, which can differ from its files."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from typing import Sequence

from .._errors import NodeError
from .._facts.tree import Tree
from .._runtime import containerd, crio_files
from .._runtime.files import parse_version
from .._runtime.toml import values
from .._runtime.types import RuntimeFacts
from .programs import result_of
from .types import RuntimeState

_FIRST_WITH_STATUS = (1, 29)
# Where guides and installers put NVIDIA's hook, whether or not CRI-O looks there.
_HOOK_FOLDERS = (
    crio_files.DEFAULT_HOOK_DIR,
    "/etc/containers/oci/hooks.d",
    "/run/containers/oci/hooks.d",
    "/usr/libexec/oci/hooks.d",
    f"/etc/crio/{crio_files.OWN_HOOK_DIR_NAME}",
)
# Where installers expect containerd's config, whether or not kubelet's containerd reads it.
_USUAL_CONFIGS = ("/etc/containerd/config.toml", "/etc/containerd/conf.d/*.toml", "/etc/containerd/config.d/*.toml")


def started_at(tree: Tree, pid: int | None) -> float | None:
    ticks = (tree.text(f"/proc/{pid}/stat") or "").rpartition(")")[2].split()[19:20]
    boot = re.search(r"^btime (\d+)", tree.text("/proc/stat") or "", re.MULTILINE)
    return int(boot[1]) + int(ticks[0]) / os.sysconf("SC_CLK_TCK") if ticks and boot else None


def _mentioning_nvidia(tree: Tree, patterns: Sequence[str]) -> list[str]:
    paths = (path for pattern in patterns for path in tree.matching(pattern))
    return [path for path in paths if "nvidia-container" in (tree.text(path) or "")]


def _crio(tree: Tree, runtime: RuntimeFacts) -> RuntimeState:
    # An older crio begins to start up before it notices a command that it lacks.
    has_command = parse_version(runtime["version"]) >= _FIRST_WITH_STATUS
    command = [runtime["executable"], "status"] if has_command else ["crio-status"]
    status, text, _ = result_of([*command, f"--socket={runtime['socket']}", "config"])
    loaded = [os.path.normpath(folder) for folder in values(text, "crio", "runtime", "hooks_dir")]
    hooks = _mentioning_nvidia(tree, [f"{folder}/*.json" for folder in _HOOK_FOLDERS])
    return {"loaded_hook_dirs": None if status or "hooks_dir" not in text else loaded, "nvidia_hooks": hooks}


def _containerd(tree: Tree, runtime: RuntimeFacts) -> RuntimeState:
    unread = [path for path in _mentioning_nvidia(tree, _USUAL_CONFIGS) if path not in runtime["load_order"]]
    serves = None
    with suppress(NodeError):
        serves = containerd.cri_status(containerd.plugin_listing(runtime)) if runtime["running"] else None
    return {"unread_configs": unread, "cri_status": serves}


def observe(tree: Tree, runtime: RuntimeFacts | None) -> RuntimeState:
    if not runtime:
        return {}
    started = started_at(tree, runtime["pid"])
    # The boot time has whole seconds only.
    newer = [p for p in runtime["load_order"] if started and (s := tree.stat(p)) and s.st_mtime > started + 2]
    details = {"crio": _crio, "containerd": _containerd}.get(runtime["name"])
    found: RuntimeState = details(tree, runtime) if details else {}
    return {**found, "started_at": started, "newer_files": newer}
