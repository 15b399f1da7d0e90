"""runtime_config with the real `dockerd --validate`. No daemon starts."""

import json
import os

import pytest
from runtime_tree import edit_on_node

from ansible_collections.gpuready.k8s.plugins.module_utils._errors import NodeError
from ansible_collections.gpuready.k8s.plugins.module_utils._runtime import docker
from ansible_collections.gpuready.k8s.plugins.plugin_utils._runtime.docker import plan_edit
from real import daemon


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(daemon.programs("docker.io", "unstable")), prepend=os.pathsep)
    monkeypatch.setattr(docker, "daemons", lambda *_: [])
    return tmp_path / "daemon.json"


def configure(config, state="present"):
    release = docker.observe(path=str(config))["binary_version"]
    return edit_on_node(lambda seen: plan_edit(seen, state), "docker", config, release)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{}",
        '\ufeff{\r\n  "live-restore": true\r\n}\r\n',
        '{"default-runtime": "runc", "runtimes": {}, "exec-opts": ["native.cgroupdriver=systemd"]}',
        '{"default-runtime": "crun", "runtimes": {"crun": {"path": "/usr/bin/crun", "runtimeArgs": ["--debug"]}}}',
        '{"runtimes": {"nvidia": {"path": "nvidia-container-runtime", "args": []}}}',
    ],
)
def test_it_accepts_the_edit_and_the_way_back(config, text):
    config.write_bytes(text.encode())
    assert configure(config)["checked"]
    assert json.loads(config.read_bytes())["default-runtime"] == "nvidia"
    configure(config, "absent")
    assert config.read_bytes() == text.encode()


def test_what_it_rejects_is_not_written(config):
    config.write_text('{"live-restor": true}')
    with pytest.raises(NodeError, match=r"(?s)Docker rejects.*live-restor"):
        configure(config)
    assert os.listdir(config.parent) == [config.name]
