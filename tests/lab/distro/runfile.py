"""The driver as NVIDIA's .run archives, and Fabric Manager's archives with their indexes.

tests/real/test_archive.py holds the manifest of 550.163.01 to NVIDIA's own, line by line.
"""

import hashlib
import json
import re
import shutil
import tempfile
from pathlib import Path

from lab.standins.labnode import elf

from . import module_source
from .rpms import Link, run, write_files
from .standins import kmod

ARCHIVES = "us.download.nvidia.com/tesla"
REDIST = "developer.download.nvidia.com/compute/nvidia-driver/redist"
BROKEN, GRID = "545.29.06", "550.90.07"
VERSIONS = [
    *("470.256.02", "535.129.03", "535.309.01", BROKEN, "550.163.01", "560.35.03", "570.211.01"),
    *("580.167.08", "580.173.02", "580.178.04", "595.71.05", "595.91.07"),
]
FABRIC_CONFIG = "/usr/share/nvidia/nvswitch/fabricmanager.cfg"

# The kinds of a library and of its links in .manifest, and their folder.
_CUDA = ("CUDA_LIB", "CUDA_SYMLINK", "/ ")
_OPENGL = ("OPENGL_LIB", "OPENGL_SYMLINK", "")
_UTILITY = ("UTILITY_LIB", "UTILITY_LIB_SYMLINK", "")
# A name without `.so` ends in the driver's version. Then come its module, and the suffixes of its chain of links.
_LIBRARIES = [
    ("libcuda", _CUDA, "gpgpu", [".1", ""]),
    ("libnvidia-ml", _CUDA, "nvml", [".1", ""]),
    ("libnvidia-ptxjitcompiler", _CUDA, "gpgpucomp", [".1", ""]),
    ("libnvidia-nvvm", _CUDA, "compiler", [".4", ""]),
    ("libnvidia-opencl", ("OPENCL_LIB", "OPENCL_LIB_SYMLINK", "/ "), "gpgpu", [".1"]),
    ("libOpenCL.so.1.0.0", ("OPENCL_WRAPPER_LIB", "OPENCL_WRAPPER_SYMLINK", "/ "), "gpgpu", [".1.0", ".1", ""]),
    ("libnvidia-cfg", _UTILITY, "xutils", [".1", ""]),
    ("libnvidia-gtk3", _UTILITY, "xutils", []),
    ("libnvidia-allocator", _UTILITY, "nvalloc", [".1", ""]),
    ("libnvcuvid", ("NVCUVID_LIB", "NVCUVID_LIB_SYMLINK", ""), "nvcuvid", [".1", ""]),
    ("libnvidia-encode", ("ENCODEAPI_LIB", "ENCODEAPI_LIB_SYMLINK", ""), "encodeapi", [".1", ""]),
    ("libvdpau_nvidia", ("VDPAU_LIB", "VDPAU_SYMLINK", "vdpau/ "), "vdpau", [".1"]),
    ("libnvidia-tls", ("TLS_LIB", "", "/ "), "opengl", []),
    ("libGLX_nvidia", _OPENGL, "opengl", [".0"]),
    ("libnvoptix", _OPENGL, "optix", [".1"]),
    ("libnvidia-egl-gbm.so.1.1.1", _OPENGL, "egl", []),
    ("libnvidia-egl-wayland.so.1.1.13", _OPENGL, "egl", []),
    ("libOpenGL.so.0", ("GLVND_LIB", "GLVND_SYMLINK", ""), "opengl", [""]),
    ("libGLX.so.0", ("GLX_CLIENT_LIB", "GLX_CLIENT_SYMLINK", ""), "opengl", [""]),
    ("libEGL.so.1.1.0", ("EGL_CLIENT_LIB", "EGL_CLIENT_SYMLINK", ""), "opengl", [".1", ""]),
]
_ALSO_32_BIT = ("libcuda", "libnvidia-ml", "libvdpau_nvidia")
_HEADER = """\
#! /bin/sh
skip={skip}
skip_decompress={skip_decompress}
size_decompress={size_decompress}
version_string={version}
TARGET_ARCH="x86_64"
target={name}
while [ $# -gt 0 ]; do
    case $1 in
    -x | --extract-only) extract=1 ;;
    --target) target=$2 && shift ;;
    *) extract= && break ;;
    esac
    shift
done
[ -n "$extract" ] || {{ echo 'lab: nvidia-installer has no stand-in' >&2; exit 99; }}
mkdir "$target" && tail -n +$skip "$0" | {program} -d | tar -xf - -C "$target"
exit
"""
_UNIT = """\
[Unit]
Description={description}
{order}
[Service]
Type=forking
{service}

[Install]
WantedBy=multi-user.target
"""
_GRIDD_UNIT = _UNIT.format(
    description="NVIDIA Grid Daemon",
    order="",
    service="ExecStart=/usr/bin/nvidia-gridd\nExecStopPost=/bin/rm -rf /var/run/nvidia-gridd",
)
_START_SCRIPT = f"""\
#!/bin/sh
[ "$*" != "--mode precheck" ] || exit 0
exec /usr/bin/nv-fabricmanager -c {FABRIC_CONFIG}
"""


def publish(dest, payload):
    """Returns the checksum of each .run archive by its name."""
    paths = [write_run(dest, payload, version) for version in VERSIONS] + [write_run(dest, payload, GRID, grid=True)]
    write_files(dest, {ARCHIVES.replace("tesla", "XFree86/Linux-x86_64"): Link("../tesla")})
    for version in VERSIONS:
        _write_fabric_manager(dest / REDIST, payload, version)
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}


def _branch(version):
    return int(version.split(".")[0])


def _pack(files, program, folder="."):
    with tempfile.TemporaryDirectory() as work:
        write_files(Path(work, "tree", folder), files)
        tar = ("tar", "--owner=0", "--group=0", "--use-compress-program", f"{program} -1")
        run(*tar, "-C", Path(work, "tree"), "-cf", Path(work, "packed"), folder)
        return Path(work, "packed").read_bytes()


def write_run(dest, payload, version, grid=False):
    name = f"NVIDIA-Linux-x86_64-{version}{'-grid' * grid}"
    entries = [*_libraries(version), *_programs(payload), *_data(version), *_sources(version, grid)]
    entries += _licensing(payload) if grid else []
    description = "NVIDIA Accelerated Graphics Driver for Linux-x86_64"
    header = [description, version, " ", " ".join([*kmod.NVIDIA, "nvidia-peermem"]), *" " * 4]
    files = {path: content for path, _, content in entries if content is not None}
    files[".manifest"] = "\n".join([*header, *(f"{path} {rest}" for path, rest, _ in entries)]) + "\n"

    program = "zstd" if _branch(version) >= 530 else "xz"
    decompressor = Path(shutil.which(program)).read_bytes() + b"\n"
    start, size = _HEADER.count("\n") + 1, decompressor.count(b"\n")
    script = _HEADER.format(
        skip=start + size, skip_decompress=start, size_decompress=size, version=version, name=name, program=program
    )
    path = dest / ARCHIVES / version / f"{name}.run"
    write_files(path.parent, {path.name: script.encode() + decompressor + _pack(files, program)})
    return path


def _libraries(version):
    """Each entry is a path, the rest of its line in .manifest, and its content. A link has only the line."""
    for name, (kind, link_kind, folder), module, suffixes in _LIBRARIES:
        file = name if ".so" in name else f"{name}.so.{version}"
        links = [name.partition(".so")[0] + ".so" + suffix for suffix in suffixes]
        native = elf.library(links[0] if links else re.sub(r"(\.so\.1)\..*", r"\1", file), version)
        copies = [("", "NATIVE", native), *([("./32/", "COMPAT32", "32-bit\n")] if name in _ALSO_32_BIT else [])]
        for prefix, arch, content in copies:
            yield prefix + file, f"0755 {kind} {arch} {folder}MODULE:{module}", content
            for link, target in zip(links, [file, *links], strict=False):
                yield link, f"0000 {link_kind} {arch} {folder}{target} MODULE:{module}", None
    yield "libvdpau_nvidia.so", f"0000 VDPAU_SYMLINK NATIVE / vdpau/libvdpau_nvidia.so.{version} MODULE:vdpau", None
    yield "nvidia-drm_gbm.so", "0000 GBM_BACKEND_LIB_SYMLINK NATIVE libnvidia-allocator.so.1 MODULE:nvalloc", None
    glx = f"libglxserver_nvidia.so.{version}"
    yield glx, "0755 GLX_MODULE_SHARED_LIB extensions MODULE:opengl", elf.library(glx, version)
    yield "libglxserver_nvidia.so", f"0000 GLX_MODULE_SYMLINK extensions/ {glx} MODULE:opengl", None
    yield "nvidia_drv.so", "0755 XMODULE_SHARED_LIB drivers/ MODULE:xdriver", elf.library("nvidia_drv.so", version)
    if _branch(version) >= 580:
        nvvm = "libnvidia-nvvm70.so.4"
        yield nvvm, "0755 CUDA_LIB NATIVE / MODULE:compiler", elf.library(nvvm, version)


def _program(payload, name):
    absent = f"#!/bin/sh\necho 'lab: {name} has no stand-in' >&2\nexit 99\n"
    return (payload / name).read_text() if (payload / name).exists() else absent


def _programs(payload):
    modules = {
        "nvidia-smi": "nvml",
        "nvidia-debugdump": "nvml",
        "nvidia-persistenced": "nvpd",
        "nvidia-cuda-mps-control": "gpgpu",
        "nvidia-cuda-mps-server": "gpgpu",
        "nvidia-bug-report.sh": "installer",
        "nvidia-settings": "xutils",
        "nvidia-xconfig": "xutils",
    }
    for name, module in modules.items():
        yield name, f"0755 UTILITY_BINARY MODULE:{module}", _program(payload, name)
    yield "nvidia-modprobe", "04755 NVIDIA_MODPROBE /usr/bin/ MODULE:installer", _program(payload, "nvidia-modprobe")
    yield "nvidia-installer", "0755 INSTALLER_BINARY MODULE:installer", _program(payload, "nvidia-installer")


def _firmware(version):
    return ["gsp_tu10x.bin", "gsp_ga10x.bin"] if _branch(version) > 520 else ["gsp.bin"]


def _data(version):
    for name in _firmware(version):
        yield f"firmware/{name}", "0444 FIRMWARE INHERIT_PATH_DEPTH:1 MODULE:gsp", bytes(range(256)) * 64
    yield "LICENSE", "0444 DOCUMENTATION NVIDIA_GLX-1.0/ MODULE:installer", "The lab's stand-in.\n"
    yield "nvidia.icd", "0444 CUDA_ICD MODULE:gpgpu", "libnvidia-opencl.so.1\n"
    yield "nvidia_icd.json", "0644 VULKAN_ICD_JSON icd.d/ MODULE:opengl", "{}\n"
    yield "10_nvidia.json", "0644 GLVND_EGL_ICD_JSON MODULE:opengl", "{}\n"
    yield "nvidia_layers.json", "0644 VULKAN_ICD_JSON implicit_layer.d/ MODULE:opengl", "{}\n"
    yield "10_nvidia_wayland.json", "0644 EGL_EXTERNAL_PLATFORM_JSON MODULE:egl", "{}\n"
    yield "15_nvidia_gbm.json", "0644 EGL_EXTERNAL_PLATFORM_JSON MODULE:egl", "{}\n"
    yield "nvidia-drm-outputclass.conf", "0444 XORG_OUTPUTCLASS_CONFIG MODULE:xdriver", "# For X.\n"
    yield f"nvidia-application-profiles-{version}-rc", "0444 APPLICATION_PROFILE / MODULE:opengl", "{}\n"
    yield "systemd/system/nvidia-suspend.service", "0444 SYSTEMD_UNIT MODULE:installer", "[Unit]\n"
    yield "nvngx.dll", "0755 WINE_LIB NATIVE MODULE:ngx", "For Wine.\n"
    if _branch(version) >= 535:
        yield "nvoptix.bin", "0444 OPENGL_DATA /usr/share/nvidia MODULE:optix", bytes(range(256))


def _sources(version, grid):
    flavors = {"kernel": "NVIDIA"} | ({"kernel-open": "Dual MIT/GPL"} if _branch(version) >= 515 else {})
    for folder, terms in flavors.items():
        fields = f"firmware=nvidia/{version}/{_firmware(version)[0]}\nversion={version}\nlicense={terms}\n"
        files = module_source.files(version, folder == "kernel-open") | {"modinfo": fields + "grid=1\n" * grid}
        if version == BROKEN:
            files["errors"] = kmod.COMPILER_ERROR.partition("make:")[0]
        for name, text in files.items():
            yield f"{folder}/{name}", "0644 KERNEL_MODULE_SRC INHERIT_PATH_DEPTH:1 MODULE:resman", text


def _licensing(payload):
    yield "nvidia-gridd", "0755 UTILITY_BINARY MODULE:vgpu", _program(payload, "nvidia-gridd")
    yield "gridd.conf.template", "0444 EXPLICIT_PATH /etc/nvidia/ MODULE:vgpu", "#FeatureType=0\n"
    unit = "init-scripts/systemd/nvidia-gridd.service"
    yield unit, "0444 EXPLICIT_PATH /usr/lib/nvidia/systemd/ MODULE:vgpu", _GRIDD_UNIT


def fabric_manager_files(payload, version):
    """By their paths in the archive."""
    service = f"ExecStart=/usr/bin/nv-fabricmanager -c {FABRIC_CONFIG}"
    files = {
        "bin/nv-fabricmanager": _program(payload, "nv-fabricmanager").replace("@VERSION@", version),
        "bin/nvswitch-audit": _program(payload, "nvswitch-audit"),
        "etc/fabricmanager.cfg": "DAEMONIZE=1\nTOPOLOGY_FILE_PATH=/usr/share/nvidia/nvswitch\n",
        "share/nvidia/nvswitch/dgxa100_hgxa100_topology": bytes(range(256)),
    }
    if _branch(version) >= 570:
        script = "/usr/bin/nvidia-fabricmanager-start.sh"
        files[script.removeprefix("/usr/")] = _START_SCRIPT
        service = f"ExecStartPre={script} --mode precheck\nExecStart={script} --mode start"
    files["systemd/nvidia-fabricmanager.service"] = _UNIT.format(
        description="NVIDIA fabric manager service",
        order="After=network-online.target\nRequires=network-online.target\n",
        service=f"PIDFile=/run/nvidia-fabricmanager/nv-fabricmanager.pid\n{service}",
    )
    return files


def _write_fabric_manager(top, payload, version):
    name = f"fabricmanager-linux-x86_64-{version}-archive"
    files = fabric_manager_files(payload, version)
    files |= {"lib/libnvfm.so.1": f"version={version}\n", "lib/libnvfm.so": Link("libnvfm.so.1")}
    files |= {"include/nv_fm_agent.h": "", "LICENSE": "The lab's stand-in.\n"}
    data, path = _pack(files, "xz", name), f"fabricmanager/linux-x86_64/{name}.tar.xz"
    sums = {kind: hashlib.new(kind, data).hexdigest() for kind in ("sha256", "md5")}
    entry = {"name": "NVIDIA Fabric Manager", "license": "NVIDIA Driver", "version": version}
    entry["linux-x86_64"] = {"relative_path": path, **sums, "size": str(len(data))}
    write_files(top, {path: data, f"redistrib_{version}.json": json.dumps({"fabricmanager": entry}, indent=4)})
