import os
import shutil
import subprocess

import pytest

from ansible_collections.gpuready.k8s.plugins.module_utils import _paths, _unloading
from ansible_collections.gpuready.k8s.plugins.module_utils._errors import NodeError
from ansible_collections.gpuready.k8s.plugins.module_utils._flatcar import downloads


@pytest.mark.parametrize(
    ("listing", "busy"),
    [
        ("nouveau 2285568 0 - Live 0x0\nvideo 73728 1 nouveau, Live 0x0\n", []),
        ("nouveau 2285568 1 - Live 0x0\n", ["nouveau"]),
        ("nvidia_uvm 1 0 - Live 0x0 (POE)\nnvidia 1 2 nvidia_uvm,nvidia_modeset, Live 0x0 (POE)\n", []),
        ("nvidia_uvm 1 2 - Live 0x0 (POE)\nnvidia 1 19 nvidia_uvm, Live 0x0 (POE)\n", ["nvidia_uvm", "nvidia"]),
        ("nvidia 1 1 gdrdrv, Live 0x0 (POE)\n", ["nvidia"]),
        # A kernel that cannot unload modules.
        ("nouveau 2285568 - - Live 0x0\n", ["nouveau"]),
    ],
)
def test_which_modules_are_in_use(listing, busy):
    assert _unloading.in_use(listing) == busy


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in (
        "TOOLKIT_TREES",
        "TOOLKIT_EXTENSION_LINK",
        "EXTENSION_IMAGES",
        "EXTENSION_LINKS",
        "DOWNLOADED_EXTENSIONS",
    ):
        monkeypatch.setattr(_paths, name, str(tmp_path / name))
    monkeypatch.setattr(downloads, "sync_system", lambda: None)
    return tmp_path


@pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="needs dpkg-deb")
@pytest.mark.parametrize("compression", ["gzip", "xz"])
def test_a_real_package_becomes_an_extension(home, compression):
    for name in ("usr/bin/nvidia-ctk", "usr/lib/x86_64-linux-gnu/libnvidia-container.so.1", "etc/nvidia/config"):
        (home / "source" / name).parent.mkdir(parents=True)
        (home / "source" / name).write_text("odd")
    (home / "source/DEBIAN").mkdir()
    (home / "source/DEBIAN").chmod(0o755)
    (home / "source/DEBIAN/control").write_text(
        "Package: a1\nVersion: 1\nArchitecture: all\nMaintainer: a\nDescription: a\n"
    )
    subprocess.run(
        ["dpkg-deb", "--root-owner-group", f"-Z{compression}", "--build", "source", "a.deb"], cwd=home, check=True
    )
    dest = home / "TOOLKIT_TREES/1.20.0"
    for _ in range(2):
        downloads.unpack_toolkit([str(home / "a.deb")], str(dest))
    assert sorted(str(path.relative_to(dest.parent)) for path in dest.parent.rglob("*") if path.is_file()) == [
        "1.20.0/usr/bin/nvidia-ctk",
        "1.20.0/usr/lib/extension-release.d/extension-release.gpuready-toolkit",
        "1.20.0/usr/lib64/libnvidia-container.so.1",
    ]


def test_another_file_is_named_and_leaves_nothing(home):
    (home / "a.deb").write_text("<html>")
    with pytest.raises(NodeError, match=r"a\.deb is no Debian package"):
        downloads.unpack_toolkit([str(home / "a.deb")], str(home / "TOOLKIT_TREES/1.20.0"))
    assert os.listdir(home / "TOOLKIT_TREES") == []


def test_only_images_that_we_have_downloaded_and_no_link_names_go(home):
    names = [f"flatcar-nvidia-drivers-{name}" for name in ("570", "570-open", "550")]
    for folder in ("EXTENSION_IMAGES", "EXTENSION_LINKS"):
        (home / folder).mkdir()
    for path in (f"{name}-{version}.raw" for name in names for version in ("4593.2.4", "4593.2.5")):
        (home / "EXTENSION_IMAGES" / path).touch()
    (home / "DOWNLOADED_EXTENSIONS").write_text(f"{names[0]}.raw\n{names[1]}.raw\n")
    (home / "EXTENSION_LINKS" / f"{names[1]}.raw").symlink_to("any")
    downloads.drop_unused()
    assert {path.rpartition("-")[0] for path in os.listdir(home / "EXTENSION_IMAGES")} == set(names[1:])
