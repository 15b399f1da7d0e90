"""NVIDIA's mock NVML, which real programs load. It lies with the kernel's state, since every container has that."""

import json
import os
import shutil
from pathlib import Path

from labnode import elf, kernel, nvml, real

_HOME = Path(elf.NVML_BACKEND).parent


def install():
    if os.path.isdir(real.FOLDER):
        shutil.copytree(f"{real.FOLDER}/nvml", _HOME)
        (_HOME / "config").mkdir()


def _model(gpu):
    return {
        "name": gpu["name"],
        "architecture": gpu["family"],
        "compute_capability": dict(zip(("major", "minor"), gpu["compute"], strict=True)),
        "memory": {"total_bytes": gpu["memory_mib"] << 20},
    }


def _device(index, gpu):
    pci = {"bus_id": gpu["address"].upper(), "device_id": int(f"{gpu['device']}10de", 16)}
    return {"index": index, "uuid": gpu["uuid"], "minor_number": gpu["minor"], "pci": pci}


def configure(state, version):
    """Describe the GPUs that a driver has just taken, which are all of one model."""
    if not _HOME.exists():
        return
    gpus, (major, minor) = kernel.gpus(state, "nvidia"), nvml.cuda_version(version)
    config = {
        "version": "1.0",
        "system": {"driver_version": version, "cuda_version_major": major, "cuda_version_minor": minor},
        "device_defaults": _model(gpus[0]),
        "devices": [_device(index, gpu) for index, gpu in enumerate(gpus)],
    }
    (_HOME / "config/config.yaml").write_text(json.dumps(config))
