"""HTTP from the controller."""

from __future__ import annotations

import http.client
from collections.abc import Iterator
from pathlib import Path

from ansible.module_utils.urls import open_url

from .._errors import CollectionError
from .cache import digest

_REACH = "Check the controller's network, or set $https_proxy or gpu_mirrors."
_LIMIT = 64 << 20


def _chunks(url: str, fix: str) -> Iterator[bytes]:
    try:
        with open_url(url, timeout=60, decompress=False) as response:
            while chunk := response.read(1 << 20):
                yield chunk
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise CollectionError(f"The controller cannot get {url}: {error}.", fix) from error


def small(url: str, fix: str = _REACH) -> bytes:
    """Download something small into memory: an index, a key or a checksum."""
    data = b""
    for chunk in _chunks(url, fix):
        data += chunk
        if len(data) > _LIMIT:
            raise CollectionError(f"{url} is too large to be what its name says.", fix)
    return data


def verify(path: Path, source: str, expected: str, fix: str, algorithm: str = "sha256") -> None:
    if (found := digest(path, algorithm)) != expected:
        raise CollectionError(
            f"{source} has the {algorithm.upper().replace('SHA', 'SHA-')} {found}, and not {expected}.", fix
        )


def save(url: str, path: Path, fix: str = _REACH) -> None:
    with path.open("wb") as file:
        file.writelines(_chunks(url, fix))


def save_checked(url: str, path: Path, expected: str, algorithm: str = "sha256") -> None:
    save(url, path)
    verify(path, url, expected, "The download or the mirror is damaged. Run again, or use another mirror.", algorithm)
