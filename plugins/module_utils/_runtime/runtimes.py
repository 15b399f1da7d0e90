"""The container runtimes behind one interface, and which of them kubelet uses."""

from __future__ import annotations

import os
import re
from typing import Callable, Protocol

from . import containerd, crio, docker
from .files import Files
from .process import kubelet_socket, socket_path, under
from .toml import values
from .types import RuntimeFacts

_DOCKER_SHIMS = ("/run/dockershim.sock", "/run/cri-dockerd.sock", "/run/k3s/cri-dockerd/cri-dockerd.sock")


class Runtime(Protocol):
    TITLE: str
    # A pattern for the lines of its log that explain a failed start.
    COMPLAINTS: str

    def observe(
        self, root: str = "/", path: str | None = None, mask: bool = True, version: str | None = None
    ) -> RuntimeFacts | None: ...

    def check(self, facts: RuntimeFacts, files: Files) -> str | None:
        """Have the runtime read these files. Raises what it has against them; returns why it cannot be asked."""

    def probe(self, facts: RuntimeFacts) -> Callable[[], bool]:
        """A test of whether it serves yet, which raises once it never will. Raises if there is no way to tell."""

    def launcher_in_use(self, facts: RuntimeFacts) -> bool: ...


RUNTIMES: dict[str, Runtime] = {"crio": crio, "containerd": containerd, "docker": docker}


def observe(root: str = "/") -> RuntimeFacts | None:
    """Describe the runtime that kubelet uses, or the likeliest where kubelet does not run or does not say."""
    found = [facts for facts in (runtime.observe(root) for runtime in RUNTIMES.values()) if facts]
    if len(found) < 2:
        return found[0] if found else None
    wanted = kubelet_socket(root)
    has_shim = any(os.path.lexists(under(root, path)) for path in _DOCKER_SHIMS)

    def rank(facts: RuntimeFacts) -> tuple[bool, ...]:
        is_docker = facts["name"] == "docker"
        if is_docker:
            is_named = bool(re.search(r"dockershim|cri-docker", wanted or ""))
        else:
            is_named = socket_path(facts["socket"]) == wanted
        return is_named, facts["running"], bool(facts.get("distribution")), is_docker and has_shim, has_cri(facts)

    return max(found, key=rank)


def has_cri(facts: RuntimeFacts) -> bool:
    """False for a containerd that only serves Docker."""
    if facts["name"] != "containerd":
        return True
    disabled = values(facts["files"][facts["config_path"]] or "", "disabled_plugins")
    return "/docker/" not in facts["config_path"] and not {"cri", "io.containerd.grpc.v1.cri"}.intersection(disabled)
