"""Which of the files that a GPU pod needs are found to be missing."""

from types import SimpleNamespace

import pytest

from ansible_collections.gpuready.k8s.plugins.module_utils._facts import damage
from ansible_collections.gpuready.k8s.plugins.module_utils._facts.tree import Tree

VERSION = "550.90.07"
CUDA, NVML = (f"/usr/lib64/{name}.so.{VERSION}" for name in ("libcuda", "libnvidia-ml"))
FILES = {
    CUDA: "driver-cuda",
    NVML: "driver-libs",
    "/usr/bin/nvidia-ctk": "nvidia-container-toolkit",
    f"/usr/lib/libcuda.so.{VERSION}": "driver-32-bit",
    "/usr/bin/nvidia-settings": "settings",
}


class Running(Tree):
    def __init__(self, root):
        super().__init__(root)
        self.live = True

    def locate(self, path):
        return self.root + path


@pytest.fixture
def root(tmp_path):
    for path in FILES:
        file = tmp_path / path[1:]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("content")
        file.chmod(0o755 if "/bin/" in path else 0o644)
    for path in (CUDA, NVML):
        (tmp_path / path[1:].replace(VERSION, "1")).symlink_to(path.rpartition("/")[2])
    return tmp_path


def observe(root, monkeypatch, files=FILES):
    manager = SimpleNamespace(files=lambda *_: [(package, path) for path, package in files.items()])
    versions = {"nvidia-container-toolkit": "1.20.0", "libnvidia-compute-535": "535.309.01"}
    manager.installed = lambda *_: [{"name": name, "version": versions.get(name, VERSION)} for name in files.values()]
    monkeypatch.setattr(damage.managers, "of", lambda tree: manager)
    return damage.observe(Running(str(root)), {"in_container": False, "installed": {"version": VERSION}})


@pytest.mark.parametrize(
    ("path", "harm", "found"),
    [
        (CUDA, lambda file: file.unlink(), {CUDA: "driver-cuda"}),
        (NVML, lambda file: file.write_text(""), {NVML: "driver-libs"}),
        ("/usr/lib64/libcuda.so.1", lambda file: file.unlink(), {"libcuda.so.1": "driver-cuda"}),
        ("/usr/bin/nvidia-ctk", lambda file: file.chmod(0o644), {"/usr/bin/nvidia-ctk": "nvidia-container-toolkit"}),
        (f"/usr/lib/libcuda.so.{VERSION}", lambda file: file.unlink(), {}),
        ("/usr/bin/nvidia-settings", lambda file: file.unlink(), {}),
    ],
)
def test_what_pods_need_counts_and_nothing_else(root, monkeypatch, path, harm, found):
    assert observe(root, monkeypatch) == {}
    harm(root / path[1:])
    assert observe(root, monkeypatch) == found


def test_only_what_the_deployment_still_has_is_damaged_in_ostrees_store(root):
    (root / CUDA[1:]).unlink()
    (root / NVML[1:]).write_text("")
    (root / "deployment").symlink_to(".")
    found = dict.fromkeys([CUDA, NVML, "/usr/bin/nvidia-ctk", "libcuda.so.1"])
    facts = {"damage": found, "ostree": {"booted": {"path": "/deployment"}}}
    assert damage.in_store(Running(str(root)), facts) == [NVML]
    assert damage.in_store(Running(str(root)), {**facts, "ostree": None}) == []


def test_a_driver_without_packages(root, monkeypatch):
    assert observe(root, monkeypatch, {}) == {}
    (root / CUDA[1:]).unlink()
    assert observe(root, monkeypatch, {}) == {"libcuda.so.1": None}


def test_the_remains_of_an_earlier_driver_are_no_damage(root, monkeypatch):
    assert observe(root, monkeypatch, {"/usr/lib64/libcuda.so.535.309.01": "libnvidia-compute-535"}) == {}


def test_the_plugins_cdi_spec(root):
    tree, spec = Running(str(root)), root / "var/run/cdi/k8s.device-plugin.nvidia.com-gpu.json"
    assert damage.has_usable_plugin_spec(tree) is False
    spec.parent.mkdir(parents=True)
    spec.write_text(f'{{"containerEdits":{{"mounts":[{{"hostPath":"{CUDA}","containerPath":"/elsewhere"}}]}}}}')
    assert damage.has_usable_plugin_spec(tree) is True
    (root / CUDA[1:]).unlink()
    assert damage.has_usable_plugin_spec(tree) is False
