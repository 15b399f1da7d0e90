"""The package layer: what is installed, and the state of rpm-ostree or of a mutable system's kernels."""

from __future__ import annotations

import os
import re
from contextlib import suppress

from .. import _initramfs, _kernel_module, _openpgp
from .._errors import NodeError
from .._os_files import KEY_DIRS
from .._ostree import staged, status
from .._packages import managers
from .._paths import NOUVEAU_BLOCK, ZINCATI_PAUSED
from .._versions import DNF_HOLDS, OWN_DRIVER, RPM_BUILD_TOOLS, YUM_HOLDS, version_key
from .tree import Tree
from .types import DeploymentFacts, MutableFacts, OstreeFacts, ReleaseKey

_OF_INTEREST = ("*nvidia*", "gpuready-*", "dkms", "akmods", "gcc-*", *RPM_BUILD_TOOLS, YUM_HOLDS, DNF_HOLDS)
_SOSREPORT_STATUS = "/sos_commands/rpmostree/rpm-ostree_status_--json"


def installed(tree: Tree) -> tuple[dict[str, str] | None, list[str], str | None]:
    """The versions of the packages that bear on GPUs, the half-installed ones, and the release of our own driver's."""
    try:
        found = managers.of(tree).installed(*_OF_INTEREST) if tree.live else None
        cut_off = managers.of(tree).half_installed() if found else set()
    except NodeError:
        found, cut_off = None, set()
    versions = None if found is None else {package["name"]: package["version"] for package in found}
    return versions, sorted(cut_off), next((p["release"] for p in found or [] if p["name"] == OWN_DRIVER), None)


def release_key(tree: Tree, release: str | None) -> ReleaseKey | None:
    for path in (f"{folder}/RPM-GPG-KEY-fedora-{release}-primary" for folder in KEY_DIRS):
        with suppress(ValueError):
            return {"path": path, "fingerprint": _openpgp.fingerprints(tree.text(path) or "")[0]}
    return None


def _failed_update(tree: Tree) -> str | None:
    """Zincati tries again and again, and tells only its journal."""
    log = tree.output(["journalctl", "--boot", "--no-pager", "--output=cat", "--lines=200", "--identifier=zincati"])
    story = (log or "").rpartition("failed to stage deployment: ")
    lines = story[2].splitlines()[:3] if story[1] and "update staged" not in story[2] else []
    return " ".join(line.strip() for line in lines if not line.startswith("[")) or None


def _deployment(tree: Tree, deployment: status.Deployment) -> DeploymentFacts:
    return {
        "name": deployment.name,
        "position": deployment.position,
        "path": deployment.path,
        "version": deployment.version,
        "base": deployment.base,
        "origin": deployment.origin,
        "kernel": status.kernel_of(deployment, tree.root),
        "packages": deployment.packages,
        "local_packages": deployment.local_packages,
        "other_requests": deployment.other_requests,
        "staged": deployment.staged,
        "pinned": deployment.pinned,
    }


def ostree(tree: Tree, release: str | None) -> OstreeFacts | None:
    try:
        state = status.parse(tree.output(["rpm-ostree", "status", "--json"]) or tree.text(_SOSREPORT_STATUS) or "")
    except NodeError:
        return None
    return {
        "booted": _deployment(tree, state.booted),
        "pending": _deployment(tree, state.pending) if state.pending else None,
        "other_bases": {name: deployment.base for name, deployment in state.others.items()},
        "transaction": state.transaction,
        "foreign_changes": staged.foreign_changes(state) if tree.live and not state.transaction else None,
        "zincati_paused": tree.exists(ZINCATI_PAUSED),
        "failed_update": _failed_update(tree),
        "release_key": release_key(tree, release),
        "next_release_key": release_key(tree, (state.next_boot.version or "").partition(".")[0]),
    }


def _kernels(tree: Tree) -> list[str]:
    return [os.path.basename(path)[len("vmlinuz-") :] for path in tree.matching("/boot/vmlinuz-[1-9]*")]


def default_kernel(tree: Tree, manager: str) -> str | None:
    """Debian's GRUB takes the newest, unless it is told otherwise."""
    if manager != "apt":
        return (tree.output(["grubby", "--default-kernel"]) or "").strip().partition("vmlinuz-")[2] or None
    configs = ("/etc/default/grub", *tree.matching("/etc/default/grub.d/*.cfg"))
    choices = re.findall(r"(?m)^GRUB_DEFAULT=(.*)", "\n".join(tree.text(path) or "" for path in configs))
    takes_newest = bool(choices) and choices[-1].strip("\"' \r") == "0"
    return max(_kernels(tree), key=version_key, default=None) if takes_newest else None


def mutable(tree: Tree, kernel: str | None) -> MutableFacts | None:
    manager = managers.of(tree).name
    if not tree.exists(f"/usr/bin/{manager}"):
        return None
    image = tree.stat(_initramfs.image_path(kernel or "", tree.exists))
    others = [other for other in _kernels(tree) if other != kernel]
    return {
        "manager": manager,
        "default_kernel": default_kernel(tree, manager),
        "kernels": {other: bool(_kernel_module.installed(other)) for other in others} if tree.live else None,
        "initramfs_mib": image.st_size >> 20 if image else None,
        "initramfs_stale": _initramfs.is_stale(image, tree.stat(NOUVEAU_BLOCK)),
    }
