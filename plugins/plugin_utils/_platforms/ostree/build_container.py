"""The container in which the modules for a CoreOS kernel are compiled."""

from __future__ import annotations

from dataclasses import replace

from ..._model.observation import Observation
from ..._model.supply import BuildContainer
from .. import rpm_container
from . import headers
from .layer import distribution_of


def of(host: Observation, kernel: str) -> BuildContainer:
    distribution, takes_unsigned = distribution_of(host), host.settings.allow_unsigned_headers
    wanted: dict[str, list[str]] = {f"kernel-devel-{kernel}": []}
    wanted[headers.koji_urls(host, distribution, kernel, signed=True)[0]] = ["--setopt=localpkg_gpgcheck=1"]
    if takes_unsigned:
        wanted[headers.koji_urls(host, distribution, kernel, signed=False)[0]] = ["--setopt=localpkg_gpgcheck=0"]
    sources, key = distribution.container_sources(host)
    found = rpm_container.of(host, kernel, rpm_container.DNF, sources, [key], wanted, replaces_stock=True)
    return replace(found, skips_unsigned=not takes_unsigned)
