"""Every container toolkit on a node: its packages', and those that the GPU Operator has copied there."""

from __future__ import annotations

import os
import re

from .._facts.tree import Tree
from .._paths import TOOLKIT_CONFIG
from .._runtime.mask import Masked
from .._runtime.toml import values
from .._runtime.types import RuntimeFacts
from .programs import result_of
from .types import State, Toolkit, ToolkitConfig

_FOLDERS = ("/usr/bin", "/usr/local/bin", "/usr/local/nvidia/toolkit", "/run/nvidia/toolkit")
# The first is the one that tells the toolkit's version.
_PROGRAMS = (
    "nvidia-ctk", "nvidia-container-cli", "nvidia-container-runtime", "nvidia-container-runtime-hook",
    "nvidia-container-toolkit", "nvidia-cdi-hook",
)  # fmt: skip
_NAMED = re.compile(r"""["'](/[^"'\s]*/(?:gpuready-)?nvidia-container-(?:runtime|toolkit)[\w.-]*)["']""")
_CANNOT_RUN = re.compile(r"version `GLIBC_|error while loading shared libraries|symbol lookup error")


def named_programs(runtime: RuntimeFacts | None) -> list[str]:
    texts = (text or "" for text in runtime["files"].values()) if runtime else ()
    return sorted({path for text in texts for path in _NAMED.findall(text)})


def config_path(tree: Tree, folder: str) -> str:
    own = f"{folder}/.config/nvidia-container-runtime/config.toml"
    return own if tree.exists(own) else TOOLKIT_CONFIG


def _config(tree: Tree, path: str) -> ToolkitConfig:
    data = tree.data(path)
    text = Masked({path: data}).texts[path]
    setting = "".join(values(text or "", "nvidia-container-cli", "ldconfig")[-1:])
    plain = re.sub(r"^@|\.real$", "", setting)
    present = [name for name in (plain, f"{plain}.real") if tree.exists(name)]
    return {"config_path": path, "config": text, "ldconfigs": present if tree.live and setting[:1] == "@" else None}


def _describe(tree: Tree, folder: str) -> Toolkit:
    paths = [path for name in _PROGRAMS if tree.exists(path := f"{folder}/{name}")]
    answers = {path: result_of([path, "--version"]) for path in paths} if tree.live else {}
    # Old releases know no --version, so only the dynamic loader's complaints count.
    faults = {path: answer.err[-500:] for path, answer in answers.items() if _CANNOT_RUN.search(answer.err)}
    faults.update({path: "the file is empty" for path in answers if not os.path.getsize(path)})
    printed = "\n".join(answer.out for answer in answers.values())
    version = re.search(r"(?i)(?:toolkit cli |cli-|^)version:? v?(\d+\.\d+\.\d+)", printed)
    return {
        "programs": paths,
        "faults": faults,
        "version": version[1] if version else None,
        **_config(tree, config_path(tree, folder)),
    }


def observe(tree: Tree, runtime: RuntimeFacts | None) -> State:
    """Each toolkit on the node, by its folder."""
    named = named_programs(runtime)
    found = {folder: _describe(tree, folder) for folder in dict.fromkeys([*_FOLDERS, *map(os.path.dirname, named)])}
    # A sosreport has the config without the programs.
    has_config = not tree.live and found["/usr/bin"]["config"] is not None
    kept = {folder: kit for folder, kit in found.items() if kit["programs"] or (has_config and folder == "/usr/bin")}
    return {"toolkits": kept, "absent_programs": [path for path in named if tree.live and not tree.exists(path)]}
