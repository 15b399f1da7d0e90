"""From a .run archive to packages that the real rpm and dpkg accept."""

import io
import lzma
import shutil
import subprocess
import tarfile

import pytest
import zstandard

from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.supply import Build, PackageFile
from ansible_collections.gpuready.k8s.plugins.plugin_utils._supply import packaging, run_archive

V, KERNEL = "580.178.04", "6.1.0-47-amd64"
ENTRIES = f"""\
libcuda.so.{V} 0755 CUDA_LIB NATIVE / MODULE:gpgpu
libcuda.so 0000 CUDA_SYMLINK NATIVE / libcuda.so.1 MODULE:gpgpu
libcuda.so.1 0000 CUDA_SYMLINK NATIVE / libcuda.so.{V} MODULE:gpgpu
./32/libcuda.so.{V} 0755 CUDA_LIB COMPAT32 / MODULE:gpgpu
libnvidia-ml.so.{V} 0755 UTILITY_LIB NATIVE MODULE:nvml
libnvidia-ml.so.1 0000 UTILITY_LIB_SYMLINK NATIVE libnvidia-ml.so.{V} MODULE:nvml
libnvidia-gtk3.so.{V} 0755 UTILITY_LIB NATIVE MODULE:utility
libEGL.so.{V} 0755 EGL_CLIENT_LIB NATIVE MODULE:egl
libFlxCore64.so 0755 FLEXERA_LIB nvidia/gridd/ MODULE:grid
nvidia-smi 0755 UTILITY_BINARY MODULE:nvml
nvidia-modprobe 04755 NVIDIA_MODPROBE /usr/bin/ MODULE:installer
firmware/gsp_tu10x.bin 0444 FIRMWARE INHERIT_PATH_DEPTH:1 MODULE:gsp
"""


def archive(path, compress=lzma.compress, without=None, more=None):
    files = {line.split()[0]: line.encode() for line in ENTRIES.splitlines() if "SYMLINK" not in line}
    files |= {".manifest": (f"NVIDIA\n{V}\n" + " \n" * 6 + ENTRIES).encode(), **(more or {})}
    tar = io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w") as packed:
        for name, data in (item for item in files.items() if item[0] != without):
            entry = tarfile.TarInfo(f"./{name}")
            entry.size = len(data)
            packed.addfile(entry, io.BytesIO(data))
    path.write_bytes(b"#!/bin/sh\nskip=4\nexit 1\n" + compress(tar.getvalue()))
    return path


def package(folder, kind, **changes):
    source = run_archive.unpack(archive(folder / "driver.run", **changes), folder / "unpacked", V)
    build = Build("debian", KERNEL, "x86_64", V, "open", "driver.run")
    package_file = PackageFile(
        "gpuready-nvidia-driver", V, "open.1", "x86_64", kind, build, None, is_tied_to_kernel=True
    )
    packaging.write_driver(package_file, build, source, {"nvidia.ko": b"module"}, folder / package_file.filename)
    return folder / package_file.filename


@pytest.mark.parametrize("compress", [lzma.compress, zstandard.compress])
@pytest.mark.parametrize(("kind", "libraries"), [("rpm", "usr/lib64"), ("deb", "usr/lib/x86_64-linux-gnu")])
def test_the_real_tools_install_what_a_server_needs(tmp_path, compress, kind, libraries):
    path, root = package(tmp_path, kind, compress=compress), tmp_path / "root"
    command = {
        "rpm": ["rpm", "--root", root, "--install", "--nodeps", "--noscripts", path],
        "deb": ["dpkg-deb", "-x", path, root],
    }[kind]
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    subprocess.run(command, check=True)
    found = {str(file.relative_to(root / libraries)) for file in (root / libraries).rglob("lib*")}
    versioned = {f"{name}.so.{end}" for name in ("libcuda", "libnvidia-ml") for end in (V, 1)}
    assert found == {*versioned, "libcuda.so", "nvidia/gridd/libFlxCore64.so"}
    assert b"CUDA_LIB NATIVE" in (root / libraries / "libcuda.so").read_bytes()
    assert (root / f"usr/lib/modules/{KERNEL}/extra/nvidia/nvidia.ko").read_bytes() == b"module"
    assert (root / f"usr/lib/firmware/nvidia/{V}/gsp_tu10x.bin").exists()
    assert (root / "usr/bin/nvidia-modprobe").stat().st_mode & 0o7777 == 0o4755
    if kind == "rpm":
        assert f"kernel-uname-r = {KERNEL}" in subprocess.check_output(["rpm", "-qpR", path], text=True)
        subprocess.run(["rpm", "--root", root, "--erase", "--noscripts", "gpuready-nvidia-driver"], check=True)
        assert list(root.glob("usr/**/*nvidia*")) == []


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"compress": lambda data: lzma.compress(data)[:300]}, "not a whole NVIDIA driver archive"),
        ({"compress": lambda data: zstandard.compress(data)[:300]}, "not a whole NVIDIA driver archive"),
        ({"without": ".manifest"}, "it has no .manifest"),
        ({"without": "nvidia-smi"}, "lacks nvidia-smi"),
        ({"without": f"libcuda.so.{V}"}, f"lacks libcuda.so.{V}"),
        ({"more": {"../outside": b""}}, "holds the path"),
        ({"more": {".manifest": b"NVIDIA\n550.90.07\n" + b" \n" * 7}}, f"holds driver 550.90.07, and not {V}"),
    ],
)
def test_a_bad_archive_is_refused(tmp_path, changes, words):
    with pytest.raises(CollectionError, match=words):
        package(tmp_path, "rpm", **changes)
    assert not (tmp_path / "outside").exists()


def test_an_error_page_is_no_archive(tmp_path):
    (tmp_path / "driver.run").write_text("<html>404</html>")
    with pytest.raises(CollectionError, match="does not say where the files begin"):
        run_archive.unpack(tmp_path / "driver.run", tmp_path / "unpacked", V)
