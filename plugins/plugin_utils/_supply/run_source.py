"""Getting a .run archive: the user's file, or a download with a known checksum."""

from __future__ import annotations

import re
from pathlib import Path

from .._data import pins
from .._errors import CollectionError
from .._model.supply import Build
from .._settings.schema import Settings
from . import download
from .cache import Cache

_OWN = "Correct that entry of gpu_checksums, or get the file again."


def _urls(settings: Settings, build: Build) -> list[str]:
    """NVIDIA keeps data-centre releases in one place, and most releases in another."""
    if settings.driver_run:
        return [settings.driver_run]
    tail = f"{build.version}/{build.archive}"
    urls = [f"{settings.mirror('driver_archives')}/{tail}"]
    if "driver_archives" not in settings.mirrors or "driver_archives_all" in settings.mirrors:
        urls.append(f"{settings.mirror('driver_archives_all')}/Linux-{build.machine}/{tail}")
    return urls


def _published_checksum(urls: list[str], name: str) -> str:
    for url in urls:
        try:
            if found := re.match(rb"([0-9a-f]{64})\s", download.small(f"{url}.sha256sum")):
                return found[1].decode()
        except CollectionError:
            continue
    raise CollectionError(
        f"No checksum of {name} is pinned, and the controller finds none beside {' or '.join(urls)}.",
        f"Check the version, and set gpu_checksums: {{{name}: SHA256}}. A local file in gpu_driver_run needs none.",
    )


def obtain(settings: Settings, cache: Cache, build: Build) -> Path:
    if (settings.driver_run or "").startswith("/"):
        path = Path(str(settings.driver_run))
        if build.checksum:
            download.verify(path, str(path), build.checksum, _OWN)
        return path
    urls, known = _urls(settings, build), build.checksum or pins.DRIVER_SHA256.get(build.archive)

    def fetch(path: Path) -> None:
        expected, failures = known or _published_checksum(urls, build.archive), []
        for url in urls:
            try:
                return download.save_checked(url, path, expected)
            except CollectionError as error:
                failures.append(error)
        raise CollectionError(" ".join(failure.cause for failure in failures), failures[-1].fix)

    return cache.entry(build.archive, fetch, known)
