"""The cases in a log file, a folder of logs, a sosreport, a must-gather or a support bundle."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ...module_utils._evidence.gather import gather
from .._errors import CollectionError
from . import bundle
from .case import Case
from .logs import reading
from .logs.layouts import Log, logs_in
from .model import Hit

_ARCHIVE = re.compile(rb"PK\x03\x04|.{257}ustar|\x28\xb5\x2f\xfd|7z\xbc\xaf", re.DOTALL)
_BINARY = re.compile(rb"\x7fELF|LPKSHHRH|\x89PNG|\xff\xd8\xff|%PDF|\xed\xab\xee\xdb|SQLite format")
_OF_GPUS = re.compile(r"(?i)nvidia|cuda|gpu|nvrm|runtime|cgroup")


def _head(path: Path) -> bytes:
    with reading.opened(path) as file:
        return file.read(512)


def _is_text(path: Path) -> bool:
    head = _head(path)
    return not (_ARCHIVE.match(head) or _BINARY.match(head) or bundle.is_bundle(head))


def _require_within_limit(logs: list[Log], whole: Path) -> None:
    left = reading.LIMIT_MIB << 20
    for path in (path for log in logs for path in log.paths):
        left -= reading.size_of(path, left)
        if left < 0:
            raise reading.too_large(str(whole))


def _hits(log: Log, whole: Path, case: Case) -> list[Hit]:
    def note_cut(path: Path) -> None:
        case.unread["host"], case.is_unreadable = f"{path.name} is cut short", True

    def pieces() -> Iterator[str]:
        for path in log.paths:
            with reading.opened(path, partial(note_cut, path)) as file:
                yield from reading.blocks(file)
            yield "\n"

    found = reading.scan(pieces(), log.paths[-1].relative_to(log.root or whole.parent).as_posix()) if log.paths else []
    return [hit for hit in found if not log.is_aside or _OF_GPUS.search(hit.evidence)]


def _logs(path: Path) -> list[Log]:
    if path.is_dir():
        return [log for log in logs_in(path) if all(map(_is_text, log.paths))]
    if _ARCHIVE.match(_head(path)):
        raise CollectionError(f"{path} is an archive.", "Unpack it, and give its folder.")
    if not _head(path):
        raise CollectionError(f"{path} is empty.", "Check the command that wrote it.")
    if not _is_text(path):
        raise CollectionError(
            f"{path} is not a text file.", "Give a log's text; for a journal, the output of journalctl."
        )
    return [Log((path,), path.name)]


def cases(path: Path) -> Iterator[Case]:
    if not (path.is_dir() or path.is_file()):
        problem = "is neither a file nor a folder" if path.exists() else "does not exist"
        raise CollectionError(f"gpu_doctor_logs is {path}, which {problem} on the controller.", "Correct the path.")
    if path.is_file() and bundle.is_bundle(_head(path)):
        _require_within_limit([Log((path,), "")], path)
        yield from bundle.read(path)
        return
    logs = _logs(path)
    if not logs:
        raise CollectionError(f"{path} holds no logs.", f"Unpack any archive in it, and name a {bundle.NAME} itself.")
    _require_within_limit(logs, path)
    found: dict[tuple[str, Path | None], Case] = {}
    for log in logs:
        if (log.owner, log.root) not in found:
            found[log.owner, log.root] = Case(log.owner, **gather(str(log.root))) if log.root else Case(log.owner)
        case = found[log.owner, log.root]
        # One quote of each message from a few files is enough, however many files repeat it.
        kinds = [(hit.ids, hit.is_sure, hit.is_warning) for hit in case.hits]
        case.hits += [hit for hit in _hits(log, path, case) if kinds.count((hit.ids, hit.is_sure, hit.is_warning)) < 3]
    yield from found.values()
