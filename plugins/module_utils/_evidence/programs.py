"""Asking a program that may hang for good, as those that touch a broken GPU do.

Its two streams are kept apart, since what it logs to stderr would break the parsing of what it prints.
"""

from __future__ import annotations

import os
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from typing import IO, Iterator, Sequence

from .._system import WORKING_DIR, Result, environment, text_of

_SECONDS = 30
HUNG, ABSENT = 124, 127


@contextmanager
def streams_of(argv: Sequence[str]) -> Iterator[tuple[int, IO[bytes], IO[bytes]]]:
    """Its status, and its stdout and stderr in files without a name. A process that the kernel cannot kill is left."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            process = subprocess.Popen(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env=environment(),
                cwd=WORKING_DIR,
                start_new_session=True,
            )
            status = process.wait(_SECONDS)
        except OSError:
            status = ABSENT
        except subprocess.TimeoutExpired:
            process.kill()
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
            os.write(err.fileno(), f"no answer within {_SECONDS} seconds\n".encode())
            status = HUNG
        out.seek(0)
        err.seek(0)
        yield status, out, err


def result_of(argv: Sequence[str]) -> Result:
    """Its status, and the first MiB of each stream."""
    with streams_of(argv) as (status, *files):
        return Result(status, *(text_of(file.read(1 << 20)).strip() for file in files))
