"""The filter of the lab's namespace nodes. tests/vm/test_isolation.py tries a whole node."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.geteuid() or platform.machine() != "x86_64", reason="needs root on x86_64")
FILTERED = "import os, sys, lab.isolation; lab.isolation.filter_system_calls([511]); os.execvp('mknod', sys.argv)"


@pytest.mark.parametrize(
    ("node", "is_made"),
    [
        *((node, True) for node in ("p", "c 0 0", "c 1 3", "c 5 2", "c 195 255", "c 226 128", "c 511 1404")),
        *((node, False) for node in ("b 1 3", "b 254 0", "c 1 1", "c 1 11", "c 5 1", "c 10 130", "c 255 0", "c 451 0")),
    ],
)
def test_a_node_can_be_made_only_for_a_device_that_is_not_the_hosts(tmp_path, node, is_made):
    command = [sys.executable, "-c", FILTERED, tmp_path / "node", *node.split()]
    result = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=False)
    assert (tmp_path / "node").exists() == is_made, result.stderr
    assert is_made or "Operation not permitted" in result.stderr
