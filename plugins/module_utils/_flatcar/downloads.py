"""Getting system extensions onto the disk, and off it again. None of it changes what is merged."""

from __future__ import annotations

import glob
import os
import re
import shutil
import tempfile
from contextlib import suppress
from typing import Any

from .. import _paths
from .._disk import sync_system
from .._errors import NodeError
from .._system import make_directory, read_bytes, read_text, run, tail, write_atomic

_KEY = "/usr/share/update_engine/update-payload-key.pub.pem"
_WORK = ".gpuready-"
# The level, and no version, so that it stays merged through the OS's updates.
_RELEASE = b"ID=flatcar\nSYSEXT_LEVEL=1.0\n"
_AR_MAGIC, _AR_HEADER = b"!<arch>\n", 60


def _downloaded() -> list[str]:
    """The links of the extensions whose images we have downloaded."""
    return (read_text(_paths.DOWNLOADED_EXTENSIONS) or "").split()


def download(url: str, dest: str, proxy: str | None, timeout: int) -> dict[str, Any]:
    """Flatcar's own program checks it against the key that signs the OS's updates."""
    if os.path.exists(dest):
        return {"changed": False}
    name = f"{os.path.splitext(url.rpartition('/')[2])[0]}.raw"
    write_atomic(_paths.DOWNLOADED_EXTENSIONS, "".join(f"{one}\n" for one in {*_downloaded(), name}).encode())
    make_directory(os.path.dirname(dest))
    with tempfile.TemporaryDirectory(dir=os.path.dirname(dest), prefix=_WORK) as folder:
        through = ["env", f"http_proxy={proxy}", f"https_proxy={proxy}"] if proxy else []
        result = run([*through, "download_sysext", "-p", _KEY, "-o", folder, "-u", url], timeout=timeout, check=False)
        if result.rc:
            raise NodeError(
                f"{url} could not be downloaded, or is not signed with Flatcar's key:\n{tail(result.err, 3)}\n"
                "Check the node's network, gpu_proxy, and the mirror flatcar in gpu_mirrors."
            )
        sync_system()  # An image that is cut short would keep all extensions from merging, containerd's too.
        os.rename(os.path.join(folder, name), dest)
    return {"changed": True}


def _payload(package: str) -> bytes:
    """The archive with a Debian package's files."""
    data, offset = read_bytes(package) or b"", len(_AR_MAGIC)
    while data.startswith(_AR_MAGIC) and offset < len(data):
        start = offset + _AR_HEADER
        size = int(data[offset + 48 : offset + 58])
        if data[offset:start].startswith(b"data.tar"):
            return data[start : start + size]
        offset = start + size + size % 2
    raise NodeError(f"{package} is no Debian package.")


def unpack_toolkit(packages: list[str], dest: str) -> dict[str, Any]:
    """Make a system extension from the /usr of NVIDIA's packages, with the libraries where Flatcar looks for them."""
    make_directory(os.path.dirname(dest))
    with tempfile.TemporaryDirectory(dir=os.path.dirname(dest), prefix=_WORK) as folder:
        content, tree = f"{folder}/content", f"{folder}/tree"
        for path in (content, f"{tree}/usr/lib64"):
            make_directory(path)
        for package in packages:
            write_atomic(f"{folder}/data", _payload(package))
            run(["tar", "--extract", "--file", f"{folder}/data", "--directory", content])
        for libraries in glob.glob(f"{content}/usr/lib/*-linux-gnu"):
            for name in os.listdir(libraries):
                os.rename(f"{libraries}/{name}", f"{tree}/usr/lib64/{name}")
        for path in (path for path in (f"{content}/usr/bin", f"{content}/usr/share") if os.path.isdir(path)):
            os.rename(path, f"{tree}/usr/{os.path.basename(path)}")
        run(["ldconfig", "-n", f"{tree}/usr/lib64"])
        write_atomic(f"{tree}/usr/lib/extension-release.d/extension-release.{_paths.TOOLKIT_EXTENSION}", _RELEASE)
        sync_system()
        with suppress(FileNotFoundError):
            os.rename(dest, f"{folder}/damaged")
        os.rename(tree, dest)
    return {"changed": True}


def drop_unused() -> None:
    """Remove what we have put on the disk, and neither a link nor the next boot needs."""
    trees = glob.glob(f"{_paths.TOOLKIT_TREES}/*")
    unused = [path for path in trees if os.path.realpath(path) != os.path.realpath(_paths.TOOLKIT_EXTENSION_LINK)]
    for folder in (_paths.TOOLKIT_TREES, _paths.EXTENSION_IMAGES):
        unused += glob.glob(f"{folder}/{_WORK}*")
    for path in unused:
        shutil.rmtree(path)
    enabled = {f"flatcar-{word}.raw" for word in re.sub("#.*", "", read_text(_paths.ENABLED_EXTENSIONS) or "").split()}
    for name in _downloaded():
        if name not in enabled and not os.path.lexists(f"{_paths.EXTENSION_LINKS}/{name}"):
            for path in glob.glob(f"{_paths.EXTENSION_IMAGES}/{os.path.splitext(name)[0]}-[0-9]*.raw"):
                os.unlink(path)
            with suppress(OSError):
                os.rmdir(_paths.EXTENSION_IMAGES)
