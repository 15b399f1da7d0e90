"""The portable Python on the controller: fetched once, and checked at every use."""

from __future__ import annotations

from pathlib import Path

from .._data import pins
from .._errors import CollectionError
from .._settings.schema import Settings
from .._supply import download
from .._supply.bundle import Bundle
from .._supply.cache import Cache

_OTHER = "If you meant to use another archive than the default one, give its checksum in gpu_python_sha256."
_REACH = "The node needs that portable Python. Set $https_proxy, or gpu_python_url to a mirror or a local copy."


def name_for(architecture: str) -> str:
    """The archive's file name in a bundle, which has its own checksums."""
    return f"python-{architecture}.tar.gz"


def obtain(settings: Settings, architecture: str) -> Path:
    if settings.bundle:
        return Bundle(settings.bundle).file(name_for(architecture))
    expected = settings.python_sha256 or pins.PYTHON_SHA256.get(architecture)
    if not expected:
        raise CollectionError(
            f"There is no portable Python for {architecture}.", "Set gpu_python_url and gpu_python_sha256."
        )
    source = settings.python_url or pins.PYTHON_URL.format(architecture=architecture)

    def fetch(path: Path) -> None:
        download.save(source, path, _REACH)
        download.verify(path, source, expected, _OTHER)

    if not source.startswith("/"):
        return Cache(settings.cache_dir).entry(f"python-{expected}.tar.gz", fetch, expected)
    try:
        download.verify(Path(source), source, expected, _OTHER)
    except OSError as error:
        raise CollectionError(f"The controller cannot get {source}: {error}.", _REACH) from error
    return Path(source)
