"""containerd 2's daemon on edited configs. It merges and migrates its files as it starts, and logs the result."""

import json
import random
import re

import pytest
from runtime_tree import Tree

from ansible_collections.gpuready.k8s.plugins.plugin_utils._doctor import wiring
from ansible_collections.gpuready.k8s.plugins.plugin_utils._runtime.launcher import low_level_runtime_of
from lab.shell import run
from real import daemon

TABLES = {1: "cri", 2: '"io.containerd.grpc.v1.cri"', 3: '"io.containerd.cri.v1.runtime"'}
TABLES[4] = TABLES[3]
TYPE = 'runtime_type = "io.containerd.runc.v2"'
# The table under CRI's, and its keys.
SETTINGS = [
    ("", ["enable_cdi = false"]),
    ("", ["enable_cdi = true", "enable_selinux = false"]),
    ("", ['cdi_spec_dirs = ["/etc/cdi"]']),
    ("", ['cdi_spec_dirs = ["/opt/cdi", "/var/run/cdi"]']),
    (".containerd", ['default_runtime_name = "runc"']),
    (".containerd.runtimes.runc", [TYPE, "options.SystemdCgroup = false", 'options.BinaryName = ""']),
    (".containerd.runtimes.runc", [TYPE]),
    (".containerd.runtimes.runc", [TYPE, "options.SystemdCgroup = true"]),
    (".containerd.runtimes.runc", [TYPE, 'options.BinaryName = "/opt/runc"']),
    (".containerd.runtimes.runc", [TYPE, 'options.binaryName = "/opt/runc"', "options.systemdCgroup = true"]),
    (".containerd.runtimes.kata", ['runtime_type = "io.containerd.kata.v2"']),
    (".containerd", ['default_runtime_name = "crun"', f"runtimes.crun = {{ {TYPE}, options.BinaryName = 'crun' }}"]),
]


class Containerd:
    def __init__(self, programs):
        self.programs = programs
        self.release = re.search(r" v?(2\.\d+\.\d+)", run(programs / "containerd", "--version"))[1]

    def load(self, tree):
        """CRI's settings, or None if it does not serve. Options are as the shim takes them."""
        found = None
        with daemon.started(tree, self.programs, "containerd") as log:
            for line in log:
                if logged := re.search(r'msg="starting cri plugin" config=(".*")', line):
                    found = json.loads(json.loads(logged[1]))
                if re.search(r"failed to load plugin.*id=io.containerd.(grpc.v1.cri|cri.v1.runtime)", line):
                    return None
                if "successfully booted" in line:
                    break
            else:
                return None
        for runtime in found["containerd"]["runtimes"].values():
            options = {key.lower(): value for key, value in sorted((runtime["options"] or {}).items())}
            runtime["options"] = {key: value for key, value in options.items() if value}
        return found


@pytest.fixture(scope="module", params=daemon.releases("containerd", "unstable"))
def containerd(request):
    return Containerd(daemon.programs("containerd", request.param))


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path, "containerd")


def check(containerd, tree, before, always):
    """Pods get CDI and the handler, and nothing else is different."""
    release, files = containerd.release, tree.snapshot()
    seen = wiring.of(tree.observe(release), {})
    default = before["containerd"]["defaultRuntimeName"]
    assert (seen.default, bool(seen.cdi_version)) == (default, before["enableCDI"])
    tree.apply(release, always=always)
    after, wanted = containerd.load(tree), json.loads(json.dumps(before)) | {"enableCDI": True}
    assert after and "/var/run/cdi" in after["cdiSpecDirs"]
    assert set(after["cdiSpecDirs"]) == {*before["cdiSpecDirs"], "/var/run/cdi"}
    wanted["cdiSpecDirs"] = after["cdiSpecDirs"]
    if always:
        handler = json.loads(json.dumps(before["containerd"]["runtimes"][default]))
        program = handler["options"].get("binaryname", "runc")
        assert "nvidia" in program or low_level_runtime_of(tree.read(tree.LAUNCHER)) == program
        handler["options"]["binaryname"] = tree.LAUNCHER
        wanted["containerd"]["runtimes"]["nvidia"], wanted["containerd"]["defaultRuntimeName"] = handler, "nvidia"
    assert after == wanted
    tree.apply(release, "absent")
    assert tree.snapshot() == files


@pytest.mark.parametrize("always", [False, True])
def test_other_projects_configs(containerd, tmp_path, shared_data, always):
    samples = [path for path in shared_data.glob("runtime-configs/containerd-*") if "docker" not in path.name]
    refused = []
    for sample in sorted(samples):
        tree = Tree(tmp_path / sample.stem, "containerd")
        tree.write(sample.read_text())
        for path in re.findall(r"base_runtime_spec = [\"'](.+)[\"']", sample.read_text()):
            tree.write("{}", path)
        if before := containerd.load(tree):
            print(sample.name)
            check(containerd, tree, before, always)
        else:
            refused.append(sample.name)
    assert samples
    assert refused == [path.name for path in samples if "-v4-" in path.name and containerd.release < "2.3"]


def some_file(chance, version):
    tables = dict(chance.sample(SETTINGS, chance.randint(0, 3)))
    lines = [line for name in sorted(tables) for line in (f"[plugins.{TABLES[version]}{name}]", *tables[name])]
    return "\n".join([*lines, ""])


@pytest.mark.parametrize("seed", range(60))
def test_a_main_file_and_its_imports(containerd, tree, seed):
    chance, before = random.Random(seed), None
    for _ in range(50):
        main = chance.choice([1, 2, 2, 3, 3, 3 if containerd.release < "2.3" else 4])
        head = f"version = {main}\n" * (main > 1)
        tree.write(f'{head}imports = ["conf.d/*.toml"]\n{some_file(chance, main)}')
        for name in ("a", "b"):
            version = chance.choice([main, main, 2, 3])
            text = f"version = {version}\n" * (version > 1) + some_file(chance, version)
            tree.write(chance.choice(["", text, text]), f"/etc/containerd/conf.d/{name}.toml")
        if before := containerd.load(tree):
            break
    print(*(f"# {path}\n{text.decode()}" for path, text in sorted(tree.snapshot().items())), sep="\n")
    check(containerd, tree, before, always=bool(seed % 3))
