"""The facts of a machine image, as it will boot. The kernel, devices and daemons at hand are its builder's."""

from __future__ import annotations

from .. import _image
from .._errors import NodeError
from .._packages import managers
from .._paths import CONTAINER_ROOT
from .._runtime import containerd, crio, daemon, runtimes
from .._runtime.types import RuntimeFacts
from .._system import boot_id
from .._versions import version_key
from . import gather, packages
from .tree import Tree
from .types import TreeFacts

_BUILDERS = ("/proc/", "/sys/", CONTAINER_ROOT)


def _kernel(tree: Tree) -> str:
    """The boot loader's default, and the newest where that cannot be told. Headers alone make a folder of modules."""
    found = [
        name
        for name in tree.names("/lib/modules") or []
        if tree.exists(f"/boot/vmlinuz-{name}") or tree.exists(f"/lib/modules/{name}/vmlinuz")
    ]
    if not found:
        raise NodeError(
            "The image has no kernel: no folder in /lib/modules has a vmlinuz, there or in /boot. Install the kernel "
            "that its nodes are to boot, since the driver is built for that."
        )
    default = packages.default_kernel(tree, managers.of(tree).name)
    return default if default and default in found else max(found, key=version_key)


def _runtime() -> RuntimeFacts | None:
    """By the version of its program, which is the one that a node will start."""
    for name, banner in (("crio", crio.BANNER), ("containerd", containerd.BANNER)):
        version = daemon.describe("/", None, False, name, banner, None)["binary_version"]
        found = runtimes.RUNTIMES[name].observe(version=version) if version else None
        if found and runtimes.has_cri(found):
            return {**found, "restart_owed": False}
    return None


def observe() -> TreeFacts:
    tree = Tree(avoid=_BUILDERS)
    # A kubelet with another root folder still has its logs there.
    has_been_node = tree.exists("/var/lib/kubelet/pods") or bool(tree.names("/var/log/pods"))
    return {
        **gather.read(tree, _kernel(tree)),
        "boot_id": boot_id(),  # The lock compares it.
        "gpus": [],
        "nvswitches": 0,
        "modules": [],
        "blacklist_arguments": [],
        "units": {},
        "runtime": _runtime(),
        "image": {"has_been_node": has_been_node, "dkms_keys": _image.own_keys()},
    }
