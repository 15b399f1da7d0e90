"""The driver's files and the hooks that NVIDIA's nvcdi library puts into every CDI spec."""

import os
from pathlib import Path

from labnode import elf, nvml

PROGRAMS = (
    "nvidia-smi", "nvidia-debugdump", "nvidia-persistenced", "nvidia-cuda-mps-control", "nvidia-cuda-mps-server",
    "nvidia-imex", "nvidia-imex-ctl",
)  # fmt: skip
_CONFIGS = (
    "glvnd/egl_vendor.d/10_nvidia.json", "egl/egl_external_platform.d/15_nvidia_gbm.json",
    "egl/egl_external_platform.d/10_nvidia_wayland.json", "egl/egl_external_platform.d/09_nvidia_wayland2.json",
    "nvidia/nvoptix.bin", "X11/xorg.conf.d/10-nvidia.conf", "X11/xorg.conf.d/nvidia-drm-outputclass.conf",
    "OpenCL/vendors/nvidia.icd",
)  # fmt: skip
# A container gets these under /etc, wherever they are.
_VULKAN = (
    "vulkan/icd.d/nvidia_icd.json", "vulkan/icd.d/nvidia_layers.json", "vulkan/implicit_layer.d/nvidia_layers.json",
    "vulkan/icd.d/nvidia_icd.x86_64.json",
)  # fmt: skip
_PROGRAM_DIRS = ("usr/local/sbin", "usr/local/bin", "usr/sbin", "usr/bin", "sbin", "bin")
_CONFIG_DIRS = ("etc", "usr/local/share", "usr/share")
_LIBRARY_DIRS = (*nvml.LIBRARY_DIRS, nvml.DEBIAN_DIR)
_XORG_DIRS = [f"usr/{lib}/xorg/modules/{kind}" for lib in ("lib", "lib64") for kind in ("drivers", "extensions")]


class Driver:
    """`root` is where this process sees it. Paths are given as below that root, and `log` takes a level and a line."""

    def __init__(self, root, version, log):
        self._root, self._version, self._log = Path(root), version, log
        log("info", f"Using driver version {version}")
        homes = list(dict.fromkeys(str(path.parent)[1:] for path in self._find(f"lib*.so.{version}", _LIBRARY_DIRS)))
        patterns = (f"*.so.{version}", f"vdpau/*.so.{version}", "libnvidia-nvvm70.so.*")
        self.homes = [f"/{home}" for home in homes]
        self.libraries = [path for pattern in patterns for path in self._find(pattern, homes)]
        egl = [f"libnvidia-egl-{name}.so.*.*" for name in ("gbm", "wayland", "wayland2")]
        self._graphics = [path for pattern in egl for path in self._locate(pattern, _LIBRARY_DIRS)]
        for name in ("nvidia_drv.so", f"libglxserver_nvidia.so.{version}"):
            self._graphics += self._locate(name, _XORG_DIRS)[:1]

    def _seen(self, path):
        return self._root / path.relative_to("/")

    def _find(self, pattern, folders):
        """A link is followed as this process sees it, so an absolute one leaves the root."""
        found = (path for folder in folders for path in sorted((self._root / folder).glob(pattern)) if path.exists())
        return ["/" / path.relative_to(self._root) for path in found]

    def _locate(self, pattern, folders):
        if not (found := self._find(pattern, folders)):
            self._log("warning", f"Could not locate {pattern}: {pattern}: not found")
        return found

    def mounts(self):
        """Each file's path in a container, by its path below the root."""
        files = [*self.libraries, *self._graphics, *self._locate(f"nvidia/{self._version}/gsp*.bin", ["lib/firmware"])]
        files += [path for name in _CONFIGS for path in self._locate(name, _CONFIG_DIRS)]
        for name in PROGRAMS:
            files += [path for path in self._locate(name, _PROGRAM_DIRS) if os.access(self._seen(path), os.X_OK)][:1]
        found = {path: path for path in files}
        found |= {path: Path("/etc", name) for name in _VULKAN for path in self._locate(name, _CONFIG_DIRS)[:1]}
        for path, inside in found.items():
            self._log("info", f"Selecting {self._seen(path)} as {inside}")
        return found

    def _library_links(self, library):
        """Targets and names. Apart from two, a container gets only the links that the host has."""
        if library.name.startswith("libcuda.so."):
            yield "libcuda.so.1", "libcuda.so"
        if library.name.startswith("libGLX_nvidia.so."):
            yield library.name, "libGLX_indirect.so.0"
        source = self._seen(library)
        if soname := elf.soname(source):
            pairs = ((library.name, soname), (soname, soname.partition(".so")[0] + ".so"))
            yield from ((target, name) for target, name in pairs if source.with_name(name).is_symlink())
        else:
            self._log("warning", f"Failed to get soname symlinks for {source}: bad magic number")

    def _graphics_links(self, library):
        if library.name.startswith("libnvidia-allocator.so."):
            yield "../libnvidia-allocator.so.1", "gbm/nvidia-drm_gbm.so"
        if library.name.startswith("libglxserver_nvidia.so."):
            yield library.name, "libglxserver_nvidia.so"

    def hooks(self, ldconfig):
        """The arguments of each."""

        def symlinks(paths, links_of):
            links = dict.fromkeys(
                f"{target}::{path.parent / name}" for path in paths for target, name in links_of(path)
            )
            return [["create-symlinks", *(word for link in links for word in ("--link", link))]] if links else []

        folders = dict.fromkeys(str(path.parent) for path in self.libraries)
        return [
            *symlinks([*self.libraries, *self._graphics], self._graphics_links),
            *symlinks(self.libraries, self._library_links),
            ["enable-cuda-compat", f"--host-driver-version={self._version}"],
            [
                "update-ldcache",
                *(["--ldconfig-path", ldconfig] if ldconfig else []),
                *(word for folder in folders for word in ("--folder", folder)),
            ],
            ["disable-device-node-modification"],
            ["update-application-profile"],
        ]
