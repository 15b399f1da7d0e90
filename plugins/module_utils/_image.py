"""The last step of a machine image."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress

from . import _kernel_module
from ._disk import sync_system
from ._errors import NodeError
from ._paths import DKMS_KEYS
from ._system import RUN_DIR
from ._types import Json


def seal(kernel: str, version: str, own_keys: list[str]) -> Json:
    """Check the module, and remove what no two nodes may share. `own_keys` are DKMS's from before our runs."""
    found = _kernel_module.version_of(_kernel_module.installed(kernel))
    if found != version:
        has = f"driver {found}" if found else "no NVIDIA module"
        raise NodeError(f"The image has {has} for its kernel {kernel}, and not driver {version}. Do not use it.")
    for key in DKMS_KEYS.keys() - own_keys:
        for path in (key, DKMS_KEYS[key]):
            with suppress(FileNotFoundError):
                os.unlink(path)
    # In a chroot or a container, /run can be a part of the image.
    shutil.rmtree(RUN_DIR, ignore_errors=True)
    sync_system()
    return {"changed": True}
