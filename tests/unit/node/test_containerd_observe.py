from __future__ import annotations

import json

import pytest

from ansible_collections.gpuready.k8s.plugins.module_utils._runtime import containerd, daemon

MAIN = "/etc/containerd/config.toml"


class Tree:
    def __init__(self, root):
        self.root = root

    def write(self, path, text):
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def process(self, pid, command, cgroup="/system.slice/containerd.service", pids=""):
        argv = command.split()
        name = argv[0].rpartition("/")[2]
        self.write(f"/proc/{pid}/comm", name + "\n")
        self.write(f"/proc/{pid}/cmdline", "\0".join(argv) + "\0")
        self.write(f"/proc/{pid}/cgroup", f"3:cpu:/\n1:name=systemd:{cgroup}\n")
        self.write(f"/proc/{pid}/status", f"NSpid:\t{pid}{pids}\nNSpgid:\t1\n")
        self.write(f"/proc/{pid}/stat", f"{pid} ({name}) S {'0 ' * 18}777 0\n")
        (self.root / f"proc/{pid}/exe").symlink_to(argv[0] + " (deleted)")

    def observe(self, **options):
        return json.loads(json.dumps(containerd.observe(str(self.root), **options)))


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.setattr(daemon, "run", lambda *args, **options: pytest.fail("ran a program"))
    return Tree(tmp_path)


def test_nothing_there(tree):
    assert tree.observe() is None


def test_config_without_a_daemon(tree):
    tree.write(MAIN, "version = 2\n")
    node = tree.observe()
    assert (node["running"], node["version"], node["files"][MAIN]) == (False, None, "version = 2\n")


@pytest.mark.parametrize("flag", ["-c /opt/c.toml", "--config=/opt/c.toml", "-config /opt/c.toml", "-c opt/c.toml"])
def test_running_daemon(tree, flag):
    tree.process(40, f"/usr/local/bin/containerd {flag}")
    tree.write("/opt/c.toml", "[grpc]\naddress = '/run/x.sock'\n")
    expected = {
        "running": True,
        "binary": "/usr/local/bin/containerd",
        "unit": "containerd.service",
        "config_path": "/opt/c.toml",
        "socket": "/run/x.sock",
        "process": "40:777",
        "config_in_use": True,
    }
    assert expected.items() <= tree.observe().items()
    assert not tree.observe(path=MAIN)["config_in_use"]


def test_daemons_in_pods_and_one_off_commands_are_skipped(tree):
    tree.process(10, "/bin/containerd", cgroup="/kubepods/burstable/pod1/abc")
    tree.process(11, "/bin/containerd", pids="\t7")
    tree.process(12, "/bin/containerd config dump")
    assert tree.observe() is None


def test_dockers_daemon_comes_last(tree):
    tree.process(10, "/usr/bin/containerd --config /var/run/docker/containerd/c.toml", "/system.slice/docker.service")
    tree.process(20, "/usr/local/bin/containerd")
    assert tree.observe()["pid"] == 20


@pytest.mark.parametrize("flag", ["--container-runtime-endpoint=unix:///var/run/k.sock", "--config /k.yaml"])
def test_kubelets_daemon_comes_first(tree, flag):
    tree.process(10, "/usr/bin/containerd")
    tree.process(20, "/opt/containerd -a /run/k.sock", "/system.slice/cri.service")
    tree.process(30, f"/usr/bin/kubelet {flag}")
    tree.write("/k.yaml", "containerRuntimeEndpoint: unix:///run/k.sock\n")
    assert tree.observe()["unit"] == "cri.service"


def test_imports_in_load_order(tree):
    tree.write(MAIN, 'imports = [\n "/etc/containerd/*.toml", # "no.toml"\n "d/*.toml"]\n')
    tree.write("/etc/containerd/b.toml", "")
    tree.write("/etc/containerd/.a.toml", "imports = ['../last.toml']")
    tree.write("/etc/containerd/d/c.toml", "")

    def names(version):
        return [path.rpartition("/")[2] for path in tree.observe(version=version)["load_order"]]

    assert names("1.6.29") == names("1.7.16") == ["config.toml", ".a.toml", "b.toml", "c.toml", "last.toml"]
    assert names("1.6.28") == names("1.7.15") == ["config.toml", ".a.toml", "b.toml", "last.toml"]


def test_unreadable_file_is_not_taken_for_missing(tree):
    tree.write(MAIN + "/inside", "")
    assert tree.observe()["unreadable"] == [MAIN]
