"""A machine image's kernel, and what its seal removes."""

import pytest

from ansible_collections.gpuready.k8s.plugins.module_utils import _image
from ansible_collections.gpuready.k8s.plugins.module_utils._errors import NodeError
from ansible_collections.gpuready.k8s.plugins.module_utils._facts import image, system
from ansible_collections.gpuready.k8s.plugins.module_utils._facts.tree import Tree


def tree_with(folder, files):
    for path, text in {"etc/os-release": "ID=ubuntu\n", **files}.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return Tree(str(folder))


def test_the_kernel_is_the_newest_that_can_boot(tmp_path):
    kernels = ("6.8.0-9-generic", "6.8.0-60-generic")
    files = {f"lib/modules/{name}/modules.dep": "" for name in (*kernels, "6.8.0-99-generic")}
    files.update({f"boot/vmlinuz-{name}": "" for name in kernels})
    assert image._kernel(tree_with(tmp_path, files)) == "6.8.0-60-generic"


def test_headers_are_no_kernel(tmp_path):
    with pytest.raises(NodeError, match="The image has no kernel"):
        image._kernel(tree_with(tmp_path, {"lib/modules/6.8.0-60-generic/build/Makefile": ""}))


def test_its_compiler_is_in_its_config(tmp_path):
    config = 'CONFIG_CC_VERSION_TEXT="x86_64-linux-gnu-gcc-14 (Debian 14.2.0-19) 14.2.0"\n'
    assert system.kernel_compiler(tree_with(tmp_path, {"boot/config-6.12": config}), "6.12") == "gcc-14"


@pytest.fixture
def keys(tmp_path, monkeypatch):
    monkeypatch.setattr(_image, "DKMS_KEYS", {str(tmp_path / f"{n}.key"): str(tmp_path / f"{n}.pub") for n in "ab"})
    monkeypatch.setattr(_image, "OWN_KEYS", str(tmp_path / "own"))
    monkeypatch.setattr(_image, "RUN_DIR", str(tmp_path / "run"))
    monkeypatch.setattr(_image, "sync_system", list)
    monkeypatch.setattr(_image._kernel_module, "installed", {"6.8": {"version": "580.1"}}.get)
    return tmp_path


def test_only_the_key_that_our_build_made_goes_also_after_a_failed_run(keys):
    (keys / "a.key").touch()
    _image.note_keys()
    for name in ("b.key", "b.pub"):
        (keys / name).touch()
    (keys / "run").mkdir()
    for _ in range(2):
        _image.note_keys()
        _image.seal("6.8", "580.1")
        assert [path.name for path in keys.iterdir()] == ["a.key"]


@pytest.mark.parametrize(
    ("kernel", "words"), [("6.9", "no NVIDIA module for its kernel 6.9"), ("6.8", "driver 580.1 for")]
)
def test_another_module_or_none_fails(keys, kernel, words):
    with pytest.raises(NodeError, match=words):
        _image.seal(kernel, "595.1")
