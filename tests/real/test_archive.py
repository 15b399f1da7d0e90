"""NVIDIA's own archive, held against our pin, the lab's stand-in, and a kernel that it does not know."""

import pytest

from ansible_collections.gpuready.k8s.plugins.plugin_utils._data import pins
from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._supply import run_archive, user_space
from ansible_collections.gpuready.k8s.plugins.plugin_utils._supply.cache import digest
from lab.distro import module_source, runfile
from real.archive import TOO_NEW_KERNEL
from real.builder import Builder
from real.controller import package
from real.run_file import DRIVER, NAME, run_file


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    return run_archive.unpack(run_file(), tmp_path_factory.mktemp("real"), DRIVER)


def manifest(source):
    return (source.folder / ".manifest").read_text().splitlines()


def test_it_has_the_pinned_checksum():
    assert digest(run_file()) == pins.DRIVER_SHA256[NAME]


def test_each_line_of_the_stand_ins_manifest_is_nvidias(real, tmp_path):
    stand_in = run_archive.unpack(runfile.write_run(tmp_path, tmp_path, DRIVER), tmp_path / "unpacked", DRIVER)
    own = [line for line in manifest(stand_in)[8:] if line not in manifest(real)]
    # The source of the stand-in's modules has names of its own, and is listed as NVIDIA's is.
    (listing,) = (line.partition(" ")[2] for line in manifest(real) if line.startswith("kernel/nvidia/nv.c "))
    names = {*module_source.files(DRIVER, is_open=False), "modinfo"} - {"Makefile", "Kbuild"}
    assert set(own) == {f"{folder}/{name} {listing}" for folder in ("kernel", "kernel-open") for name in names}
    assert [line.split() for line in manifest(stand_in)[:8]] == [line.split() for line in manifest(real)[:8]]


def test_every_library_of_the_drivers_version_is_packaged_but_those_of_nvidia_settings(real):
    """The toolkit mounts them by that pattern."""
    packaged = {file.source for file in user_space.files(real, "/usr/lib64")}
    native = (entry.name for entry in real.entries if "NATIVE" in entry.words and entry.name.endswith(f".so.{DRIVER}"))
    left_out = [name for name in native if str(real.folder / name) not in packaged]
    assert sorted(left_out) == [f"libnvidia-{name}.so.{DRIVER}" for name in ("gtk2", "gtk3", "wayland-client")]


def test_a_compile_failure_is_reported_by_its_error(tmp_path):
    with pytest.raises(CollectionError) as refusal:
        package(tmp_path, Builder(), TOO_NEW_KERNEL, "open")
    print(refusal.value)
    assert "too few arguments to function 'pci_resize_resource'" in refusal.value.cause
    assert len(str(refusal.value).splitlines()) < 10
    (log,) = tmp_path.glob(f"*{TOO_NEW_KERNEL}*.log")
    assert str(log) in refusal.value.fix
