"""The driver's package has what NVIDIA's toolkit looks for, where it looks."""

import shutil
import subprocess
from dataclasses import replace

import pytest
from toolkit_discovery import not_found

from ansible_collections.gpuready.k8s.plugins.module_utils._rpm_writer import File
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.supply import PackageFile
from ansible_collections.gpuready.k8s.plugins.plugin_utils._supply import packaging, run_archive, user_space
from ansible_collections.gpuready.k8s.plugins.plugin_utils._supply.run_archive import Entry
from lab.distro import runfile

V = "550.163.01"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    if not shutil.which("zstd"):
        pytest.skip("zstd is not installed")
    folder = tmp_path_factory.mktemp("archive")
    return run_archive.unpack(runfile.write_run(folder, folder, V), folder / "unpacked", V)


def paths(source, kind="rpm"):
    return {file.path for file in user_space.files(source, packaging.library_dir(kind, "x86_64"))}


def with_entry(source, name, kind, *words):
    (source.folder / name).write_text(name)
    return replace(source, entries=[*source.entries, Entry(name, kind, words)])


@pytest.mark.parametrize("kind", ["rpm", "deb"])
def test_the_toolkit_finds_all_that_it_looks_for(source, kind):
    assert not_found(paths(source, kind), V) == []


def test_a_vulkan_layer_is_not_taken_for_a_driver(source):
    assert sorted(path for path in paths(source) if "vulkan" in path) == [
        "/usr/share/vulkan/icd.d/nvidia_icd.json",
        "/usr/share/vulkan/implicit_layer.d/nvidia_layers.json",
    ]


def test_a_later_driver_gets_its_list_for_libnvidia_sandboxutils(source):
    before = paths(source)
    (source.folder / "sandboxutils-filelist.json").write_text("[]")
    assert paths(source) - before == {"/usr/share/nvidia/files.d/sandboxutils-filelist.json"}


@pytest.mark.parametrize(
    ("kind", "folder"),
    [("OPENGL_DATA", "/etc/cron.d"), ("OPENGL_DATA", "/usr/share/nvidia/../../../etc"), ("VULKAN_ICD_JSON", "../..")],
)
def test_a_manifest_cannot_put_data_outside_the_folder_of_its_kind(source, kind, folder):
    (added,) = paths(with_entry(source, "data", kind, folder)) - paths(source)
    assert added in ("/usr/share/nvidia/data", "/usr/share/vulkan/data")


@pytest.mark.skipif(not shutil.which("rpm"), reason="rpm is not installed")
def test_it_installs_beside_the_distributions_graphics_packages_and_leaves_no_folder(source, tmp_path):
    theirs = [
        "/usr/lib64/libnvidia-egl-wayland.so.1.1.13",
        "/usr/lib64/libnvidia-egl-wayland.so.1",
        "/usr/lib64/libnvidia-egl-gbm.so.1.1.1",
        "/usr/share/egl/egl_external_platform.d/10_nvidia_wayland.json",
        "/usr/share/egl/egl_external_platform.d/15_nvidia_gbm.json",
        *(f"/usr/lib64/{name}" for name in ("libEGL.so.1", "libGLX.so.0", "libOpenGL.so.0", "libOpenCL.so.1")),
    ]
    packages = {"theirs": [File(path, data=b"theirs") for path in theirs]}
    packages["ours"] = user_space.files(source, "/usr/lib64")
    rpm = ["rpm", "--root", tmp_path / "root", "--dbpath=/db", "--nodeps", "--noscripts"]
    for name, files in packages.items():
        packaging.write(PackageFile(name, V, "1", "x86_64", "rpm"), name, files, tmp_path / name)
        subprocess.run([*rpm, "--install", tmp_path / name], check=True)
    subprocess.run([*rpm, "--erase", *packages], check=True)
    left = {path.name for top in ("etc", "usr") for path in (tmp_path / "root" / top).rglob("*")}
    assert left <= {"bin", "lib", "lib64", "share", "firmware", "licenses", "systemd", "system"}
