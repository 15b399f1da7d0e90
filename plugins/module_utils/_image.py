"""What keeps a machine image free of what belongs to one machine or one run."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress

from . import _kernel_module
from ._disk import sync_system
from ._errors import NodeError
from ._paths import DKMS_KEYS, OWN_KEYS
from ._system import RUN_DIR, read_text, write_atomic
from ._types import Json


def own_keys() -> list[str]:
    """DKMS's private keys from before our change, which a run that failed may have begun."""
    noted = read_text(OWN_KEYS)
    return [key for key in DKMS_KEYS if os.path.exists(key) and (noted is None or key in noted.split())]


def note_keys() -> Json:
    write_atomic(OWN_KEYS, "".join(f"{key}\n" for key in own_keys()).encode())
    return {"changed": True}


def seal(kernel: str, version: str) -> Json:
    """Check the module, and remove what no two nodes may share."""
    found = _kernel_module.version_of(_kernel_module.installed(kernel))
    if found != version:
        has = f"driver {found}" if found else "no NVIDIA module"
        raise NodeError(f"The image has {has} for its kernel {kernel}, and not driver {version}. Do not use it.")
    made = [key for key in DKMS_KEYS if os.path.exists(key) and key not in own_keys()]
    for path in (*map(DKMS_KEYS.__getitem__, made), *made, OWN_KEYS):
        with suppress(FileNotFoundError):
            os.unlink(path)
    # In a chroot or a container, /run can be a part of the image.
    shutil.rmtree(RUN_DIR, ignore_errors=True)
    sync_system()
    return {"changed": True}
