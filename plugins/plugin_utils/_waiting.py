"""Waits that have a deadline and show progress."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from ._errors import CollectionError

T = TypeVar("T")
Progress = Callable[[str], None]
_REPORT_SECONDS = 20
_HEARTBEAT_SECONDS = 14


class NotYet(Exception):
    """Raised by a probe, with the state of things."""


class TimedOut(CollectionError):
    pass


def wait_for(what: str, timeout: float, probe: Callable[[], T], progress: Progress, fix: str = "") -> T:
    started = reported = time.monotonic()
    while True:
        try:
            return probe()
        except NotYet as state:
            now = time.monotonic()
            if now - started > timeout:
                raise TimedOut(f"Timed out after {timeout:g} s waiting for {what}: {state}", fix) from None
            if now - reported > _REPORT_SECONDS:
                reported = now
                first_line = str(state).partition("\n")[0]
                progress(f"waiting for {what} ({now - started:.0f} of {timeout:g} s): {first_line}")
            time.sleep(0.5 if now - started < 30 else 2)


@contextmanager
def heartbeat(what: str, progress: Progress) -> Iterator[None]:
    """A sign of life during work that may take long."""
    started, ended = time.monotonic(), threading.Event()

    def beat() -> None:
        while not ended.wait(_HEARTBEAT_SECONDS):
            progress(f"{what} is still at work ({time.monotonic() - started:.0f} s)")

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
