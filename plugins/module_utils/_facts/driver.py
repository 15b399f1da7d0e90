"""The NVIDIA driver: what is loaded, what is installed for the running kernel, and its device nodes."""

from __future__ import annotations

import os
import re

from .. import _kernel_module
from .._paths import CONTAINER_ROOT, PERSISTENCE_UNIT
from .tree import Tree
from .types import DriverFacts, KernelModule

_MODULES = ("nouveau", "nova_core", "nvidia", "nvidia_uvm")
LIBRARY_DIRS = ("/usr/lib64", "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu")
_UNIT_DIRS = ("/etc/systemd/system", "/usr/lib/systemd/system")
_CONTROL_NODES = ("/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools")


def parse_loaded(text: str | None) -> KernelModule | None:
    """The loaded module, from /proc/driver/nvidia/version, where the version's column differs between the flavors."""
    match = re.search(r"NVRM version:(.*?)\s(\d{3,}\.\d+(?:\.\d+)?)\b", text or "")
    if not match:
        return None
    return {"version": match.group(2), "flavor": "open" if "Open Kernel" in match.group(1) else "proprietary"}


def loaded_modules(tree: Tree) -> list[str] | None:
    text = tree.text("/proc/modules")
    return None if text is None else [name for name in _MODULES if re.search(rf"^{name} ", text, re.MULTILINE)]


def library_version(tree: Tree, name: str = "libnvidia-ml.so") -> str | None:
    for directory in LIBRARY_DIRS:
        path = f"{directory}/{name}.1"
        match = re.search(r"\.so\.(\d{3,}\.[\d.]+)$", os.path.realpath(tree.locate(path)))
        if match and tree.exists(path):
            return match.group(1)
    return None


def device_paths(tree: Tree) -> list[str]:
    information = "".join(tree.text(f"{gpu}/information") or "" for gpu in tree.matching("/proc/driver/nvidia/gpus/*"))
    per_gpu = [f"/dev/nvidia{minor}" for minor in re.findall(r"Device Minor:\s*(\d+)", information)]
    return [*per_gpu, *_CONTROL_NODES]


def missing_device_nodes(tree: Tree) -> list[str] | None:
    return [path for path in device_paths(tree) if not tree.exists(path)] if tree.live else None


def container_units(tree: Tree) -> list[str]:
    """Others' units and Quadlet files that start a driver container. Magnum's kubelet is a container that is none."""
    found = []
    for path in (*tree.matching(f"{_UNIT_DIRS[0]}/*.service"), *tree.matching("/etc/containers/systemd/*.container")):
        name, text = os.path.splitext(os.path.basename(path))[0], re.sub(r"(?m)^\s*#.*", "", tree.text(path) or "")
        runs = re.search(r"(?s)\b(?:podman|docker|ctr|nerdctl)\b.*\srun\s|\[Container\]", text)
        if runs and "/run/nvidia" in text and "driver" in text and not name.startswith(("kube", "gpuready")):
            found.append(f"{name}.service")
    return found


def fabric_manager(tree: Tree) -> str | None:
    """The version of the installed Fabric Manager."""
    found = re.search(r"\d{3}\.\d+(?:\.\d+)?", tree.output(["nv-fabricmanager", "--version"], any_status=True) or "")
    return found[0] if found else None


def observe(tree: Tree, kernel: str | None) -> DriverFacts:
    units = (f"{directory}/{PERSISTENCE_UNIT}" for directory in _UNIT_DIRS)
    in_container = bool(tree.names(CONTAINER_ROOT))
    return {
        "loaded": parse_loaded(tree.text("/proc/driver/nvidia/version")),
        "installed": _kernel_module.installed(kernel) if tree.live and kernel else None,
        "library_version": library_version(tree),
        "in_container": in_container,
        "container_units": container_units(tree) if in_container else [],
        "headers": tree.exists(f"/lib/modules/{kernel}/build/include") if kernel else None,
        "missing_device_nodes": missing_device_nodes(tree),
        "persistence_masked": tree.link(f"{_UNIT_DIRS[0]}/{PERSISTENCE_UNIT}") == "/dev/null",
        "persistence_unit": next((path for path in units if tree.exists(path) and not tree.link(path)), None),
    }


def module_options(tree: Tree) -> dict[str, dict[str, str]]:
    """nvidia keeps its parameters out of sysfs."""
    lines = (line.partition(": ") for line in (tree.text("/proc/driver/nvidia/params") or "").splitlines())
    folder = "/sys/module/nvidia_uvm/parameters"
    found = {
        "nvidia": {name: value.strip('"') for name, _, value in lines},
        "nvidia_uvm": {name: tree.value(f"{folder}/{name}") or "" for name in tree.names(folder) or []},
    }
    return {module: options for module, options in found.items() if options}
