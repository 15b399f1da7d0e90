"""The containerd configs that another program writes anew at each start, so that an edit would be lost."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ...module_utils._runtime.types import RuntimeFacts
from .._errors import CollectionError

_K0S_MARK = "# k0s_managed=true"
_MICROK8S = r"/microk8s/[^/]+/args/containerd{}\.toml$"


def _lost(program: str, path: str, fix: str) -> CollectionError:
    return CollectionError(f"{program} generates {path} at each start, so an edit would be lost.", fix)


def refuse_other_runtimes(observed: RuntimeFacts) -> None:
    """Those that are configured in another way."""
    path = observed["config_path"]
    if rancher := re.search(r"/rancher/(k3s|rke2)/", path):
        name = "k3s" if rancher[1] == "k3s" else "RKE2"
        raise _lost(name, path, f"Start {name} and leave out path and runtime_version. Its own settings are then used.")
    if re.match(r"(/var)?/run/docker/", path):
        raise _lost("Docker", path, "Use runtime: docker.")


def _is_from_k0s(path: str, text: str | None) -> bool:
    if text is None:
        return path.endswith("/etc/k0s/containerd.toml")
    return _K0S_MARK in text.splitlines() or path.endswith("/run/k0s/containerd-cri.toml")


def refuse_edits(observed: RuntimeFacts, paths: Iterable[str], needs_handler: bool) -> None:
    """k0s and MicroK8s are served where their own files need no change."""
    turn_on = 'Set enable_cdi = true under [plugins."io.containerd.grpc.v1.cri"] in {}, restart {}, and run again.'
    for path in paths:
        if _is_from_k0s(path, observed["files"].get(path)):
            take_over = (
                f"The handler nvidia needs a config of your own: write {observed['config_path']} without the line "
                f"`{_K0S_MARK}` and without imports from /run/k0s, restart k0s, and run again."
            )
            drop_in = turn_on.format("a file in /etc/k0s/containerd.d", "k0s")
            raise _lost("k0s", path, take_over if needs_handler else drop_in)
        if re.search(_MICROK8S.format(""), path):
            raise _lost("MicroK8s", path, turn_on.format("containerd-template.toml beside it", "MicroK8s"))


def refuse_handler(observed: RuntimeFacts) -> None:
    """The handler is a copy of the default runtime, whose name and type MicroK8s fills in only as it starts."""
    if re.search(_MICROK8S.format("(-template)?"), observed["config_path"]):
        raise CollectionError(
            "MicroK8s generates containerd's config and default runtime at each start, so the handler nvidia cannot "
            "be added.",
            "Use a MicroK8s with containerd 1.7 or later, which has CDI, and nothing that needs handler: always "
            "(the operator, MPS, the DCGM exporter).",
        )
