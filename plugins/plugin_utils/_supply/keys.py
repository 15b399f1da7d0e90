"""Holding a repository's signing key against its pinned fingerprint."""

from __future__ import annotations

from ...module_utils import _openpgp
from .._data import pins
from .._errors import CollectionError
from .._settings.schema import Settings


def fingerprint(settings: Settings, name: str) -> str:
    return settings.key_fingerprints.get(name, pins.KEY_FINGERPRINTS[name]).upper()


def check_key(settings: Settings, name: str, url: str, text: str) -> None:
    expected = fingerprint(settings, name)
    try:
        found = _openpgp.fingerprints(text)
    except ValueError as problem:
        raise CollectionError(
            f"{url} is not a signing key: {problem}.", "Check the network, the proxy and gpu_mirrors."
        ) from problem
    if set(found) != {expected}:
        raise CollectionError(
            f"The key at {url} has the fingerprint {' and '.join(found)}, and not {expected}.",
            f"Do not go on unless its owner confirms the change. If so, set gpu_key_fingerprints: {{{name}: ...}}.",
        )
