"""What is ours on a node whose journal has been lost, by the traces that our runs leave."""

from __future__ import annotations

from fnmatch import fnmatch

from ...module_utils import _paths
from ...module_utils._facts.types import Facts
from .._driver import services


def lacks_record(facts: Facts) -> bool:
    """Whether the journal has gone, or was begun anew after we had set the node up."""
    journal = facts["journal"]
    if not journal:
        return True
    created = set(journal["files"]) - set(journal.get("replaced_files", []))
    return _paths.BOOT_UNIT_FILE in facts["files"] and _paths.BOOT_UNIT_FILE not in created


def has_lost_record(facts: Facts) -> bool:
    """Unlike a node that we have never set up, which lacks one too."""
    return lacks_record(facts) and not {_paths.BOOT_SCRIPT, _paths.TOOLKIT_EXTENSION_LINK}.isdisjoint(facts["files"])


def has_repository(facts: Facts, name: str) -> bool:
    return f"/etc/yum.repos.d/gpuready-{name}.repo" in facts["files"]


def files(facts: Facts, with_driver: bool) -> list[str]:
    """The links that enable the driver's units lead nowhere once it has gone."""
    links = (*services.LINKS.values(), _paths.FALLBACK_MASK) if with_driver else ()
    found = [path for path in facts["files"] if fnmatch(path, "*gpuready*") or path in links]
    return [*found, _paths.CONTAINERD_COPY] if _paths.CONTAINERD_DROP_IN in found else found
