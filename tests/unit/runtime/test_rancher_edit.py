import pytest

from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan.runtime import operator_toolkit

LAUNCHER = "/usr/local/sbin/nvidia-container-runtime"
CRI = 'plugins."io.containerd.grpc.v1.cri".containerd'


@pytest.fixture(params=["k3s", "rke2"])
def name(request, tree):
    name = request.param
    tree.MAIN = f"/var/lib/rancher/{name}/agent/etc/containerd/config.toml"
    tree.start(f"/var/lib/rancher/{name}/data/v1/bin/containerd", f"{name}-agent")
    generate(tree)
    return name


def drop_in(name):
    return f"/etc/rancher/{name}/config.yaml.d/zz-gpuready.yaml"


def generate(tree, default="runc", program=None):
    nvidia = f'[{CRI}.runtimes.nvidia.options]\nBinaryName = "{program}"\n' if program else ""
    tree.write(f'version = 2\n[{CRI}]\ndefault_runtime_name = "{default}"\n{nvidia}')


@pytest.mark.parametrize("release", ["1.6.20", "1.7.24"])
def test_only_their_own_settings_change(tree, name, release):
    before = tree.snapshot()
    edit = tree.apply(release)
    assert (edit.mode, edit.handler, set(edit.files)) == ("handler", "nvidia", {drop_in(name), LAUNCHER})
    assert tree.read(drop_in(name)).endswith("\ndefault-runtime: nvidia\n")
    generate(tree, "nvidia", LAUNCHER)
    assert not tree.plan(release).changed
    assert tree.apply(release, "absent").restart_needed
    generate(tree)
    assert tree.snapshot() == before


def test_cdi_needs_nothing_and_always_leaves_its_handler(tree, name):
    edit = tree.plan("2.0.4")
    assert (edit.mode, edit.handler, edit.changed) == ("cdi", None, False)
    assert set(tree.apply("2.0.4", always=True).files) == {drop_in(name), LAUNCHER}
    generate(tree, "nvidia", LAUNCHER)
    edit = tree.apply("2.0.4")
    assert (edit.files, edit.handler) == ({drop_in(name): None}, "nvidia")


@pytest.mark.usefixtures("name")
def test_refusals(tree):
    with pytest.raises(CollectionError, match="lacks the option default-runtime"):
        tree.plan("1.6.20", sets_default_runtime=False)
    generate(tree, "crun")
    with pytest.raises(CollectionError, match="pods would lose"):
        tree.plan("1.7.24")
    generate(tree, program="/usr/local/nvidia/toolkit/nvidia-container-runtime")
    assert operator_toolkit({"runtime": tree.observe("1.7.24")})
    with pytest.raises(CollectionError, match="prefers the GPU Operator's"):
        tree.plan("1.7.24")


@pytest.mark.usefixtures("name")
def test_someone_elses_program_is_never_replaced(tree):
    tree.write("#!/bin/sh\n", LAUNCHER)
    with pytest.raises(CollectionError, match="in the way"):
        tree.plan("1.7.24")
    assert not tree.plan("1.7.24", "absent").changed
