"""The parts of a host's facts that may be missing, for code that cannot do without them."""

from __future__ import annotations

from typing import cast

from ...module_utils._facts.types import Facts, FlatcarFacts, MutableFacts, OstreeFacts
from ...module_utils._runtime.types import RuntimeFacts
from .._data import platforms
from .._errors import Blocker


def unread() -> Facts:
    """Those of a host that has not been read. They are empty, and so false."""
    return cast(Facts, {})


def ostree_of(facts: Facts) -> OstreeFacts:
    if not facts["ostree"]:
        raise Blocker("`rpm-ostree status --json` gave no answer.", "See `systemctl status rpm-ostreed` on the node.")
    return facts["ostree"]


def mutable_of(facts: Facts) -> MutableFacts:
    if not facts["mutable"]:
        manager = platforms.platform_of(facts).provider
        raise Blocker(f"The node has no /usr/bin/{manager}.", f"Restore the {manager} package.")
    return facts["mutable"]


def flatcar_of(facts: Facts) -> FlatcarFacts:
    if not (found := facts.get("flatcar")):
        raise Blocker("Its facts do not list its system extensions.", "Read them again with this release.")
    return found


def runtime_of(facts: Facts) -> RuntimeFacts:
    if not facts["runtime"]:
        raise Blocker("None of containerd, CRI-O and Docker is on this node.", "Start the runtime that kubelet uses.")
    return facts["runtime"]


def damage(facts: Facts) -> dict[str, str | None]:
    """Facts that were saved for a bundle may not tell."""
    return dict(facts.get("damage") or {})


def half_installed(facts: Facts) -> set[str]:
    """The packages whose unpacking was cut off. They count as ours, and must be installed again."""
    return set(facts.get("half_installed") or ())
