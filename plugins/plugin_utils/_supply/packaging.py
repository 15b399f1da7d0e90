"""The packages of our own making."""

from __future__ import annotations

import re
import shlex
from pathlib import Path, PurePosixPath

from ...module_utils import _rpm_writer
from ...module_utils._rpm_writer import File, Package
from .._model.supply import Build, PackageFile
from . import deb_writer, user_space
from .run_archive import Unpacked

_OWN_FOLDER = re.compile("nvidia|OpenCL|vulkan|glvnd|egl|vdpau|xorg|X11")


def library_dir(kind: str, machine: str) -> str:
    return f"/usr/lib/{machine}-linux-gnu" if kind == "deb" else "/usr/lib64"


def _own_folders(files: list[File]) -> list[File]:
    """Unlike dpkg, RPM removes only the folders that a package lists."""
    parents = {str(parent) for file in files for parent in PurePosixPath(file.path).parents}
    return [File(folder, 0o755, is_folder=True) for folder in parents if _OWN_FOLDER.search(folder)]


def write(package_file: PackageFile, summary: str, files: list[File], path: Path, **more: dict[str, str]) -> None:
    files = files if package_file.kind == "deb" else [*files, *_own_folders(files)]
    package = Package(
        package_file.name,
        package_file.version,
        package_file.release,
        package_file.machine,
        summary,
        files,
        "NVIDIA",
        **more,
    )
    with path.open("wb") as target:
        (deb_writer if package_file.kind == "deb" else _rpm_writer).write(package, target, str(path.parent))


def write_driver(
    package_file: PackageFile, build: Build, source: Unpacked, modules: dict[str, bytes], path: Path
) -> None:
    """One package for the modules and the user space, so that the two cannot differ."""
    top = f"/usr/lib/modules/{build.kernel}"
    # Enterprise Linux's weak-modules would link what is in extra/ into other kernels.
    folder = "extra" if package_file.is_tied_to_kernel or package_file.kind == "deb" else "kernel/drivers/video"
    files = [File(f"{top}/{folder}/nvidia/{name}", data=data) for name, data in modules.items()]
    files += user_space.files(source, library_dir(package_file.kind, package_file.machine))
    # rpm-ostree runs depmod only for a new kernel. By the time of the removal, that kernel may have gone.
    index = (
        f"set -e\nif [ -e {shlex.quote(top)}/modules.dep ]; then depmod -a {shlex.quote(build.kernel)}; fi\nldconfig\n"
    )
    write(
        package_file,
        f"NVIDIA driver {build.version} with the {build.flavor} modules for kernel {build.kernel}",
        files,
        path,
        requires={"kernel-uname-r": build.kernel} if package_file.is_tied_to_kernel else {},
        scripts={"post": index, "postun": index},
    )
