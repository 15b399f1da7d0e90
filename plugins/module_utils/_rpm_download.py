"""Downloading single RPMs and checking their signatures, which rpm-ostree does not do for local files."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from typing import Any

from . import _http, _proxy
from ._errors import NodeError
from ._system import make_directory, run

_GOOD_SIGNATURE = re.compile(r"signature, key (?:ID|fingerprint:?) \w+: OK", re.IGNORECASE)


def verify(path: str, url: str, key: str | None) -> None:
    """A database of its own makes this key the only one that counts."""
    with tempfile.TemporaryDirectory(prefix="gpuready-keys-") as database:
        if key:
            run(["rpmkeys", "--dbpath", database, "--import", key])
        checks = [] if key else ["--nosignature"]
        result = run(["rpmkeys", "--dbpath", database, "--checksig", "--verbose", *checks, path], check=False)
    # rpmkeys is content with the digests of a package that has no signature at all.
    if result.rc or (key and not _GOOD_SIGNATURE.search(result.out)):
        problem = f"is not signed with {key}" if key else "is damaged"
        raise NodeError(f"{url} {problem}:\n{result.out.strip()}\n{result.err.strip()}".strip())


def ensure(urls: list[str], directory: str, key: str | None, proxy: str | None) -> dict[str, Any]:
    _proxy.adopt()
    changed = False
    for url in urls:
        path = os.path.join(directory, url.rpartition("/")[2])
        if os.path.exists(path):
            verify(path, path, key)
            continue
        changed = True
        make_directory(directory)
        with tempfile.NamedTemporaryFile(dir=directory, prefix=".gpuready-", suffix=".rpm") as file:
            with _http.fetch(url, proxy) as response:
                shutil.copyfileobj(response, file)
            file.flush()
            os.fsync(file.fileno())
            verify(file.name, url, key)
            os.link(file.name, path)
    return {"changed": changed}
