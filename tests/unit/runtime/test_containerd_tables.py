"""Files of several config versions under containerd 2. real/test_containerd2.py asks the daemon itself."""

import pytest
import tomllib

from ansible_collections.gpuready.k8s.plugins.plugin_utils._doctor import wiring
from ansible_collections.gpuready.k8s.plugins.plugin_utils._runtime.launcher import low_level_runtime_of

TABLES = {1: "cri", 2: "io.containerd.grpc.v1.cri", 3: "io.containerd.cri.v1.runtime"}
DROP_IN = "/etc/containerd/conf.d/a.toml"
OFF = "enable_cdi = false"


def runc(program):
    return f'containerd.runtimes.runc = {{ runtime_type = "io.containerd.runc.v2", options.BinaryName = "{program}" }}'


def write(tree, *files):
    for path, (version, line) in zip((tree.MAIN, DROP_IN), files, strict=False):
        head = f"version = {version}\n" * (version > 1) + 'imports = ["conf.d/*.toml"]\n' * (path == tree.MAIN)
        tree.write(f'{head}[plugins."{TABLES[version]}"]\n{line}\n', path)


@pytest.mark.parametrize(
    ("release", "files", "program", "place"),
    [
        ("2.1.9", [(3, runc("main")), (2, runc("import"))], "main", (0, 3)),
        ("2.0.1", [(3, runc("main")), (2, runc("import"))], "import", (1, 2)),
        ("2.3.4", [(3, runc("main")), (2, runc("import"))], "import", (1, 2)),
        ("2.1.9", [(2, runc("main")), (3, OFF)], "runc", (0, 3)),
        ("2.1.9", [(3, 'containerd.default_runtime_name = "runc"'), (2, runc("import"))], "import", (1, 2)),
        ("2.1.9", [(1, runc("main"))], "runc", (0, 3)),
        ("2.3.4", [(1, runc("main"))], "main", (0, 1)),
    ],
)
def test_the_handler_copies_the_runtime_that_counts_and_stands_where_it_is_read(tree, release, files, program, place):
    write(tree, *files)
    before = tree.snapshot()
    tree.apply(release, always=True)
    assert low_level_runtime_of(tree.read(tree.LAUNCHER)) == program
    tables = tomllib.loads(tree.read((tree.MAIN, DROP_IN)[place[0]]))["plugins"]
    assert "nvidia" in tables[TABLES[place[1]]]["containerd"]["runtimes"]
    assert wiring.of(tree.observe(release), {}).default == "nvidia"
    tree.apply(release, "absent")
    assert tree.snapshot() == before


@pytest.mark.parametrize(
    ("release", "files", "has_cdi"),
    [
        ("2.1.9", [(2, OFF), (3, "")], True),
        ("2.1.9", [(3, OFF), (2, "enable_cdi = true")], False),
        ("2.3.4", [(3, OFF), (2, "enable_cdi = true")], True),
    ],
)
def test_cdi_is_switched_on_only_where_it_is_off(tree, release, files, has_cdi):
    write(tree, *files)
    assert bool(wiring.of(tree.observe(release), {}).cdi_version) == has_cdi
    assert tree.apply(release).restart_needed != has_cdi
