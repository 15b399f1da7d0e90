"""What a program logs to stderr is no part of its answer."""

import os

import pytest

from ansible_collections.gpuready.k8s.plugins.module_utils._evidence import devices, logs, runtime, toolkits
from ansible_collections.gpuready.k8s.plugins.module_utils._facts.tree import Tree

CRIO_LOG = 'time="2026-01-01T00:00:00Z" level=info msg="Updating config from single file: /etc/crio/crio.conf"'
LOADER = "ERROR: ld.so: object '/lib/nvidia-agent.so' from /etc/ld.so.preload cannot be preloaded: ignored."


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def make(name, out, err, status=0):
        path = tmp_path / name
        path.write_text(f"#!/bin/sh\ncat >&2 <<'END'\n{err}\nEND\ncat <<'END'\n{out}\nEND\nexit {status}\n")
        path.chmod(0o755)
        return str(path)

    return make


def test_the_hook_folders_of_a_crio_that_logs_which_files_it_reads(program, tmp_path):
    crio = program("crio", '[crio]\n  [crio.runtime]\n    hooks_dir = ["/etc/containers/oci/hooks.d/"]', CRIO_LOG)
    facts = {"name": "crio", "version": "1.34.3", "executable": crio, "socket": "crio.sock", "pid": None}
    found = runtime.observe(Tree(str(tmp_path)), {**facts, "load_order": []})
    assert found["loaded_hook_dirs"] == ["/etc/containers/oci/hooks.d"]


def test_a_complaint_of_journalctl_is_not_a_line_of_the_kernels_log(program):
    program("journalctl", "", LOADER)
    program("dmesg", "NVRM: Xid 79", LOADER)
    assert logs._kernel() == "NVRM: Xid 79"


@pytest.mark.parametrize(("status", "expected"), [(0, "GPU 0: T4"), (127, f"GPU 0: T4\n{LOADER}")])
def test_the_stderr_of_nvidia_smi_counts_only_when_it_fails(program, status, expected):
    program("nvidia-smi", "GPU 0: T4", LOADER, status)
    assert devices._smi("") == {"status": status, "output": expected}


def test_the_version_of_an_old_toolkit_is_its_first_line(program, tmp_path):
    program("nvidia-container-cli", "version: 1.3.3", "libhook: cli-version: 9.9.9")
    assert toolkits._describe(Tree("/"), str(tmp_path))["version"] == "1.3.3"
