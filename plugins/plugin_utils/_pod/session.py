"""Commands and file transfers on a node, through a pod. They carry on when a stream breaks."""

from __future__ import annotations

import hashlib
import secrets
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from .._cluster.api import Api, kubeconfig_of
from .._errors import CollectionError
from .._settings.schema import Settings
from .._waiting import Progress, wait_for
from . import scripts
from .pod import Pod
from .stream import Broken, Stream

T = TypeVar("T")
# Streams in a row that break before they have achieved anything.
_TRIES = 4
_BLOCK = 1 << 20


class Declined(CollectionError):
    """The node was reached, and could not do it."""


def _answer(stream: Stream) -> list[str]:
    word, _, rest = stream.line().partition(" ")
    if word == "refused":
        _thank(stream)
        raise Declined(f"{rest.strip().rstrip('.')}.")
    return [word, *rest.split()]


def _thank(stream: Stream) -> None:
    with suppress(Broken):
        stream.send(b"thanks\n")
        stream.await_end()


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            yield block


class Session:
    """Raises CollectionError if the node cannot be reached."""

    def __init__(self, settings: Settings, node_name: str, progress: Progress) -> None:
        if not kubeconfig_of(settings):
            raise CollectionError("The pod connection needs a kubeconfig.", "Set gpu_kubeconfig or $KUBECONFIG.")
        self._pod = Pod(Api(settings), settings, node_name)
        self._node_name, self._timeout, self._progress = node_name, settings.pod_timeout, progress
        self._breaks = 0

    def _persist(self, talk: Callable[[Stream, str], T], script: str, *arguments: str) -> T:
        fix = "See `kubectl describe node`. If the node cannot pull the image, set gpu_pod_image to a copy."
        what, self._breaks = f"a pod on {self._node_name}", 0
        while True:
            stream, boot_id = wait_for(
                what, self._timeout, lambda: self._pod.run(script, *arguments), self._progress, fix
            )
            try:
                with closing(stream):
                    result = talk(stream, boot_id)
                    _thank(stream)
                return result
            except Broken as error:
                self._breaks += 1
                if self._breaks == _TRIES:
                    raise CollectionError(f"The stream to {what} keeps breaking: {error}") from None

    def run(self, command: bytes, stdin: bytes = b"") -> tuple[int, bytes, bytes]:
        """The command runs at most once."""
        boot_ids: set[str] = set()

        def talk(stream: Stream, boot_id: str) -> tuple[int, bytes, bytes]:
            boot_ids.add(boot_id)
            if len(boot_ids) > 1:
                raise CollectionError(f"{self._node_name} has rebooted during a command.")
            stream.send(b"go\n")
            if _answer(stream) == ["send"]:
                stream.send(command + stdin)
            while (answer := _answer(stream))[0] != "ended":
                self._breaks = 0
            status, *sizes = map(int, answer[1:])
            out, err = (b"".join(stream.chunks(size)) for size in sizes)
            return status, out, err

        return self._persist(
            talk, scripts.RUN, f"gpuready-job-{secrets.token_hex(8)}", str(len(command)), str(len(stdin))
        )

    def put(self, source: Path, target: str) -> None:
        digest = hashlib.sha256()
        for block in _blocks(source):
            digest.update(block)

        def talk(stream: Stream, _: str) -> None:
            _answer(stream)
            for block in _blocks(source):
                stream.send(block)
            _answer(stream)

        self._persist(talk, scripts.PUT, target, str(source.stat().st_size), digest.hexdigest())

    def fetch(self, source: str, target: Path) -> None:
        partial = target.with_name(f".gpuready-{secrets.token_hex(4)}")

        def talk(stream: Stream, _: str) -> None:
            size, digest = int(_answer(stream)[1]), hashlib.sha256()
            with partial.open("wb") as file:
                for chunk in stream.chunks(size):
                    digest.update(chunk)
                    file.write(chunk)
            if _answer(stream)[1:2] != [digest.hexdigest()]:
                raise Declined("it has changed while it was read.")
            partial.replace(target)

        try:
            self._persist(talk, scripts.FETCH, source)
        finally:
            partial.unlink(missing_ok=True)

    def close(self) -> None:
        self._pod.remove()
