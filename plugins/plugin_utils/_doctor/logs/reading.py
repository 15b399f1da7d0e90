"""From a log's bytes or text to its hits, within a limit."""

from __future__ import annotations

import bz2
import gzip
import io
import json
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from ..._errors import CollectionError
from ..model import Hit
from .scanner import BLOCK, Scanner

LIMIT_MIB = 512

_COMPRESSED: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ\0": lzma.open, b"BZh9": bz2.open}
_BUG_REPORT = "Start of NVIDIA bug report log file"
_HEADING = re.compile(
    r"^(?:_{44}\n\n(?!_)(.{0,200})|  (journalctl -b -\d):|  (/var/log/[\w./-]{1,60}):)$", re.MULTILINE
)
_EARLIER_BOOT = re.compile(r"journalctl -b -[1-9]")
_LASTING_FILE = re.compile(r"/var/(?:log|lib/dkms|cache)/|Scanning kernel log files")


def too_large(what: str) -> CollectionError:
    return CollectionError(
        f"{what} is over the limit of {LIMIT_MIB} MiB of log text.",
        "Give only the logs of the last boot, or of the failing pod.",
    )


class _UpToTheCut(io.RawIOBase):
    """nvidia-bug-report.sh leaves half a file when the driver hangs, and that half has the reason."""

    def __init__(self, unpacked: io.BufferedIOBase, on_cut: Callable[[], object]) -> None:
        self._unpacked, self._on_cut = unpacked, on_cut

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self._unpacked.readinto1(buffer)
        except EOFError:
            self._on_cut()
            return 0


@contextmanager
def opened(path: Path, on_cut: Callable[[], object] = lambda: None) -> Iterator[io.BufferedReader]:
    """Open it decompressed, whatever its name."""
    try:
        with path.open("rb") as raw:
            head = raw.peek(8)
            unpack = next((unpack for magic, unpack in _COMPRESSED.items() if head.startswith(magic)), None)
            yield io.BufferedReader(_UpToTheCut(unpack(raw), on_cut)) if unpack else raw
    except (OSError, zlib.error, lzma.LZMAError) as error:
        raise CollectionError(
            f"{path} cannot be read: {error}.", "Check its permissions, and that it is undamaged."
        ) from None


def size_of(path: Path, most: int) -> int:
    """Its size after decompression, which only decompressing tells for sure. It stops counting past `most`."""
    with opened(path) as file:
        if file.seekable():
            return path.stat().st_size
        size = 0
        while size <= most and (data := file.read(BLOCK)):
            size += len(data)
        return size


def blocks(file: io.BufferedReader) -> Iterator[str]:
    head = file.peek(4)[:4]
    # A log that was truncated under its writer begins with zeros.
    encoding = json.detect_encoding(head) if head.strip(b"\0") else "utf-8"
    text = io.TextIOWrapper(file, encoding, errors="replace")
    while block := text.read(BLOCK // 2):
        yield block + text.readline(BLOCK // 4)


def _bug_report(pieces: Iterable[str], source: str) -> list[Hit]:
    """nvidia-bug-report.sh also copies earlier boots' journals, and files that outlast a boot and a repair."""
    now, lasting = Scanner(source), Scanner(source)
    into: Scanner | None = now
    is_loaded = False
    for piece in pieces:
        text, done = piece.replace("\r\n", "\n"), 0
        is_loaded = is_loaded or "\nNVRM version: " in text
        for heading in _HEADING.finditer(text):
            if into:
                into.feed(text[done : heading.start()])
            title, done = heading[0], heading.start()
            scanner = lasting if _LASTING_FILE.search(title) else now
            into = None if _EARLIER_BOOT.search(title) else scanner
        if into:
            into.feed(text[done:])
    found = now.hits()
    is_explained = is_loaded or any(hit.is_sure and not hit.is_warning for hit in found)
    return found if is_explained else found + lasting.hits()


def scan(pieces: Iterable[str], source: str) -> list[Hit]:
    rest = iter(pieces)
    first = next(rest, "")
    if _BUG_REPORT in first[:4096]:
        return _bug_report(chain([first], rest), source)
    scanner = Scanner(source)
    for piece in chain([first], rest):
        scanner.feed(piece)
    return scanner.hits()


def scan_text(text: str | bytes, source: str) -> list[Hit]:
    if len(text) > LIMIT_MIB << 20:
        raise too_large("The text")
    return scan(blocks(io.BufferedReader(io.BytesIO(text))) if isinstance(text, bytes) else _sliced(text), source)


def _sliced(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = text.find("\n", start + BLOCK // 2, start + BLOCK) + 1 or start + BLOCK
        yield text[start:end]
        start = end
