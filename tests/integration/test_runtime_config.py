"""runtime_config under real ansible-playbook, and its results under real containerd."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import tomllib
from runtime_tree import edit_on_node

from ansible_collections.gpuready.k8s.plugins.module_utils import _system
from ansible_collections.gpuready.k8s.plugins.module_utils._errors import NodeError
from ansible_collections.gpuready.k8s.plugins.module_utils._runtime import apply, containerd, pending, service
from ansible_collections.gpuready.k8s.plugins.plugin_utils._runtime.containerd import plan_edit
from lab.prepare import prepare

ROOT = Path(__file__).resolve().parents[2]
CRI = "io.containerd.grpc.v1.cri"
P = f'plugins."{CRI}"'
RELEASE = "1.6.20"
needs_containerd = pytest.mark.usefixtures("containerd_on_path")


@pytest.fixture(scope="module")
def containerd_programs(tmp_path_factory):
    """The lab's containerd 1.6, so that none has to be installed on this machine."""
    folder, base = tmp_path_factory.mktemp("bin"), prepare()["base"]
    for name in ("containerd", "ctr"):
        shutil.copy(base / "usr/bin" / name, folder)
    return folder


@pytest.fixture
def containerd_on_path(containerd_programs, monkeypatch):
    monkeypatch.setenv("PATH", str(containerd_programs), prepend=os.pathsep)


@pytest.fixture
def config(tmp_path):
    (tmp_path / "etc").mkdir()
    return tmp_path / "etc/config.toml"


@pytest.fixture(params=["venv", "venv-2.16"])
def play(request, tmp_path, config):
    """Runs one task for each set of options. Gives their results and all that Ansible printed."""
    venv = ROOT / "build" / request.param
    if not venv.is_dir():
        pytest.skip(f"{venv} is not set up")

    def play(*steps):
        tasks = []
        for index, step in enumerate(steps):
            options = {"path": str(config), "runtime_version": "1.6.20", "restart": "no", **step}
            task = {"check_mode": options.pop("check_mode", False), "register": f"r{index}", "ignore_errors": True}
            tasks.append({"gpuready.k8s.runtime_config": options, **task})
        names = ", ".join(task["register"] for task in tasks)
        tasks.append({"copy": {"content": f"{{{{ [{names}] | to_json }}}}", "dest": str(tmp_path / "results")}})
        (tmp_path / "play.yml").write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))
        done = subprocess.run(
            [venv / "bin/ansible-playbook", "-vvvv", "--diff", "play.yml"],
            cwd=tmp_path,
            env={**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(ROOT / "collections"), "ANSIBLE_DEBUG": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout[-3000:]
        return json.loads((tmp_path / "results").read_text()), done.stdout + done.stderr

    return play


def test_dry_real_again_and_back_without_showing_credentials(play, config):
    original = (
        f'\ufeffversion = 2 # {{{{ jinja }}}}\r\n[{P}.registry.configs."a.example".auth]\r\npassword = "hunter2"\r\n'
    ).encode() + b"# Andr\xe9\r\n"
    config.write_bytes(original)
    config.chmod(0o600)
    results, log = play({"check_mode": True}, {"runtime": "Containerd"}, {}, {"runtime_version": "v1.7.24"})
    assert [result["changed"] for result in results] == [True, True, False, True]
    assert [result["mode"] for result in results] == ["handler", "handler", "handler", "cdi"]
    assert results[0]["diff"] == results[1]["diff"]
    assert results[1]["restart_required"]
    assert 'default_runtime_name = "nvidia"' in log
    assert "hunter2" not in log
    assert config.read_bytes().startswith(original)
    assert config.stat().st_mode & 0o777 == 0o600

    results, _ = play({"state": "absent"}, {"state": "absent"})
    assert [result["changed"] for result in results] == [True, False]
    assert config.read_bytes() == original
    assert os.listdir(config.parent) == [config.name]


def test_mistakes_are_named_and_change_nothing(play, config):
    config.write_text("version = 3\n")
    cases = {
        "not a known container runtime": {"runtime": "rkt"},
        "ambiguous": {"runtime_version": 1.7},
        "present, absent": {"state": "gone"},
        "edit": {"edit": {}},
        "cannot read": {},
        "k3s generates": {"path": str(config.parent / "rancher/k3s/config.toml")},
        "Set restart=false": {"path": str(config.parent / "other.toml"), "restart": True},
    }
    results, _ = play(*cases.values())
    for cause, result in zip(cases, results, strict=True):
        assert result["failed"]
        assert cause in result["msg"]
    assert os.listdir(config.parent) == [config.name]


def configure(config, state="present", restart=False, release=RELEASE, always=False):
    return edit_on_node(lambda seen: plan_edit(seen, state, always), "containerd", config, release, restart)


def dump(config):
    data = tomllib.loads(_system.run(["containerd", "--config", str(config), "config", "dump"]).out)
    data["imports"].sort()
    return data


def assert_only_the_handler_is_new(config):
    before = dump(config)
    assert configure(config)["checked"]
    after = dump(config)
    old, new = (data["plugins"][CRI]["containerd"] for data in (before, after))
    legacy = old["default_runtime"]
    default = dict(legacy) if legacy["runtime_type"] else old["runtimes"][old["default_runtime_name"]]
    launcher = str(config.with_name("gpuready-nvidia-container-runtime"))
    if default["runtime_type"] == "io.containerd.runtime.v1.linux":
        handler = {**default, "runtime_engine": launcher}
    else:
        handler = {**default, "options": {**default["options"], "BinaryName": launcher}}
    assert new["runtimes"]["nvidia"] == handler
    old["runtimes"]["nvidia"], old["default_runtime_name"], legacy["runtime_type"] = handler, "nvidia", ""
    assert after == before


@needs_containerd
@pytest.mark.parametrize(("prefix", "newline"), [("", "\n"), ("", "\r\n"), ("\ufeff", "\n")])
def test_real_configs_change_in_nothing_else(shared_data, config, prefix, newline):
    samples = [path for path in shared_data.glob("runtime-configs/containerd-v[12]-*") if "docker" not in path.name]
    assert samples
    for sample in samples:
        text = sample.read_text().replace("/etc/containerd/conf.d", str(config.parent / "conf.d"))
        config.write_bytes((prefix + text.replace("\n", newline)).encode())
        assert_only_the_handler_is_new(config)


@needs_containerd
@pytest.mark.parametrize(
    "imported",
    [
        "",
        f'[{P}]\nsandbox_image = "b"\n',
        f'[{P}]\ncontainerd.runtimes.runc.runtime_type = "io.containerd.runc.v1"\n',
        f'[{P}]\ncontainerd = {{ snapshotter = "native" }}\n',
        f'{P}.containerd.snapshotter = "native"\n',
    ],
)
def test_imports_and_layouts_change_in_nothing_else(config, imported):
    config.write_text(f'version = 2\nimports = ["more.toml"]\n[{P}]\nsandbox_image = "a"\n')
    config.with_name("more.toml").write_text(imported)
    assert_only_the_handler_is_new(config)


def test_containerd_1_7_reads_the_handler_beside_cdi(config, monkeypatch):
    monkeypatch.setenv("PATH", str(prepare()["containerd"] / "usr/bin"), prepend=os.pathsep)
    config.write_text("version = 2\n")
    for always, default in ((True, "nvidia"), (False, "runc")):
        assert configure(config, release="1.7", always=always)["checked"]
        cri = dump(config)["plugins"][CRI]
        assert (cri["enable_cdi"], cri["containerd"]["default_runtime_name"]) == (True, default)
        assert set(cri["containerd"]["runtimes"]) == {"runc", "nvidia"}


@needs_containerd
def test_containerd_rejects_a_wrong_type_in_an_import(config):
    config.write_text('version = 2\nimports = ["more.toml"]\n')
    config.with_name("more.toml").write_text(f'[{P}]\nenable_selinux = "yes"\n')
    with pytest.raises(NodeError, match="containerd rejects"):
        configure(config)
    assert sorted(os.listdir(config.parent)) == ["config.toml", "more.toml"]


class Unit:
    """A real containerd with folders of its own, and as much of systemctl as restarts it."""

    def __init__(self, config):
        self.command = ["containerd", "--config", str(config)]
        self.process = subprocess.Popen(self.command, stderr=subprocess.DEVNULL)

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def run(self, argv, **options):
        if argv[0] not in ("systemctl", "journalctl"):
            return _system.run(argv, **options)
        if "restart" in argv:
            self.stop()
            self.process = subprocess.Popen(self.command, stderr=subprocess.DEVNULL)
        return _system.Result(0, f"MainPID={self.process.pid}", "")


@pytest.fixture
def unit(config, tmp_path_factory, monkeypatch):
    if os.geteuid():
        pytest.skip("running containerd needs root")
    folder = tmp_path_factory.mktemp("ctd")
    config.write_text(
        f'version = 2\nroot = "{folder}/root"\nstate = "{folder}/state"\n[grpc]\naddress = "{folder}/s"\n'
        f'[plugins."io.containerd.internal.v1.opt"]\npath = "{folder}/opt"\n'
        f'[{P}.cni]\nconf_dir = "{folder}/cni"\n[{P}.containerd]\nsnapshotter = "native"\n'
    )
    unit = Unit(config)
    daemons = containerd.daemons
    monkeypatch.setattr(
        containerd,
        "daemons",
        lambda *args: [one._replace(unit="own.service") for one in daemons(*args) if one.pid == unit.process.pid],
    )
    monkeypatch.setattr(service, "run", unit.run)
    monkeypatch.setattr(pending, "RECORD", str(folder / "record.json"))
    yield unit
    unit.stop()


@needs_containerd
def test_real_daemon_comes_back_with_cri(unit, config):
    assert containerd.observe()["version"] == RELEASE
    assert configure(config)["restart_required"]
    assert configure(config, restart=True)["restarted"]
    assert not configure(config, restart=True)["changed"]
    assert configure(config, "absent", restart=True)["restarted"]
    assert os.listdir(config.parent) == [config.name]


@needs_containerd
def test_real_daemon_without_cri_gets_its_old_config_back(unit, config):
    original = config.read_text()
    seen = containerd.observe()
    # `config dump` passes this, and the daemon starts, but CRI does not load.
    files = {str(config): original + 'default_runtime_name = "undefined"\n'}
    edit = {"based_on": seen["files"], "files": files, "restart_needed": True, "programs": []}
    params = {
        "runtime": "containerd",
        "path": None,
        "runtime_version": None,
        "restart": True,
        "timeout": 20,
        "edit": edit,
    }
    with pytest.raises(NodeError, match=r"(?s)CRI plugin did not load.*runs with it again"):
        apply.configure(params, False)
    assert config.read_text() == original
