"""k3s and RKE2, which run a containerd of their own and generate its config at each start."""

from __future__ import annotations

import os
import re

from .._errors import NodeError
from .._system import read_text, run, which
from .process import Daemon

SOCKET = "/run/k3s/containerd/containerd.sock"
STATE = "/run/k3s/containerd"
# They make a handler of the first program of this name on their PATH, where systemd puts this folder first.
LAUNCHER = "/usr/local/sbin/nvidia-container-runtime"


def distribution(daemon: Daemon) -> str | None:
    """`k3s` or `rke2`, if one of them has started this containerd."""
    match = re.match(r"(k3s|rke2)(?:-.+)?\.service", daemon.unit or "") or re.search(
        r"/rancher/(k3s|rke2)/", daemon.binary or ""
    )
    return match[1] if match else None


def generated_config(daemon: Daemon) -> str | None:
    """The config's path, for a containerd that hides its arguments. Its program lies in DATA-DIR/data/RELEASE/bin."""
    name = distribution(daemon)
    match = re.fullmatch(r"(.+)/data/[^/]+/bin/[^/]+", daemon.binary or "")
    return name and f"{match[1] if match else f'/var/lib/rancher/{name}'}/agent/etc/containerd/config.toml"


def drop_in(name: str) -> str:
    return f"/etc/rancher/{name}/config.yaml.d/zz-gpuready.yaml"


def sets_default_runtime(name: str) -> bool | None:
    """Whether this release has the option default-runtime. None if it cannot be asked."""
    program = which(name)
    result = run([program, "agent", "--help"], timeout=30, check=False) if program else None
    return "--default-runtime" in result.out if result and not result.rc else None


def require_launcher_chosen(name: str, config_path: str) -> None:
    """Raise unless the launcher is in effect after a restart.

    An option or a template of the user's can overrule our drop-in.
    """
    config = read_text(config_path) or ""
    is_default = re.search(r"""^\s*default_runtime_name\s*=\s*["']nvidia["']""", config, re.MULTILINE)
    if os.path.exists(drop_in(name)) and not (is_default and LAUNCHER in config):
        raise NodeError(
            f"{name} did not make {LAUNCHER} the default runtime in {config_path}. Check that its PATH starts with "
            f"{os.path.dirname(LAUNCHER)}, and that no --default-runtime option or config.toml.tmpl overrules it."
        )
