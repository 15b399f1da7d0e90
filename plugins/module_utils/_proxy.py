"""The proxy that the node's package manager already uses."""

from __future__ import annotations

import os
import re

from ._ostree import daemon
from ._system import is_ostree, read_text

_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")
# How a repository file says that it needs none.
DIRECT = "_none_"


def _of_rpm_ostree() -> dict[str, str]:
    """rpm-ostreed's proxy variables, from its running process, since its unit may take them from a file."""
    pairs = (entry.partition("=") for entry in (read_text(f"/proc/{daemon.pid()}/environ") or "").split("\0"))
    return {name.lower(): value for name, _, value in pairs if name.lower() in _VARIABLES}


def _of_yum() -> dict[str, str]:
    config = read_text("/etc/dnf/dnf.conf") or read_text("/etc/yum.conf") or ""
    match = re.search(r"^proxy\s*=\s*(https?://\S+)", config, re.MULTILINE)
    return {"http_proxy": match.group(1), "https_proxy": match.group(1)} if match else {}


def adopt() -> None:
    """Make it this process's default, so that a download works here exactly if it will work for the packages."""
    os.environ.update(_of_rpm_ostree() if is_ostree() else _of_yum())
