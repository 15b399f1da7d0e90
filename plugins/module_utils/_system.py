"""Running programs, and reading and writing files, on a node."""

from __future__ import annotations

import fcntl
import os
import shlex
import shutil
import stat
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from typing import Iterator, NamedTuple, Sequence

from ._disk import sync_entries
from ._errors import NodeError
from ._evidence.redact import redact

STATE_DIR = "/var/lib/gpuready"
RUN_DIR = "/run/gpuready"
# A module starts in the home of the user who logged in, which a confined program or root over NFS may not enter.
WORKING_DIR = "/"

# sudo's secure_path leaves out some of these.
_SYSTEM_PATH = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
_TAIL_CHARACTERS = 1 << 16


class Result(NamedTuple):
    rc: int
    out: str
    err: str


def _search_path() -> str:
    return os.pathsep.join(filter(None, (os.environ.get("PATH"), *_SYSTEM_PATH)))


def environment() -> dict[str, str]:
    return {**os.environ, "LC_ALL": "C", "PATH": _search_path()}


def which(program: str) -> str | None:
    return shutil.which(program, path=_search_path())


def tail(text: str, lines: int = 15) -> str:
    """The end of a program's output, fit to be quoted."""
    return "\n".join(redact(text[-_TAIL_CHARACTERS:]).strip().splitlines()[-lines:])


def run(argv: Sequence[str], timeout: float = 60, check: bool = True) -> Result:
    """Run a program, untranslated and without a terminal.

    With check=False nothing is raised: as in a shell, a missing program gives 127 and a timeout 124.
    """
    try:
        done = subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=environment(),
            cwd=WORKING_DIR,
            timeout=timeout,
            check=False,
            # A dropped SSH connection must not hang up on a package transaction.
            start_new_session=True,
        )
        result = Result(done.returncode, done.stdout, done.stderr)
    except subprocess.TimeoutExpired:
        result = Result(124, "", f"no answer within {timeout:g} seconds")
    except OSError as error:
        result = Result(127, "", str(error))
    if check and result.rc:
        raise failure(argv, result)
    return result


def failure(argv: Sequence[str], result: Result) -> NodeError:
    return NodeError(f"`{shlex.join(argv)}` failed with status {result.rc}:\n{tail(result.err) or tail(result.out)}")


def read_bytes(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None


def text_of(data: bytes | bytearray) -> str:
    """Bytes as text to read or show. What is not UTF-8 is lost, so this is not for a file that is written back."""
    return data.decode("utf-8", "replace")


def read_text(path: str) -> str | None:
    """The file's text with its own line ends, or None if it cannot be read."""
    data = read_bytes(path)
    return None if data is None else text_of(data)


def boot_id() -> str:
    return (read_text("/proc/sys/kernel/random/boot_id") or "").strip()


def running_kernel() -> str:
    return (read_text("/proc/sys/kernel/osrelease") or "").strip()


def is_ostree() -> bool:
    return os.path.exists("/run/ostree-booted")


def is_flatcar() -> bool:
    return os.path.exists("/usr/share/flatcar/release")


@contextmanager
def exclusively(folder: str) -> Iterator[None]:
    """One process at a time among those that name this folder."""
    make_directory(folder)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def make_directory(path: str) -> None:
    """Create a folder and its parents, readable by all whatever the umask."""
    if not os.path.isdir(path):
        make_directory(os.path.dirname(os.path.abspath(path)))
        os.mkdir(path)
        os.chmod(path, 0o755)
        sync_entries(os.path.dirname(os.path.abspath(path)))


def write_atomic(path: str, data: bytes, mode: int | None = None) -> None:
    """Replace a file in one step. It keeps its owner and, unless one is given, its mode; a link is followed."""
    path = os.path.realpath(path)
    directory = os.path.dirname(path)
    make_directory(directory)
    old = os.stat(path) if os.path.exists(path) else None
    if mode is None:
        mode = stat.S_IMODE(old.st_mode) if old else 0o644
    descriptor, temporary = tempfile.mkstemp(dir=directory, prefix=".gpuready-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if old:
                os.fchown(descriptor, old.st_uid, old.st_gid)
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(temporary, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
    if os.path.exists("/sys/fs/selinux/enforce"):
        run(["restorecon", path], check=False)
    sync_entries(directory)
