"""What NVIDIA's container toolkit looks for on a host, of all that a .run archive of branch 550 has.

From its internal/discover/graphics.go and pkg/nvcdi/driver-nvml.go, as of 1.20.0, and nvidia-xconfig from after it.
"""

from pathlib import PurePosixPath

_LIBRARIES = ("/usr/lib64", "/usr/lib/x86_64-linux-gnu")
_X_MODULES = [f"/usr/{lib}/xorg/modules/{part}" for lib in ("lib", "lib64") for part in ("drivers", "extensions")]
_WANTED = {
    _LIBRARIES: (
        "libcuda.so.{version}",
        "libnvidia-ml.so.{version}",
        "libnvidia-allocator.so.{version}",
        "libnvidia-encode.so.{version}",
        "libnvoptix.so.{version}",
        "vdpau/libvdpau_nvidia.so.{version}",
        "libnvidia-egl-gbm.so.*.*",
        "libnvidia-egl-wayland.so.*.*",
    ),
    tuple(_X_MODULES): ("nvidia_drv.so", "libglxserver_nvidia.so.{version}"),
    ("/etc", "/usr/local/share", "/usr/share"): (
        "glvnd/egl_vendor.d/10_nvidia.json",
        "egl/egl_external_platform.d/15_nvidia_gbm.json",
        "egl/egl_external_platform.d/10_nvidia_wayland.json",
        "nvidia/nvoptix.bin",
        "X11/xorg.conf.d/nvidia-drm-outputclass.conf",
        "OpenCL/vendors/nvidia.icd",
        "vulkan/icd.d/nvidia_icd.json",
        "vulkan/implicit_layer.d/nvidia_layers.json",
    ),
    ("/usr/bin",): (
        "nvidia-smi",
        "nvidia-debugdump",
        "nvidia-persistenced",
        "nvidia-cuda-mps-control",
        "nvidia-cuda-mps-server",
        "nvidia-xconfig",
    ),
    ("/usr/lib/firmware",): ("nvidia/{version}/gsp*.bin",),
}


def not_found(paths, version):
    """The patterns that none of these absolute paths matches."""
    return [
        pattern
        for folders, patterns in _WANTED.items()
        for pattern in (pattern.format(version=version) for pattern in patterns)
        if not any(PurePosixPath(path).match(f"{folder}/{pattern}") for folder in folders for path in paths)
    ]
