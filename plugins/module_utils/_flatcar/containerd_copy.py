"""Flatcar's containerd reads a config in /usr, which is read-only, unless a drop-in names another."""

from __future__ import annotations

from typing import Any

from .. import _host_files
from .._errors import NodeError
from .._paths import CONTAINERD_COPY, CONTAINERD_DROP_IN
from .._runtime import containerd
from .._runtime.service import Service
from .._system import read_text, run

DROP_IN = f"""\
# Written by gpuready.k8s, which needs a config that it can edit.
[Service]
Environment=CONTAINERD_CONFIG={CONTAINERD_COPY}
"""
_SECONDS = 120


def ensure(source: str) -> dict[str, Any]:
    """Its containers go on running through the restart."""
    facts = containerd.observe()
    if not facts:
        raise NodeError("containerd is not running.")
    if facts["config_path"] == CONTAINERD_COPY:
        return {"changed": False}
    service = Service(containerd, facts, _SECONDS)
    copy = {"path": CONTAINERD_COPY, "content": read_text(source) or "", "mode": "0644"}
    _host_files.ensure([copy, {"path": CONTAINERD_DROP_IN, "content": DROP_IN, "mode": "0644"}], check_mode=False)
    run(["systemctl", "daemon-reload"])
    service.restart()
    if (containerd.observe() or facts)["config_path"] != CONTAINERD_COPY:
        raise NodeError(
            f"containerd still reads {source}, which is read-only: its unit does not follow CONTAINERD_CONFIG. Give it "
            "a config under /etc, and run again."
        )
    return {"changed": True}


def follow_restore(restarts_anyway: bool) -> None:
    """After the journal has removed the drop-in."""
    run(["systemctl", "daemon-reload"])
    if not restarts_anyway:
        run(["systemctl", "restart", "containerd.service"], timeout=_SECONDS)
