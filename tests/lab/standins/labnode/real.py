"""NVIDIA's own programs on a node, where the lab has them."""

import os
import sys

FOLDER = "/usr/libexec/lab/real"


def hand_over():
    """Become the real program of this one's name, if there is one."""
    program = os.path.join(FOLDER, os.path.basename(sys.argv[0]))
    if os.path.exists(program):
        # The loader of Fedora and RHEL looks there by itself. Every node has Debian's.
        os.execve(program, sys.argv, {"LD_LIBRARY_PATH": "/usr/lib64", **os.environ})
