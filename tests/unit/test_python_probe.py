"""The shell script that picks a node's Python, on the one that runs these tests."""

import subprocess
import sys

import pytest

from ansible_collections.gpuready.k8s.plugins.plugin_utils._run import python


def picked(*candidates):
    minor = str(sys.version_info.minor)
    argv = ["sh", "-c", python._PROBE, "sh", minor, minor, *candidates]
    return python._answers(subprocess.run(argv, capture_output=True, text=True, check=True).stdout).get("python")


@pytest.mark.parametrize("module", ["ssl", "ctypes", "lzma", "bz2"])
def test_a_python_that_was_built_without_a_library_is_passed_over(tmp_path, module):
    (tmp_path / f"{module}.py").write_text("raise ImportError")
    partial = tmp_path / "python3"
    partial.write_text(f'#!/bin/sh\nPYTHONPATH="${{0%/*}}" exec "{sys.executable}" "$@"\n')
    partial.chmod(0o755)
    assert picked(partial) is None
    assert picked(partial, sys.executable) == sys.executable
