"""The files of a .run archive that a GPU node needs, and where they go.

They are all that NVIDIA's toolkit mounts into a container, where the toolkit looks for them. Raise `model.RECIPE` with
any change to them.
"""

from __future__ import annotations

import re
from pathlib import PurePosixPath

from ...module_utils._paths import PERSISTENCE_UNIT, VGPU_UNIT
from ...module_utils._rpm_writer import File
from .._errors import CollectionError
from .run_archive import Entry, Unpacked

UNIT_DIR = "/usr/lib/systemd/system"
_LIBRARY = re.compile(
    r"(?:CUDA|OPENCL|OPENGL|UTILITY|TLS|NVCUVID|ENCODEAPI|NVIFR|VDPAU|VGX|GRID|FLEXERA)(?:_LIB)?(_SYMLINK)?"
)
_X_MODULE = re.compile(r"(?:XMODULE|GLX_MODULE)_(?:SHARED_LIB|(SYMLINK))")
# Only nvidia-settings uses these.
_LEFT_OUT = re.compile(r"libnvidia-(?:gtk|wayland-client)")
# Distributions package these too. Ours get a suffix, and their links from ldconfig, so that no path is in two packages.
_EGL_PLATFORM, _EGL_SUFFIX = "libnvidia-egl-", ".gpuready"
_PROGRAMS = (
    "nvidia-smi", "nvidia-modprobe", "nvidia-persistenced", "nvidia-cuda-mps-control", "nvidia-cuda-mps-server",
    "nvidia-debugdump", "nvidia-bug-report.sh", "nvidia-gridd", "nvidia-xconfig",
)  # fmt: skip
_DATA = {
    "VULKAN_ICD_JSON": "/usr/share/vulkan",
    "GLVND_EGL_ICD_JSON": "/usr/share/glvnd/egl_vendor.d",
    # The distribution's are in /usr/share.
    "EGL_EXTERNAL_PLATFORM_JSON": "/etc/egl/egl_external_platform.d",
    "CUDA_ICD": "/etc/OpenCL/vendors",
    "OPENGL_DATA": "/usr/share/nvidia",
    "XORG_OUTPUTCLASS_CONFIG": "/usr/share/X11/xorg.conf.d",
}
_DATA_BY_NAME = {
    "LICENSE": "/usr/share/licenses/gpuready-nvidia-driver",
    "sandboxutils-filelist.json": "/usr/share/nvidia/files.d",
}
_ESSENTIAL = ("nvidia-smi", "libcuda.so.1", "libnvidia-ml.so.1")
_DAEMON = """\
[Unit]
Description={description}

[Service]
Type=forking
{more}ExecStart=/usr/bin/{program}
ExecStopPost=/bin/rm -rf /var/run/{program}

[Install]
WantedBy=multi-user.target
"""


def _path(entry: Entry, top: str, is_link: bool = False) -> str:
    """The entry's path under `top`, in the folder that the manifest names for it."""
    words = [word for word in entry.words[: -1 if is_link else None] if word != "NATIVE"]
    folder = words[0].strip("/") if words and ".." not in words[0] else ""
    return str(PurePosixPath(top, folder, PurePosixPath(entry.name).name))


def _libraries(source: Unpacked, kinds: re.Pattern[str], top: str) -> list[File]:
    files, links = {}, {}
    for entry in source.entries:
        kind = kinds.fullmatch(entry.kind)
        if not kind or "COMPAT32" in entry.words or _LEFT_OUT.match(entry.name) or ".." in entry.name:
            continue
        path = _path(entry, top, bool(kind[1])) + (_EGL_SUFFIX if entry.name.startswith(_EGL_PLATFORM) else "")
        if kind[1] and entry.words:
            links[path] = entry.words[-1]
        else:
            files[path] = File(path, 0o755, source=str(source.folder / entry.name.lstrip("/")))
    while ready := [path for path, target in links.items() if str(PurePosixPath(path).parent / target) in files]:
        files |= {path: File(path, link=links.pop(path)) for path in ready}
    return list(files.values())


def _units(programs: list[str], top: str) -> list[File]:
    daemons = {
        "nvidia-persistenced": (PERSISTENCE_UNIT, "NVIDIA persistence daemon", ""),
        "nvidia-gridd": (
            VGPU_UNIT,
            "NVIDIA vGPU licensing daemon",
            f"Environment=LD_LIBRARY_PATH={top}/nvidia/gridd\n",
        ),
    }
    return [
        File(f"{UNIT_DIR}/{unit}", data=_DAEMON.format(description=description, program=program, more=more).encode())
        for program, (unit, description, more) in daemons.items()
        if program in programs
    ]


def _data(source: Unpacked) -> list[File]:
    top, names = source.folder, {}
    for entry in (entry for entry in source.entries if entry.kind in _DATA and "/" not in entry.name):
        # Vulkan has one kind for drivers and layers, which its loader reads from different folders.
        folder = _DATA[entry.kind]
        names[_path(entry, folder) if entry.kind == "VULKAN_ICD_JSON" else f"{folder}/{entry.name}"] = entry.name
    for file in top.glob("firmware/*"):
        names[f"/usr/lib/firmware/nvidia/{source.version}/{file.name}"] = f"firmware/{file.name}"
    names |= {f"{folder}/{name}": name for name, folder in _DATA_BY_NAME.items() if (top / name).is_file()}
    return [File(path, source=str(top / name)) for path, name in names.items()]


def files(source: Unpacked, library_dir: str) -> list[File]:
    top = source.folder
    programs = [name for name in _PROGRAMS if (top / name).is_file()]
    # /usr/lib64 or /usr/lib: X's modules are not in a multiarch folder.
    x_modules = str(PurePosixPath(*PurePosixPath(library_dir).parts[:3], "xorg/modules"))
    found = [
        *_libraries(source, _LIBRARY, library_dir),
        *_libraries(source, _X_MODULE, x_modules),
        # Through nvidia-modprobe, the libraries make device nodes for a program that is not root.
        *(File(f"/usr/bin/{n}", 0o4755 if n == "nvidia-modprobe" else 0o755, source=str(top / n)) for n in programs),
        *_data(source),
        *_units(programs, library_dir),
    ]
    names = {PurePosixPath(file.path).name for file in found}
    absent = [PurePosixPath(file.source).name for file in found if file.source and not (top / file.source).is_file()]
    if missing := [*absent, *(name for name in _ESSENTIAL if name not in names)]:
        raise CollectionError(
            f"The archive of driver {source.version} lacks {', '.join(missing)}.", "Use NVIDIA's whole one."
        )
    return found
