"""containerd configs as Kubespray, k0s, MicroK8s and NVIDIA's toolkit write them."""

import pytest
import tomllib

from ansible_collections.gpuready.k8s.plugins.plugin_utils._doctor import wiring
from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan.runtime import operator_toolkit
from ansible_collections.gpuready.k8s.plugins.plugin_utils._runtime.launcher import low_level_runtime_of

DROP_IN = "/etc/containerd/conf.d/99-nvidia.toml"
K0S = "/etc/k0s/containerd.toml"
MICROK8S = "/var/snap/microk8s/current/args/containerd.toml"
TEMPLATE = MICROK8S.replace(".toml", "-template.toml")
CRI = 'plugins."io.containerd.grpc.v1.cri"'
RUNTIMES = f"{CRI}.containerd.runtimes"
TYPE = 'runtime_type = "io.containerd.runc.v2"'
RUNC = f'version = 2\n[{RUNTIMES}.runc]\n{TYPE}\noptions = {{ binaryName = "/opt/runc", systemdCgroup = true }}\n'


@pytest.fixture
def node(tree, shared_data):
    def lay_out(name, path=None):
        folder = shared_data / "field-configs" / name
        for file in folder.rglob("*.toml"):
            tree.write(file.read_text().replace("@ROOT@", ""), f"/{file.relative_to(folder)}")
        tree.path = path or tree.path
        return tree

    return lay_out


def handler(tree, path=None, name="nvidia"):
    (cri,) = tomllib.loads(tree.read(path).removeprefix("\ufeff"))["plugins"].values()
    return cri["containerd"]["runtimes"][name]


@pytest.mark.parametrize(
    ("name", "release", "always"),
    [
        ("kubespray-lowercase-1.6", "1.6.20", False),
        ("kubespray-lowercase-2.0", "2.0.3", True),
        ("kubespray-after-operator-2.0", "2.0.3", True),
        ("kubespray-after-operator-2.0", "2.0.3", False),
    ],
)
def test_kubesprays_handler_names_one_program(node, name, release, always):
    tree = node(name)
    before = tree.snapshot()
    assert operator_toolkit({"runtime": tree.observe(release)}) == ("operator" in name)
    tree.apply(release, always=always)
    assert handler(tree)["options"] == {"BinaryName": tree.LAUNCHER, "systemdCgroup": True}
    assert low_level_runtime_of(tree.read(tree.LAUNCHER)) == "/usr/local/bin/runc"
    assert wiring.of(tree.observe(release), {}).systemd_cgroup == {"runc": True, "nvidia": True}
    tree.apply(release, "absent")
    assert tree.snapshot() == before


@pytest.mark.parametrize(
    "options",
    [
        'options = { binaryname = "/a", SystemdCgroup = false, BinaryName = "/b" }\n',
        "options.binaryName = '/a'\noptions.SystemdCgroup = false # mine\noptions.BinaryName = '/b'",
        f'[{RUNTIMES}.nvidia.options]\nBINARYNAME = """\n/a"""\nSystemdCgroup = false\n',
    ],
)
def test_an_adopted_handler_keeps_no_other_spelling(tree, options, spell):
    original = spell(f"{RUNC}[{RUNTIMES}.nvidia]\n{TYPE}\n{options}")
    tree.write(original)
    tree.apply("1.6.20")
    assert handler(tree)["options"] == {"BinaryName": tree.LAUNCHER, "systemdCgroup": True}
    tree.apply("1.6.20", "absent")
    assert tree.read() == original


def test_a_removed_key_that_someone_has_set_again_stays_theirs(tree):
    tree.write(f'{RUNC}[{RUNTIMES}.nvidia]\n{TYPE}\n[{RUNTIMES}.nvidia.options]\nbinaryName = "/old"\n')
    tree.apply("1.6.20")
    tree.write(tree.read().replace("nvidia.options]\n", 'nvidia.options]\nbinaryName = "/new"\n'))
    tree.apply("1.6.20", "absent")
    assert handler(tree)["options"] == {"binaryName": "/new"}


@pytest.mark.parametrize(("release", "is_read"), [("1.7.24", False), ("2.0.3", True)])
def test_a_second_spelling_in_our_handler_costs_a_restart_only_where_it_is_read(tree, release, is_read):
    tree.write(RUNC)
    tree.apply(release, always=True)
    right = tree.read()
    tree.write(right.replace("  BinaryName", '  binaryName = "/opt/runc"  # added by gpuready\n  BinaryName'))
    assert ("nvidia" in wiring.of(tree.observe(release), {}).handlers) != is_read
    assert tree.apply(release, always=True).restart_needed == is_read
    assert tree.read() == right


@pytest.mark.parametrize(("always", "fix"), [(False, "/etc/k0s/containerd.d"), (True, "a config of your own")])
def test_k0s_files_are_not_edited(node, always, fix):
    with pytest.raises(CollectionError, match=f"k0s generates /run/k0s/containerd-cri.toml.*{fix}"):
        node("k0s-1.7", K0S).plan("1.7.27", always=always)


@pytest.mark.parametrize("text", [None, "# k0s_managed=true\nversion = 2\n", "\n# k0s_managed=true\r\nversion = 2\n"])
def test_k0s_writes_its_main_file_until_the_user_takes_it_over(tree, text):
    tree.path = K0S
    if text:
        tree.write(text, K0S)
    with pytest.raises(CollectionError, match=f"k0s generates {K0S}"):
        tree.plan("1.7.27")
    assert not tree.plan("2.1.4").changed
    tree.write("version = 2\n", K0S)
    assert set(tree.apply("1.7.27").files) == {K0S}


def test_k0s_is_served_once_its_cdi_is_on(node):
    tree, merged = node("k0s-1.7", K0S), "/run/k0s/containerd-cri.toml"
    tree.write(tree.read(merged).replace("enable_cdi = false", "enable_cdi = true"), merged)
    edit = tree.plan("1.7.27")
    assert (edit.mode, edit.changed) == ("cdi", False)


@pytest.mark.parametrize("path", [MICROK8S, TEMPLATE])
def test_microk8s_gets_no_handler(node, path):
    with pytest.raises(CollectionError, match="MicroK8s generates"):
        node("microk8s-rendered-1.6", path).plan("1.6.20")


def test_microk8s_gets_cdi_through_its_template(node):
    with pytest.raises(CollectionError, match=r"MicroK8s generates.*containerd-template\.toml"):
        node("microk8s-rendered-1.6", MICROK8S).plan("1.7.27")
    assert set(node("microk8s-rendered-1.6", TEMPLATE).apply("1.7.27").files) == {TEMPLATE}


def test_an_import_of_a_newer_version(node):
    tree = node("dropin-v4-over-v2-2.3")
    with pytest.raises(CollectionError, match=f"{DROP_IN} has config version 4 and {tree.MAIN} has 2"):
        tree.plan("2.3.2")
    tree.write(tree.read(DROP_IN).replace("version = 4", "version = 3"), DROP_IN)
    assert tree.plan("2.2.5").changed


@pytest.mark.parametrize(("name", "always"), [("nvidia", False), ("nvidia", True), ("nvidia-cdi", False)])
def test_the_operators_handler_gets_the_type_that_it_lacks(node, name, always):
    tree = node("dropin-no-runtime-type-2.3")
    tree.write(tree.read(DROP_IN).replace("runtimes.nvidia", f"runtimes.{name}"), DROP_IN)
    before = tree.snapshot()
    tree.apply("2.3.1", always=always)
    found = handler(tree, DROP_IN, name)
    assert (found["runtime_type"], found["options"]["BinaryName"]) == ("io.containerd.runc.v2", tree.LAUNCHER)
    tree.apply("2.3.1", "absent")
    assert tree.snapshot() == before
