"""CRI-O's daemon on edited configs, and the lab's stand-in on the same ones. No container runs."""

import json
import random
import re
import shutil

import pytest
import tomllib
from runtime_tree import Tree

from ansible_collections.gpuready.k8s.plugins.module_utils._runtime.files import parse_version
from ansible_collections.gpuready.k8s.plugins.plugin_utils._doctor import wiring
from ansible_collections.gpuready.k8s.plugins.plugin_utils._runtime.launcher import low_level_runtime_of
from lab.layout import SOURCE
from real import daemon

# These flags overrule only what the sandbox lacks.
SERVE = """
flags="--storage-driver=vfs --cgroup-manager=cgroupfs --conmon=/usr/bin/conmon --conmon-cgroup=pod"
flags="$flags --stream-address=127.0.0.1 --stream-port=0"
crio --help 2>&1 | grep -q disable-hostport-mapping && flags="$flags --disable-hostport-mapping"
crio --help 2>&1 | grep -q pinns-path && flags="$flags --pinns-path=/program/pinns"
crio --log-level=debug $flags >/log 2>&1 &
until curl --silent --fail --max-time 1 --output /config --unix-socket /run/crio/crio.sock http://crio/config; do
    kill -0 $! 2>/dev/null || { echo stopped; tail -n 3 /log; exit; }
    sleep 0.05
done
cat /config
grep -o 'added hook [^"]*' /log | sed 's/^/# /'
"""
STANDIN = """
import json, sys
sys.path.append("/usr/libexec/lab")
from labcrio import config, hooks
config.log = lambda *_: None
try:
    settings = config.load(None, "/etc/crio/crio.conf.d" if config.MINOR > 16 else None)
    config.validate(settings, on_execution=True)
except config.Error:
    settings = None
print(json.dumps(settings if settings and not hooks.read(settings["runtime"]["hooks_dir"])[1] else None))
"""
HOOKS, TOOLKIT = "/etc/containers/oci/hooks.d", "/usr/local/nvidia/toolkit/nvidia-container-runtime"
RUNC = (
    '[crio.runtime.runtimes.runc]\nruntime_path = "/usr/bin/runc"\nruntime_type = "oci"\nruntime_root = "/run/mine"\n'
)
CRUN = '[crio.runtime.runtimes.crun]\nruntime_root = "/run/crun"\n'
OPERATORS = f'[crio.runtime.runtimes.nvidia]\nruntime_path = "{TOOLKIT}"\nruntime_type = "oci"\n'
PARTS = [
    "",
    f'hooks_dir = ["{HOOKS}"]\n',
    'cdi_spec_dirs = ["/etc/cdi"]\n',
    RUNC,
    CRUN,
    OPERATORS,
    f'default_runtime = "runc"\n{RUNC}',
    f'default_runtime = "crun"\n{CRUN}',
    f'default_runtime = "crun"\n{CRUN}{RUNC}',
    f'default_runtime = "nvidia"\n{OPERATORS}',
]
FAULTS = {
    "a default that is not defined": 'default_runtime = "none"\n',
    "a default without its program": 'default_runtime = "a"\n[crio.runtime.runtimes.a]\nruntime_path = "/none"\n',
    "another handler without its program": '[crio.runtime.runtimes.a]\nruntime_path = "/none"\n',
    "a handler of an unknown type": '[crio.runtime.runtimes.a]\nruntime_path = "/usr/bin/runc"\nruntime_type = "b"\n',
    "a missing folder of hooks": 'hooks_dir = ["/etc/none"]\n',
    "a string for a list": 'hooks_dir = "/etc"\n',
    "a malformed hook": 'hooks_dir = ["/etc/malformed"]\n',
    "malformed TOML": "[",
}


class Crio:
    def __init__(self, release, folder):
        self.release, self.programs, self.tree = release, daemon.programs("crio", release), Tree(folder, "crio")
        self.has_drop_ins, self.hooks = parse_version(release) >= (1, 17), []
        for path in ("/usr/bin/crun", TOOLKIT):
            self.tree.write('#!/bin/sh\nexec runc "$@"\n', path)
            self.tree.file(path).chmod(0o755)
        self.tree.facts = {"low_level_runtimes": {name: f"/usr/bin/{name}" for name in ("runc", "crun")}}
        self.tree.write('{"default": [{"type": "reject"}]}', "/etc/containers/policy.json")
        self.tree.write(release, "/usr/libexec/lab/crio-version")
        shutil.copytree(SOURCE / "standins/crio/usr/libexec/lab/labcrio", self.tree.file("/usr/libexec/lab/labcrio"))
        for path in (
            HOOKS,
            "/run/containers/oci/hooks.d",
            "/usr/share/containers/oci/hooks.d",
            "/etc/crio/crio.conf.d",
            "/usr/libexec/cni",
        ):
            self.tree.file(path).mkdir(parents=True)

    def _output(self, *command):
        with daemon.started(self.tree, self.programs, *command) as log:
            return log.read()

    def load(self):
        """The table crio.runtime as the daemon serves it, or None if it stops. The stand-in must agree."""
        text = self._output("sh", "-c", SERVE)
        # The rest of allowed_annotations, in no order.
        text = re.sub(r"(?m)^ *DisallowedAnnotations = .*", "", text)
        self.hooks = re.findall(r"(?m)^# added hook .*/(.+)", text)
        real = None if text.startswith("stopped") else tomllib.loads(text)["crio"]["runtime"]
        standin = json.loads(self._output("/usr/libexec/lab/python3", "-c", STANDIN))
        assert essence(standin and standin["runtime"]) == essence(real), text[-600:]
        return real

    def check(self, always):
        """Pods get the launcher, by the default handler or a hook, and nothing else is different."""
        tree, release, before = self.tree, self.release, self.load()
        files, default = tree.snapshot(), before["default_runtime"]
        assert wiring.of(tree.observe(release), {}).default == default
        edit, after = tree.apply(release, always=always), self.load()
        handlers = dict(before["runtimes"])
        if edit.mode != "hook":
            theirs = [name for name, table in handlers.items() if table["runtime_path"] == TOOLKIT]
            handlers |= {name: {**handlers[name], "runtime_path": tree.LAUNCHER} for name in theirs}
        if edit.mode == "handler" or (edit.mode == "cdi" and always):
            program = before["runtimes"][default]["runtime_path"]
            assert program in (TOOLKIT, low_level_runtime_of(tree.read(tree.LAUNCHER)))
            handlers["nvidia"], default = {**handlers[default], "runtime_path": tree.LAUNCHER}, "nvidia"
        for table in (*handlers.values(), *after["runtimes"].values()):
            table["runtime_type"] = table["runtime_type"] or "oci"
        # A handler that the old default's file had deleted may come back.
        assert {name: after["runtimes"].get(name) for name in handlers} == handlers
        assert after["default_runtime"] == default
        if edit.mode == "hook":
            assert "gpuready-nvidia.json" in self.hooks
        if edit.mode == "cdi":
            assert "/var/run/cdi" in after["cdi_spec_dirs"]
        for key in before.keys() - {"runtimes", "default_runtime", "hooks_dir", "cdi_spec_dirs"}:
            assert after[key] == before[key], key
        tree.apply(release, "absent")
        assert tree.snapshot() == files


def essence(table):
    programs = table and {name: handler["runtime_path"] for name, handler in table["runtimes"].items()}
    return table and (table["default_runtime"], programs, table["hooks_dir"])


@pytest.fixture(params=daemon.releases("crio"))
def crio(request, tmp_path):
    return Crio(request.param, tmp_path)


@pytest.mark.parametrize("seed", range(20))
def test_a_main_file_and_its_drop_ins(crio, seed):
    chance, paths = random.Random(seed), ["/etc/crio/crio.conf"]
    paths += ["/etc/crio/crio.conf.d/00-default", "/etc/crio/crio.conf.d/99-nvidia.conf"] * crio.has_drop_ins
    for path in paths:
        crio.tree.write(f"[crio.runtime]\n{chance.choice(PARTS)}", path)
        print(f"# {path}\n{crio.tree.read(path)}")
    crio.check(always=bool(seed % 2))


def test_openshifts_config(crio, shared_data):
    if not crio.has_drop_ins:
        pytest.skip("the samples are drop-ins")
    year = 2026 if parse_version(crio.release) >= (1, 31) else 2021
    text = (shared_data / f"runtime-configs/crio-openshift-{year}-00-default.conf").read_text()
    crio.tree.write(re.sub(r'"overlay\..*', "", text), "/etc/crio/crio.conf.d/00-default")
    crio.check(always=True)


@pytest.mark.parametrize("fault", FAULTS)
def test_the_standin_takes_a_fault_as_the_daemon_does(crio, fault):
    crio.tree.write("{", "/etc/malformed/a.json")
    crio.tree.write("[crio.runtime]\n")
    assert crio.load()
    crio.tree.write(f"[crio.runtime]\n{FAULTS[fault]}")
    crio.load()
