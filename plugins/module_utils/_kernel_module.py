"""What an NVIDIA kernel module on disk says of itself."""

from __future__ import annotations

import glob
import os
import re

from ._facts.types import KernelModule, ModuleFile
from ._system import is_flatcar, run


def describe(*target: str) -> ModuleFile | None:
    """Version, flavor and whether it is signed; `target` is what modinfo takes, a file or `-k KERNEL nvidia`."""
    result = run(["modinfo", *target], check=False)
    fields = dict(re.findall(r"^(\w+):[ \t]*(.*)$", result.out, re.MULTILINE))
    if result.rc or "version" not in fields:
        return None
    return {
        "version": fields["version"].strip(),
        "flavor": "open" if "GPL" in fields.get("license", "") else "proprietary",
        "signed": bool(fields.get("signer")),
    }


def installed(kernel: str) -> ModuleFile | None:
    """Debian renames the module, and maps `modprobe nvidia` to it. That of Flatcar's extension is in no index."""
    if is_flatcar():
        paths = glob.glob(f"/usr/lib/modules/{glob.escape(kernel)}/video/nvidia.ko*")
        return describe(paths[0] if paths else "nvidia")
    renamed = glob.glob(f"/lib/modules/{glob.escape(kernel)}/updates/dkms/nvidia-current*.ko*")
    names = (os.path.basename(path).partition(".ko")[0] for path in renamed)
    return describe("-k", kernel, next((name for name in names if name.endswith(("-current", "-open"))), "nvidia"))


def version_of(module: KernelModule | None) -> str | None:
    return module["version"] if module else None
