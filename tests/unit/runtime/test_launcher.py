import json
import shutil
import subprocess

import pytest

from ansible_collections.gpuready.k8s.plugins.filter.diagnose import diagnose
from ansible_collections.gpuready.k8s.plugins.plugin_utils._runtime import launcher
from ansible_collections.gpuready.k8s.plugins.plugin_utils._runtime.toolkit import edit_toolkit_config

ENVVAR = "accept-nvidia-visible-devices-envvar-when-unprivileged"
SAFE = edit_toolkit_config(None, mode="handler", low_level_runtime="runc", ldconfig="/sbin/ldconfig")
MOUNTS = "accept-nvidia-visible-devices-as-volume-mounts"
GPU = {"mounts": [{"destination": "/var/run/nvidia-container-devices/GPU-0"}]}
CUDA_IMAGE = {"process": {"env": ["NVIDIA_VISIBLE_DEVICES=all"]}}
BY_VARIABLE = {"process": {"env": ["NVIDIA_VISIBLE_DEVICES=GPU-0"]}}


def privileged(spec):
    return {"process": {**spec["process"], "capabilities": {"bounding": ["CAP_SYS_ADMIN"]}}}


def program(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


class Node:
    def __init__(self, folder, shell):
        self.shell = shell
        self.runc = folder / "it's $(my) runc"
        self.nvidia = folder / "nvidia"
        self.config = folder / "config.toml"
        self.script = folder / "launcher"
        self.bundle = folder / "a bundle"
        self.bundle.mkdir()
        program(self.runc, 'printf "%s\\n" runc "$@"; cat')
        program(self.nvidia, 'printf "%s\\n" nvidia "$@"; cat')
        self.config.write_text(SAFE)

    def runs(self, spec=GPU, *argv):
        """Which runtime gets the call, which must arrive whole and with its standard input unread."""
        argv = argv or ("--root", "/r", "--log", "l", "--systemd-cgroup", "create", "--bundle", str(self.bundle), "id")
        (self.bundle / "config.json").write_text(json.dumps(spec))
        self.script.write_text(launcher.render(str(self.runc)))
        command = [self.shell, self.script, *argv]
        done = subprocess.run(command, input="stdin", capture_output=True, text=True, check=True, cwd=self.bundle)
        name, *passed = done.stdout.splitlines()
        assert (passed, done.stderr) == ([*argv, "stdin"], "")
        return name

    def refuses(self, spec=GPU):
        """The reason, which containerd takes from the log and CRI-O from standard error."""
        (self.bundle / "config.json").write_text(json.dumps(spec, separators=(",", ":")))
        self.script.write_text(launcher.render(str(self.runc)))
        log = self.bundle / "log.json"
        log.unlink(missing_ok=True)
        options = ["--log", log, "--log-format", "json"]
        command = [self.shell, self.script, *options, "create", "--bundle", self.bundle, "id"]
        done = subprocess.run(command, input="", capture_output=True, text=True, check=False)
        assert (done.returncode, done.stdout) == (1, "")
        assert json.loads(log.read_text()) == {"level": "error", "msg": done.stderr.strip()}
        return done.stderr

    def hook(self, spec):
        (self.bundle / "config.json").write_text(json.dumps(spec, indent="\t"))
        self.script.write_text(launcher.render_hook())
        state = json.dumps({"id": "id", "bundle": str(self.bundle)})
        done = subprocess.run([self.shell, self.script], input=state, capture_output=True, text=True, check=False)
        return done.returncode, done.stdout.partition("\n")[0], done.stderr


@pytest.fixture(params=["sh", "bash"])
def node(request, tmp_path, monkeypatch):
    node = Node(tmp_path, request.param)
    for name in ("RUNTIME", "HOOK", "CLI"):
        monkeypatch.setattr(launcher.toolkit, name, str(node.nvidia))
    monkeypatch.setattr(launcher, "TOOLKIT_CONFIG", str(node.config))
    return node


def test_only_creating_a_gpu_container_reaches_nvidia(node):
    assert node.runs() == "nvidia"
    assert node.runs({"process": {"env": ["NVIDIA_VISIBLE_DEVICES=all"]}}) == "nvidia"
    assert node.runs(GPU, "create", f"--bundle={node.bundle}", "id") == "nvidia"
    assert node.runs(GPU, "create", "id") == "nvidia"
    assert node.runs({"process": {"env": ["PATH=/bin"]}}) == "runc"
    for argv in (["delete", "create"], ["--root", "create", "kill", "id"], ["--version"], ["create", "--bundle"]):
        assert node.runs(GPU, *argv) == "runc"


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_text(""),
        lambda path: path.chmod(0o644),
        lambda path: program(path, "echo broken >&2; exit 1"),
    ],
)
def test_broken_nvidia_runtime_stops_only_containers_that_were_allocated_a_gpu(node, damage):
    damage(node.nvidia)
    assert f"{node.nvidia} --version" in node.refuses()
    assert f"{node.nvidia} --version" in node.refuses(privileged(BY_VARIABLE))
    assert node.runs(CUDA_IMAGE) == node.runs(privileged(CUDA_IMAGE)) == "runc"
    assert node.runs(GPU, "delete", "id") == "runc"


@pytest.mark.parametrize(
    "text",
    [
        None,
        "",
        SAFE.replace("false", "true"),
        SAFE.replace(ENVVAR, "#" + ENVVAR),
        SAFE.replace("jit-cdi", "auto"),
        "[features]\n" + SAFE,
        SAFE.replace("[nvidia-container-runtime]", "[other]"),
    ],
)
def test_unsafe_toolkit_config_hands_out_no_gpu(node, text):
    node.config.unlink()
    if text is not None:
        node.config.write_text(text)
    assert f"{node.config} lacks" in node.refuses()
    assert node.runs(CUDA_IMAGE) == "runc"


@pytest.mark.parametrize("line", [f"{MOUNTS} = false", f"#{MOUNTS} = true"])
def test_toolkit_that_would_ignore_the_allocation(node, line):
    node.config.write_text(SAFE.replace(f"{MOUNTS} = true", line))
    assert f"lacks {MOUNTS} = true" in node.refuses()
    assert node.runs(privileged(CUDA_IMAGE)) == "nvidia"


def test_allocation_by_a_plugin_with_the_default_strategy(node):
    assert "DEVICE_LIST_STRATEGY" in node.refuses(BY_VARIABLE)
    assert node.runs(privileged(BY_VARIABLE)) == node.runs({**BY_VARIABLE, **GPU}) == "nvidia"


@pytest.mark.parametrize(
    "spec",
    [
        {"annotations": {"applied": json.dumps({**GPU, **BY_VARIABLE})}},
        {"process": {"args": ["ls", "/var/run/nvidia-container-devices/"]}},
        # CDI has given it its GPU already.
        {"process": {"env": ["NVIDIA_VISIBLE_DEVICES=GPU-0", "NVIDIA_VISIBLE_DEVICES=void"]}},
    ],
)
def test_container_that_only_mentions_an_allocation_starts(node, spec):
    node.config.unlink()
    assert node.runs(spec) == "runc"


def test_hook_fails_only_containers_that_were_allocated_a_gpu(node):
    node.config.write_text(SAFE.replace("jit-cdi", "legacy"))
    assert node.hook(GPU) == node.hook(privileged(CUDA_IMAGE)) == (0, "nvidia", "")
    assert node.hook(CUDA_IMAGE) == (0, "", "")
    assert node.hook(BY_VARIABLE)[:2] == (1, "")
    node.config.write_text("")
    status, ran, reason = node.hook(GPU)
    assert (status, ran) == (1, "")
    assert f"{node.config} lacks" in reason
    assert node.hook(privileged(CUDA_IMAGE)) == node.hook({}) == (0, "", "")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SAFE.replace("\n", "\r\n"),
        f"'{ENVVAR}'=false # safe\nnvidia-container-runtime.mode = 'jit-cdi'",
        f'{ENVVAR} = false\nnvidia-container-runtime = {{ runtimes = ["runc"], mode = "jit-cdi" }}\n',
    ],
)
def test_safe_toolkit_config_in_other_spellings(node, text):
    node.config.write_text(text)
    assert node.runs(CUDA_IMAGE) == "nvidia"


def test_the_doctor_knows_each_reason(node):
    def findings(spec):
        return [finding["id"] for finding in diagnose(f"OCI runtime create failed: {node.refuses(spec)}")]

    assert findings(BY_VARIABLE) == ["plugin-strategy-mismatch"]
    node.nvidia.unlink()
    assert findings(GPU) == ["toolkit-broken"]
    node.config.unlink()
    assert findings(GPU) == ["toolkit-config-invalid"]


def test_low_level_runtime_is_read_back():
    assert launcher.low_level_runtime_of(launcher.render("/opt/it's runc")) == "/opt/it's runc"


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="shellcheck is not installed")
def test_shellcheck():
    for script in (launcher.render("runc"), launcher.render_hook()):
        subprocess.run(["shellcheck", "-"], input=script, text=True, check=True)
