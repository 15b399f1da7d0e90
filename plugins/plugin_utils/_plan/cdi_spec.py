"""The CDI spec with nvidia.com/gpu=all, which only programs outside Kubernetes need.

A checkpoint image can name any CDI device on CRI-O and on older releases of containerd, and so take every GPU.
"""

from __future__ import annotations

from ...module_utils import _paths
from ...module_utils._types import Json
from .._model import files
from .._model.observation import Observation
from .._model.step import Step

_SWITCH = "# Written by gpuready.k8s. While this file exists, /var/run/cdi/nvidia.yaml is written at every boot.\n"


def _drop_in() -> Json:
    return files.text_file(_paths.CDI_REFRESH_DROP_IN, files.shipped("gpuready-cdi-refresh.conf"))


def wanted_files(host: Observation) -> list[Json]:
    """The boot script and the toolkit's own unit both look for the switch."""
    return [_drop_in(), *([files.text_file(_paths.CDI_SPEC_SWITCH, _SWITCH)] if host.settings.cdi_spec else [])]


def switch_off(host: Observation) -> list[Step]:
    patterns = () if host.settings.cdi_spec else (_paths.CDI_SPEC_SWITCH,)
    return files.delete(
        "boot.cdi-spec", "Stop writing the CDI spec for nvidia.com/gpu", patterns, host.facts, keeps_proof=True
    )


def notices(host: Observation) -> list[str]:
    found = host.facts["files"]
    is_first_time = _paths.CDI_SPEC_SWITCH not in found.get(_paths.CDI_REFRESH_DROP_IN, {}).get("content", "")
    if host.settings.cdi_spec or not (is_first_time and _paths.TOOLKIT_CONFIG in found):
        return []
    return [
        "It loses the CDI devices nvidia.com/gpu, which pods do not need. gpu_cdi_spec: true keeps them for Podman."
    ]
