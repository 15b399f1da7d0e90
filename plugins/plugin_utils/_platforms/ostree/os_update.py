"""A newer release of an rpm-ostree system.

Its kernel is known only once it is fetched. So a first plan fetches it without our driver, and a second one layers
the driver on it as on a fresh node.
"""

from __future__ import annotations

import re

from ....module_utils._facts.types import Facts, OstreeFacts
from ....module_utils._ostree.stream import follows_signed_commits
from ....module_utils._types import Json
from ....module_utils._versions import version_key
from ..._data import pins, platforms
from ..._errors import Blocker
from ..._model.facts import ostree_of
from ..._model.module_calls import FetchOsUpdate
from ..._model.observation import Observation
from ..._model.step import Step


def is_staged(facts: Facts) -> bool:
    """Whether we have staged a deployment on another base than the booted one."""
    state = facts["ostree"]
    if not state or not state["pending"] or state["foreign_changes"]:
        return False
    return state["pending"]["base"] != state["booted"]["base"]


def staged_version(facts: Facts) -> str | None:
    pending = ostree_of(facts)["pending"]
    return pending["version"] if pending else None


def is_wanted(host: Observation) -> bool:
    return host.tends("driver") and host.settings.update_os and bool(host.facts["ostree"])


def awaits_fetch(host: Observation) -> bool:
    is_waiting = is_staged(host.facts) and (host.facts["journal"] or {}).get("staged")
    return is_wanted(host) and not host.os_fetched and not is_waiting


def applies(host: Observation) -> bool:
    return is_wanted(host) and not awaits_fetch(host) and is_staged(host.facts)


def as_updated(host: Observation) -> Facts:
    """The facts by which to choose repositories and keys, since an update can bring the next Fedora."""
    facts = host.facts
    if not applies(host):
        return facts
    state = ostree_of(facts)
    release = (staged_version(facts) or facts["os"]["version"] or "").partition(".")[0]
    key = state["next_release_key"] or state["release_key"]
    return {**facts, "os": {**facts["os"], "version": release}, "ostree": {**state, "release_key": key}}


def notices(host: Observation) -> list[str]:
    if not applies(host) or not _stream(host):
        return []
    version = staged_version(host.facts)
    if not version or version_key(version) >= (platforms.FEDORA_MAINTAINED,):
        return []
    return [f"Its signing keys reach only to {version}, whose release has ended. Run again with gpu_update_os."]


def _stream(host: Observation) -> Json | None:
    """The stream that it follows, if it runs an official build of Fedora CoreOS."""
    found = re.fullmatch(r"\d+\.\d{8}\.(\d+)\.\d+", ostree_of(host.facts)["booted"]["version"] or "")
    if not found or found[1] not in pins.COREOS_STREAMS:
        return None
    name, bridge = pins.COREOS_STREAMS[found[1]]
    graph = f"{host.settings.mirror('coreos_graph')}/v1/graph"
    return {"name": name, "image": pins.COREOS_IMAGE, "bridge": bridge, "graph": graph, "proxy": host.settings.proxy}


def _is_fixed_to_one_image(state: OstreeFacts) -> bool:
    origin = state["booted"]["origin"] or ""
    has_digest = "@sha256:" in origin and not follows_signed_commits(origin, pins.COREOS_IMAGE)
    return has_digest or bool(re.fullmatch(r"[0-9a-f]{64}", origin))


def advice(state: OstreeFacts, can_update: bool) -> str:
    """How to update a node whose layer is in the way, if a run can help with that."""
    if _is_fixed_to_one_image(state):
        return "Take the layer off first, with gpu_host_layer: absent. See docs/okd.md."
    return "Update it with gpu_update_os: true." if can_update else ""


def fetch(host: Observation, without: list[str]) -> Step:
    if _is_fixed_to_one_image(ostree_of(host.facts)):
        raise Blocker(
            "gpu_update_os is set, but its OS is fixed to one image and follows no stream, as under OKD.",
            "Unset gpu_update_os for this host. docs/okd.md shows the way through a cluster upgrade.",
        )
    settings = host.settings
    operation = FetchOsUpdate(
        without=without, pending=settings.pending_deployment, stream=_stream(host), timeout=settings.install_timeout
    )
    summary = "Fetch the newest OS and plan again. If there is none, what only it needs is left out"
    return Step("driver.fetch", "fetch", summary, operation)
