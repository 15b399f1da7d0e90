"""The images that the operator's chart names, for a user who must mirror them."""

from __future__ import annotations

from .._cluster.documents import get
from . import helm
from .model import Chart

# Those that the operator runs on a node whose driver and toolkit are ours, and then its own toolkit.
_COMPONENTS = ("operator", "validator", "devicePlugin", "gfd", "dcgmExporter", "migManager", "toolkit")
_NFD = "charts/node-feature-discovery/"


def chart_images(chart: Chart, version: str) -> list[str]:
    """An image without a version has its chart's."""
    parts = (chart.values.get(name) or {} for name in _COMPONENTS)
    images = [f"{p['repository']}/{p['image']}:{p.get('version') or f'v{version}'}" for p in parts if "image" in p]
    own, about = (next(helm.documents(chart.path, _NFD + name), {}) for name in (r"values\.yaml", r"Chart\.yaml"))
    image = {**(get(own, "image") or {}), **(get(chart.values, "node-feature-discovery", "image") or {})}
    if "repository" in image:
        images.append(f"{image['repository']}:{image.get('tag') or about.get('appVersion')}")
    return list(dict.fromkeys(images))
