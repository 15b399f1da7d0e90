"""The way to the newest release of a Fedora CoreOS stream that a node can verify.

The stream has had three homes: the OSTree remote, images with a signed commit inside, and signed images. The first two
ended in release 42. Only Zincati moves a node on, and only in two particular releases, so we must do it ourselves.
"""

from __future__ import annotations

import glob
import json
import os
import re
from dataclasses import dataclass
from typing import Callable, Iterator
from urllib.parse import urlencode

from .. import _http, _proxy
from .._errors import NodeError
from .._os_files import KEY_DIRS
from .._system import read_text, run
from .._versions import version_key
from .status import Deployment

# What rpm-ostreed verifies signed images by. Without it, it refuses them.
POLICY = "/usr/lib/coreos/coreos-containers-policy.json"
OPT_OUTS = ("/var/lib/coreos-oci-migration/opt-out.stamp", "/var/lib/coreos-container-signing-migration/opt-out.stamp")
_REMOTE_URL = "https://ostree.fedoraproject.org"
_DEAD_END = "org.fedoraproject.coreos.updates.deadend"


@dataclass(frozen=True)
class Stream:
    name: str
    image: str
    # The first release with the policy, whose image still has a signed commit. Zincati goes on from there.
    bridge: str
    # The URL of the update graph.
    graph: str
    proxy: str | None = None

    @property
    def signed(self) -> str:
        return f"ostree-image-signed:docker://{self.image}:{self.name}"


def follows_signed_commits(origin: str, image: str) -> bool:
    prefixes = (f"ostree-remote-image:fedora:docker://{image}", f"ostree-remote-registry:fedora:{image}")
    return origin.startswith(tuple(prefix + mark for prefix in prefixes for mark in ":@"))


def _has_ended(origin: str, stream: Stream) -> bool:
    """A remote of that name with another URL is the administrator's own."""
    if re.fullmatch(rf"fedora:fedora/\w+/coreos/{stream.name}", origin):
        return run(["ostree", "remote", "show-url", "fedora"]).out.strip().rstrip("/") == _REMOTE_URL
    return follows_signed_commits(origin, stream.image)


def _releases_in(key_paths: str) -> set[int]:
    return set(map(int, re.findall(r"RPM-GPG-KEY-fedora-(\d+)-primary", key_paths)))


def _graph(stream: Stream, images: bool) -> dict[tuple[int, ...], str]:
    """Each version's image by digest, or its commit."""
    query = {"basearch": os.uname().machine, "stream": stream.name, **({"oci": "true"} if images else {})}
    url = f"{stream.graph}?{urlencode(query)}"
    _proxy.adopt()
    try:
        nodes = json.loads(_http.text(url, stream.proxy))["nodes"]
        return {version_key(n["version"]): n["payload"] for n in nodes if n["metadata"].get(_DEAD_END) != "true"}
    except (NodeError, ValueError, KeyError, TypeError) as error:
        raise NodeError(
            f"The node needs Fedora's update graph to find a release that it can verify, and cannot read it: {error}\n"
            "Check its network, or set gpu_proxy, or coreos_graph in gpu_mirrors."
        ) from error


def _newest(stream: Stream, base: Deployment, images: bool, suits: Callable[[tuple[int, ...]], bool]) -> str:
    graph, present = _graph(stream, images), version_key(base.version or "")
    newer = [version for version in graph if version > present]
    if newer and not any(map(suits, newer)):
        raise NodeError(
            f"The node has no signing key for any release of {stream.name} after {base.version}. Restore Fedora's "
            "keys from /usr/etc/pki/rpm-gpg, or replace the node."
        )
    chosen = max(filter(suits, newer), default=present)
    if chosen not in graph:
        raise NodeError(f"The update graph of {stream.name} has neither {base.version} nor a later release.")
    return graph[chosen]


def commands(stream: Stream | None, base: Deployment) -> Iterator[list[str]]:
    """Arguments for rpm-ostree. A second set is for when the first fails on a signature.

    A release knows the keys of only the next two or so, and an old node gets only as far as its keys reach.
    """
    origin, policy = base.origin or "", read_text(POLICY)
    moves = bool(stream and _has_ended(origin, stream)) and not any(map(os.path.exists, OPT_OUTS))
    if not stream or not (moves or origin == stream.signed):
        yield ["upgrade"]
    elif policy or not moves:
        yield ["rebase", stream.signed] if moves else ["upgrade"]
        trusted = _releases_in(policy or "")
        digest = _newest(stream, base, True, lambda version: version[0] in trusted).rpartition("@")[2]
        yield ["rebase", stream.signed, digest] if moves else ["deploy", digest]
    else:
        yield _before_the_policy(stream, base)


def _before_the_policy(stream: Stream, base: Deployment) -> list[str]:
    keys = _releases_in(" ".join(path for folder in KEY_DIRS for path in glob.glob(f"{folder}/*")))
    bridge = version_key(stream.bridge)
    if bridge[0] in keys:
        digest = _newest(stream, base, True, lambda version: version == bridge).rpartition("@")[2]
        return ["rebase", f"ostree-remote-image:fedora:docker://{stream.image}@{digest}"]
    commit = _newest(stream, base, False, lambda version: version[0] in keys)
    return ["deploy", "--skip-branch-check", f"revision={commit}"]
