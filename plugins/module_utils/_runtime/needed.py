"""The allow-list: the parts of a runtime's or the toolkit's config that planning and the doctor read.

Nothing else leaves the node. Keys match in any case, as Go's decoders match them.
"""

from __future__ import annotations

import re

from .toml import Path

ADDED = "# added by gpuready"
REPLACED = "# replaced by gpuready: "
WRITTEN = "# Written by gpuready.k8s, which overwrites changes."

_COMMENTS = re.compile(
    rf"{re.escape(WRITTEN)}|# gpuready\.k8s created this file\.|{ADDED}|# ?k0s_managed=true|#",
)

# A path's keys are joined by spaces.
_NAME = r"\S+"
_CRI = r"plugins (?:cri|io\.containerd\.grpc\.v1\.cri|io\.containerd\.cri\.v1\.runtime)"
_HANDLER = rf"{_CRI} containerd (?:runtimes {_NAME}|default_runtime)"
_CRIO_HANDLER = rf"crio runtime runtimes {_NAME}"
_KEYS = (
    # containerd
    r"version|imports|disabled_plugins",
    rf"{_CRI} (?:cdi_spec_dirs|containerd default_runtime_name)",
    rf"{_HANDLER} (?:runtime_type|runtime_engine|runtime_root|options (?:binaryname|runtime|runtimeroot))",
    r"plugins (?:linux|io\.containerd\.runtime\.v1\.linux) runtime",
    # CRI-O
    r"crio runtime (?:default_runtime|hooks_dir|cdi_spec_dirs|cgroup_manager)",
    rf"{_CRIO_HANDLER} (?:runtime_path|runtime_type|runtime_root|allowed_annotations|container_min_memory)",
    # An OCI hook, in either of its formats
    r"hook|hook path|stages",
    # Docker, and our record of what we changed there
    rf"default-runtime|runtimes {_NAME} path",
    r"format|changes path",
    # The toolkit
    r"accept-nvidia-visible-devices-(?:envvar-when-unprivileged|as-volume-mounts)",
    r"nvidia-container-cli (?:ldconfig|root|no-cgroups)",
    r"nvidia-container-runtime (?:mode|runtimes)",
)
_KEY = re.compile("|".join(_KEYS), re.IGNORECASE)

# Where anything may stand, only what we write there ourselves, or look for.
_PROGRAM = r"[\w./-]*nvidia-container[\w.-]*"
_VALUES = {
    rf"{_CRIO_HANDLER} monitor_env|hook env": "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    rf"{_HANDLER} container_annotations": r"cdi\.k8s\.io[\w./*-]*",
    r"hook args": rf"{_PROGRAM}|true|written-by-gpuready",
}
_PLAIN_NAME = re.compile(r"[\w./*+^$-]*(?::\d{1,5})?")


def is_value(path: Path, value: str) -> bool:
    keys = " ".join(key.replace(" ", "_") for key in path)
    return bool(_KEY.fullmatch(keys)) or any(
        re.fullmatch(where, keys, re.IGNORECASE) and re.fullmatch(what, value) for where, what in _VALUES.items()
    )


def is_name(key: str) -> bool:
    """Keys give a config its shape. Some are addresses, which can hold a login."""
    return bool(_PLAIN_NAME.fullmatch(key))


def of_comment(comment: str) -> str:
    """Its beginning, as far as that is a mark."""
    found = _COMMENTS.match(comment)
    return found[0] if found else ""


def of_value(path: Path, value: str) -> str:
    """NVIDIA's program in a command line that a hook gives to a shell."""
    is_command = [key.lower() for key in path] == ["hook", "args"]
    found = re.search(rf"(?<!\S){_PROGRAM}(?!\S)", value) if is_command else None
    return found[0] if found else ""
