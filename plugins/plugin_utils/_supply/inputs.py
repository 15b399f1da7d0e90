"""Reading the controller's side before the plan is made, so that what is missing there stops the run in time."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import shutil
from collections.abc import Collection
from pathlib import Path

from .._errors import CollectionError, missing_package
from .._model.supply import Certificate, Inputs
from .._settings.schema import Settings
from .bundle import Bundle
from .cache import Cache


def read_license(path: str) -> str:
    try:
        text = Path(path).read_bytes().decode("utf-8-sig")
    except (OSError, UnicodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not text"
        raise CollectionError(
            f"gpu_vgpu_token is {path}, which cannot be read: {reason}.", "Give the .tok file."
        ) from None
    if not text.strip():
        raise CollectionError(f"gpu_vgpu_token is {path}, which is empty.", "Give the .tok file.")
    return text


def _check_driver(settings: Settings, hosts: Collection[str]) -> None:
    if (settings.driver_run or "").startswith("/") and not os.path.isfile(str(settings.driver_run)):
        raise CollectionError(
            f"gpu_driver_run is {settings.driver_run}, which is no file on the controller.", "Correct the path."
        )
    if settings.driver_builder and settings.driver_builder not in (*hosts, "localhost"):
        raise CollectionError(
            f"gpu_driver_builder is {settings.driver_builder}, which is not in the inventory.", "Add it there."
        )
    if not importlib.util.find_spec("zstandard"):
        raise missing_package("zstandard")
    if settings.signing_certificate and not settings.signing_key:
        raise CollectionError("The modules must be signed, and there is only a certificate.", "Set gpu_signing_key.")


def _certificate(settings: Settings) -> Certificate | None:
    if not settings.signing_certificate:
        return None
    from . import signing  # Most runs need none of it.

    if settings.signing_key:
        signing.Signer(settings.signing_key, settings.signing_certificate)
    return signing.describe(settings.signing_certificate)


def read(settings: Settings, hosts: Collection[str]) -> Inputs:
    """Read the cache or the bundle, the certificate and the token. Raises CollectionError."""
    obstacles = {}
    try:
        _check_driver(settings, hosts)
    except CollectionError as error:
        obstacles["driver"] = error
    if not shutil.which("gpgv"):
        cause = "The controller checks the toolkit's signature with gpgv, which is not on its PATH."
        obstacles["toolkit"] = CollectionError(cause, "Install GnuPG, or the package gpgv.")
    at_hand = frozenset(Bundle(settings.bundle).checksums) if settings.bundle else Cache(settings.cache_dir).names()
    token = settings.vgpu_token and hashlib.sha256(read_license(settings.vgpu_token).encode()).hexdigest()
    return Inputs(at_hand, _certificate(settings), token, obstacles)
