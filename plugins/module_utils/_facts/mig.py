"""The GPUs' MIG mode and instances."""

from __future__ import annotations

import re

from .driver import missing_device_nodes
from .tree import Tree
from .types import Gpu, MigState

_WITHOUT_MIG = ("fermi", "kepler", "maxwell", "pascal", "volta", "turing", "ada")
_QUERY = ["nvidia-smi", "--query-gpu=uuid,mig.mode.current,mig.mode.pending", "--format=csv,noheader"]


def parse(modes: str, listing: str) -> list[MigState]:
    """Each GPU's MIG state, from the query above and `nvidia-smi -L`."""
    sections = re.split(r"^(?=GPU \d)", listing, flags=re.MULTILINE)
    found: list[MigState] = []
    for uuid, current, pending in re.findall(r"^(GPU-\S+), (.+), (.+)$", modes, re.MULTILINE):
        section = next((section for section in sections if f"(UUID: {uuid})" in section), "")
        instances = sorted(re.findall(r"^ +MIG (\S+) ", section, re.MULTILINE))
        found.append({"enabled": current == "Enabled", "pending": pending == "Enabled", "instances": instances})
    return found


def observe(tree: Tree, gpus: list[Gpu] | None) -> list[MigState] | None:
    """None where the driver is not up, since nvidia-smi would then load it and create device nodes."""
    if all(gpu["architecture"] in _WITHOUT_MIG for gpu in gpus or []) or missing_device_nodes(tree) != []:
        return None
    modes = tree.output(_QUERY)
    listing = modes and tree.output(["nvidia-smi", "-L"])
    return parse(modes, listing) if modes and listing else None
