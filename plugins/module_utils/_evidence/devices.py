"""The driver as a container would meet it: device nodes, their SELinux labels, libraries and nvidia-smi."""

from __future__ import annotations

import glob
import os
import re
import stat

from .._facts import driver
from .._facts.tree import Tree
from .._facts.types import BasicFacts
from .._paths import CONTAINER_ROOT
from .._system import which
from .programs import HUNG, result_of
from .types import DeviceNode, DriverState, Selinux, SmiResult

GPU_FILES = "/proc/driver/nvidia/gpus"
_BOOLEANS = ("container_use_devices", "container_use_xserver_devices")


def _labels(paths: list[str]) -> dict[str, str]:
    listing = result_of(["stat", "--format=%n %C", *paths]).out if paths else ""
    return dict(re.findall(r"^(/\S+) \w+:\w+:(\w+)", listing, re.MULTILINE))


def nodes(tree: Tree, root: str, is_enforcing: bool) -> dict[str, DeviceNode]:
    found = {path: tree.stat(path) for path in tree.matching(f"{root}/dev/nvidia*")}
    devices = {path: status for path, status in found.items() if status and stat.S_ISCHR(status.st_mode)}
    labels = _labels(list(devices)) if is_enforcing else {}
    return {
        path: {
            "major": os.major(status.st_rdev),
            "mode": stat.S_IMODE(status.st_mode),
            "label": labels.get(path),
            "changed_at": status.st_ctime,
        }
        for path, status in devices.items()
    }


def uvm_major(tree: Tree) -> int | None:
    found = re.search(r"^ *(\d+) nvidia-uvm$", tree.text("/proc/devices") or "", re.MULTILINE)
    return int(found[1]) if found else None


def selinux(tree: Tree) -> Selinux:
    is_enforcing = tree.output(["getenforce"]) == "Enforcing\n" or tree.value("/sys/fs/selinux/enforce") == "1"
    answers = {name: tree.output(["getsebool", name]) for name in _BOOLEANS} if is_enforcing else {}
    booleans = {name: "--> on" in text for name, text in answers.items() if text}
    query = ["rpm", "--query", "--queryformat", "%{VERSION}", "container-selinux"]
    version = tree.output(query) if booleans.get("container_use_devices") else None
    return {"enforcing": is_enforcing, "booleans": booleans, "container_policy": version}


def _smi(root: str) -> SmiResult | None:
    if not (os.path.exists(f"{root}/usr/bin/nvidia-smi") if root else which("nvidia-smi")):
        return None
    status, out, err = result_of(["chroot", root, "nvidia-smi", "-L"] if root else ["nvidia-smi", "-L"])
    # It reports on stdout. Only the loader, chroot and a hang speak on stderr, and only a failure needs their words.
    output = f"{out}\n{err}".strip() if status else out
    return {"status": status, "output": re.sub(r"\n +MIG .*", "", output)[:4000]}


def hang() -> SmiResult | None:
    """Reading these files calls into the driver, which a wedged GPU can block for good."""
    paths = glob.glob(f"{GPU_FILES}/*/information")
    status, _, err = result_of(["cat", *paths]) if paths else (0, "", "")
    return {"status": status, "output": f"{GPU_FILES}: {err.splitlines()[-1]}"} if status == HUNG else None


def observe(tree: Tree, facts: BasicFacts, hung: SmiResult | None) -> DriverState:
    """A driver container keeps its libraries and device nodes under its own root."""
    in_container = tree.exists(f"{CONTAINER_ROOT}/usr/bin/nvidia-smi")
    root, security = CONTAINER_ROOT if in_container else "", selinux(tree)
    found = nodes(tree, root, security["enforcing"])
    missing = [path for path in driver.device_paths(tree) if root + path not in found]
    if root and missing:
        found = {**nodes(tree, "", security["enforcing"]), **found}
        missing = [path for path in missing if path not in found]
    # nvidia-smi would load the module and create the nodes, and so change what is to be judged.
    may_ask = facts["driver"]["loaded"] and all(root + path in found for path in driver.device_paths(tree))
    return {
        "root": root,
        "has_source": bool(tree.matching("/usr/src/nvidia*") or tree.matching("/usr/src/akmods/nvidia*")),
        "has_headers": facts["driver"]["headers"] or tree.exists(f"/lib/modules/{facts['kernel']}/build/Makefile"),
        "nodes": found,
        "missing": missing,
        "uvm_major": uvm_major(tree),
        "makes_nodes_on_demand": tree.exists(f"{root}/usr/bin/nvidia-modprobe"),
        "selinux": security,
        "library_version": driver.library_version(Tree(root or "/")),
        "has_smi": in_container or bool(which("nvidia-smi")),
        "smi": hung or (_smi(root) if may_ask else None),
    }
