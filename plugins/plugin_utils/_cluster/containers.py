"""Which of NVIDIA's programs a pod's spec runs, and with which settings."""

from __future__ import annotations

import re

from ...module_utils._types import Json
from . import nodes

# By the main container's name, command and image. The plugin's image also holds other programs.
_PROGRAMS = {
    "features": r"nfd-|node-feature-discovery",
    "helper": r"gpu-feature-discovery|mps-control|dcgm|mig-manager|vfio-manager|vgpu-|sandbox-|node-status-exporter",
    "validator": r"nvidia-(?:operator|cuda|device-plugin)-validator",
    "plugin": r"nvidia-(?:gpu-)?device-plugin|nvidia/k8s-device-plugin",
    "toolkit": r"nvidia-container-toolkit-ctr|nvidia/k8s/container-toolkit",
    "driver": r"nvidia-driver-ctr|nvidia-driver-installer|nvidia/driver[:@]|ocp_dtk_entrypoint",
}
_CDI_PREFIX = "cdi.k8s.io/"


def main_container(spec: Json) -> Json:
    """Sidecars can come first: a mesh's proxy, or the plugin's config-manager."""

    def rank(container: Json) -> tuple[int, bool]:
        gpus = sum(nodes.gpu_resources(container.get("resources", {}).get("limits", {})).values())
        return gpus, container.get("command") != ["config-manager"]

    return dict(max(spec["containers"], key=rank))


def environment(spec: Json) -> dict[str, str | None]:
    """A value that comes from elsewhere is None."""
    return {each["name"]: each.get("value") for each in main_container(spec).get("env", [])}


def is_privileged(spec: Json) -> bool:
    return bool(main_container(spec).get("securityContext", {}).get("privileged"))


def program_of(spec: Json) -> str | None:
    main = main_container(spec)
    # The DRA driver's image also serves without GPUs, so only a command line tells.
    if any(
        "gpu-kubelet-plugin" in word for c in spec["containers"] for word in c.get("command", []) + c.get("args", [])
    ):
        return "dra"
    words = " ".join([main["name"], *main.get("command", [])[:1], main["image"]])
    return next((program for program, pattern in _PROGRAMS.items() if re.search(pattern, words)), None)


def strategy_of(spec: Json) -> str:
    """The plugin's DEVICE_LIST_STRATEGY. Empty where a config file or another source may set it."""
    listed = _listed_strategy(spec).split(",")
    # Operators before 25.10 add annotations under a prefix of their own, for the handler nvidia-cdi alone.
    is_aside = len(listed) > 1 and environment(spec).get("CDI_ANNOTATION_PREFIX", _CDI_PREFIX) != _CDI_PREFIX
    return ",".join(word for word in listed if not (is_aside and word == "cdi-annotations"))


def _listed_strategy(spec: Json) -> str:
    main, variables = main_container(spec), environment(spec)
    words = " ".join([*main.get("command", []), *main.get("args", [])])
    if flag := re.search(r"--device-list-strategy[= ]([\w,-]+)", words):
        return flag[1]
    if "DEVICE_LIST_STRATEGY" in variables:
        return variables["DEVICE_LIST_STRATEGY"] or ""
    is_nvidias = "k8s-device-plugin" in main["image"]
    return (
        "envvar"
        if is_nvidias and not ("CONFIG_FILE" in variables or "config-file" in words or main.get("envFrom"))
        else ""
    )
