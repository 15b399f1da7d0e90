"""NVIDIA's CDI specs. They are JSON or YAML, for which a node has no parser, so the few values are picked out."""

from __future__ import annotations

import re

from .._facts.tree import Tree
from .types import CdiSpec

_FOLDERS = ("/etc/cdi", "/var/run/cdi")


def paths(tree: Tree) -> list[str]:
    return [path for folder in _FOLDERS for end in ("json", "yaml") for path in tree.matching(f"{folder}/*.{end}")]


def _values(text: str, key: str) -> list[str]:
    return re.findall(rf"""\b{key}["']?:[ \t]*["']?([^\s"',{{}}]+)""", text)


def _uvm_major(text: str) -> int | None:
    for entry in re.split(r"[{}]|\n\s*- ", text):
        if "/dev/nvidia-uvm" in _values(entry, "path"):
            return next((int(major) for major in _values(entry, "major") if major.isdigit()), None)
    return None


def observe(tree: Tree) -> list[CdiSpec]:
    texts = {path: tree.text(path) or "" for path in paths(tree)}
    return [
        {
            "path": path,
            "kind": kind,
            "version": next(iter(_values(text, "cdiVersion")), None),
            "absent": sorted({name for name in _values(text, "hostPath") if not tree.exists(name)})[:5],
            "uvm_major": _uvm_major(text),
        }
        for path, text in texts.items()
        for kind in _values(text, "kind")[:1]
        if "nvidia.com/" in kind
    ]
