"""Applying our objects, and how those in the cluster differ from the wanted ones."""

from __future__ import annotations

from dataclasses import dataclass

import yaml

from ...module_utils._types import Json
from . import manifests
from .api import Api


@dataclass(frozen=True)
class Change:
    wanted: Json
    before: Json | None
    after: Json

    @property
    def diff(self) -> dict[str, str]:
        header = manifests.title(self.wanted)
        before = yaml.safe_dump(self.before) if self.before else ""
        return {"before_header": header, "after_header": header, "before": before, "after": yaml.safe_dump(self.after)}


def apply(api: Api, manifest: Json, dry_run: bool = False) -> Json:
    """Our objects in the namespace are wholly ours. Someone else's Pod Security level is not ours to overrule."""
    force = "true" if "namespace" in manifest["metadata"] else None
    return api.apply(manifests.path(manifest), manifest, force=force, dryRun="All" if dry_run else None)


def _substance(found: Json) -> Json:
    kept = {key: value for key, value in found.items() if key not in ("metadata", "status")}
    return {**kept, "metadata": {key: found["metadata"].get(key) for key in ("name", "labels")}}


def change_of(api: Api, manifest: Json) -> Change | None:
    live = api.find(manifests.path(manifest))
    manifest = manifests.marked(manifest, live)
    if live is None:
        return Change(manifest, None, manifest)
    before, after = _substance(live), _substance(apply(api, manifest, dry_run=True))
    return None if before == after else Change(manifest, before, after)
