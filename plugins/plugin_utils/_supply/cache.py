"""The controller's cache. Each file is made once, has its SHA-256 beside it, and is checked at every use."""

from __future__ import annotations

import fcntl
import hashlib
from collections.abc import Callable
from pathlib import Path

from ...module_utils._system import text_of
from .._errors import CollectionError

_SUFFIX = ".sha256"


def digest(path: Path, algorithm: str = "sha256") -> str:
    found = hashlib.new(algorithm)
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            found.update(chunk)
    return found.hexdigest()


class Cache:
    def __init__(self, folder: str, of_run: Path | None = None) -> None:
        """`of_run` is a folder that lasts for one run, so that its other hosts do not repeat what has failed."""
        self.folder, self._of_run = Path(folder), of_run

    def names(self) -> frozenset[str]:
        return frozenset(path.stem for path in self.folder.glob(f"*{_SUFFIX}") if path.with_suffix("").exists())

    def _is_whole(self, name: str, expected: str | None) -> bool:
        try:
            recorded = text_of((self.folder / f"{name}{_SUFFIX}").read_bytes()[:64])
            return expected in (None, recorded) and digest(self.folder / name) == recorded
        except FileNotFoundError:
            return False

    def _make(self, name: str, make: Callable[[Path], None]) -> None:
        partial, record = self.folder / f".{name}.part", self.folder / f"{name}{_SUFFIX}"
        failure = self._of_run and self._of_run / f"failed-{name}"
        if failure and failure.exists():
            raise CollectionError(*failure.read_text().split("\0"))
        record.unlink(missing_ok=True)
        try:
            make(partial)
            checksum = digest(partial)
            partial.replace(self.folder / name)
            record.write_text(f"{checksum}  {name}\n")
        except CollectionError as error:
            if failure and type(error) is CollectionError:  # A lost connection is one host's own trouble.
                failure.write_text(f"{error.cause}\0{error.fix}")
            raise
        finally:
            partial.unlink(missing_ok=True)

    def entry(self, name: str, make: Callable[[Path], None], expected: str | None = None) -> Path:
        """`make` writes the file that it is given. Every host's worker arrives here at once, and one does the work."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with (self.folder / f".{name}.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not self._is_whole(name, expected):
                    self._make(name, make)
        except OSError as error:
            fix = "Free some space on the controller, or set gpu_cache_dir."
            raise CollectionError(f"{name} cannot be put in {self.folder}: {error}.", fix) from error
        return self.folder / name

    def for_this_run(self, fetch: Callable[[str], bytes], url: str) -> bytes:
        """Fetch it once for each run, since it can change under its name, like an index."""
        if not self._of_run:
            return fetch(url)

        def make(path: Path) -> None:
            path.write_bytes(fetch(url))

        return Cache(str(self._of_run / "fetched")).entry(hashlib.sha256(url.encode()).hexdigest(), make).read_bytes()
