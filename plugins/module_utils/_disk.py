"""Making what has been written outlast a power cut."""

from __future__ import annotations

import ctypes
import os
from contextlib import contextmanager
from typing import Iterator

# Where packages and their scripts write. sync() would also wait for every pod's volume, and for good if one is away.
_SYSTEM = ("/boot", "/etc", "/usr", "/usr/local", "/var/lib")


@contextmanager
def _opened(folder: str) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def sync_entries(folder: str) -> None:
    """A file's own fsync does not cover its name."""
    with _opened(folder) as descriptor:
        os.fsync(descriptor)


def sync_system() -> None:
    """DKMS, depmod and most packages' scripts sync nothing, so a power cut would leave their files empty."""
    for folder in {os.stat(folder).st_dev: folder for folder in _SYSTEM if os.path.isdir(folder)}.values():
        with _opened(folder) as descriptor:
            if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), folder)
