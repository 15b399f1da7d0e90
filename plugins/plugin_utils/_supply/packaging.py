"""The packages of our own making."""

from __future__ import annotations

import re
import shlex
from pathlib import Path, PurePosixPath

from ...module_utils import _rpm_writer
from ...module_utils._rpm_writer import File, Package
from .._model.supply import Build, Parcel
from . import deb_writer, user_space
from .run_archive import Unpacked

_OWN_FOLDER = re.compile("nvidia|OpenCL|vulkan|glvnd|egl|vdpau|xorg|X11")


def library_dir(kind: str, machine: str) -> str:
    return f"/usr/lib/{machine}-linux-gnu" if kind == "deb" else "/usr/lib64"


def _own_folders(files: list[File]) -> list[File]:
    """Unlike dpkg, RPM removes only the folders that a package lists."""
    parents = {str(parent) for file in files for parent in PurePosixPath(file.path).parents}
    return [File(folder, 0o755, is_folder=True) for folder in parents if _OWN_FOLDER.search(folder)]


def write(parcel: Parcel, summary: str, files: list[File], path: Path, **more: dict[str, str]) -> None:
    files = files if parcel.kind == "deb" else [*files, *_own_folders(files)]
    package = Package(parcel.name, parcel.version, parcel.release, parcel.machine, summary, files, "NVIDIA", **more)
    with path.open("wb") as target:
        (deb_writer if parcel.kind == "deb" else _rpm_writer).write(package, target, str(path.parent))


def write_driver(parcel: Parcel, build: Build, source: Unpacked, modules: dict[str, bytes], path: Path) -> None:
    """One package for the modules and the user space, so that the two cannot differ."""
    top = f"/usr/lib/modules/{build.kernel}"
    # Enterprise Linux's weak-modules would link what is in extra/ into other kernels.
    folder = "extra" if parcel.is_tied_to_kernel or parcel.kind == "deb" else "kernel/drivers/video"
    files = [File(f"{top}/{folder}/nvidia/{name}", data=data) for name, data in modules.items()]
    files += user_space.files(source, library_dir(parcel.kind, parcel.machine))
    # rpm-ostree runs depmod only for a new kernel. By the time of the removal, that kernel may have gone.
    index = (
        f"set -e\nif [ -e {shlex.quote(top)}/modules.dep ]; then depmod -a {shlex.quote(build.kernel)}; fi\nldconfig\n"
    )
    write(
        parcel,
        f"NVIDIA driver {build.version} with the {build.flavor} modules for kernel {build.kernel}",
        files,
        path,
        requires={"kernel-uname-r": build.kernel} if parcel.is_tied_to_kernel else {},
        scripts={"post": index, "postun": index},
    )
