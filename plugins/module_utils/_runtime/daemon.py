"""What is asked of every runtime's daemon in the same way."""

from __future__ import annotations

import re
from typing import Mapping, Sequence

from .._errors import NodeError
from .._system import run, tail, which
from . import pending
from .files import parse_version
from .process import Daemon
from .types import DaemonFacts, RuntimeFacts


def describe(
    root: str, daemon: Daemon | None, reads_config: bool, program: str, banner: str, version: str | None
) -> DaemonFacts:
    """`banner` is what `program --version` prints before the number. A given `version` stands in for the daemon's."""
    executable, found = None, None
    if root == "/":
        # The running code comes first, since its file may have been replaced.
        for executable in filter(None, [*(daemon.programs(program) if daemon else ()), which(program)]):
            output = run([executable, "--version"], timeout=10, check=False).out
            if found := re.match(rf"{banner}.*?(\d+\.\d+(?:\.\d+)?)", output):
                break
    binary_version = found[1] if found else None
    return {
        "running": daemon is not None,
        "version": version or (binary_version if daemon else None),
        "binary": daemon.binary if daemon else executable,
        "binary_version": binary_version,
        "executable": executable if found else None,
        "pid": daemon.pid if daemon else None,
        "process": daemon.identity if daemon else None,
        "unit": daemon.unit if daemon else None,
        "config_in_use": reads_config,
        "restart_owed": bool(daemon and reads_config and pending.read(daemon.identity, root)),
    }


def why_not_asked(facts: RuntimeFacts, title: str) -> str | None:
    """The reason why the program here cannot check a config for the wanted version."""
    wanted = parse_version(facts["version"])
    if not facts["executable"]:
        return f"there is no {title} program to ask"
    if parse_version(facts["binary_version"])[: len(wanted)] != wanted:
        return f"the {title} here is {facts['binary_version']}, not {facts['version']}"
    return None


def require_accepted(title: str, argv: Sequence[str], copies: Mapping[str, str], by_hand: str) -> None:
    """Run the runtime's own check on copies of its files, and raise what it has against them."""
    result = run(argv, timeout=30, check=False)
    if result.rc:
        evidence = tail(result.err) or f"status {result.rc}"
        for path, copy in copies.items():
            evidence = evidence.replace(copy, path)
        raise NodeError(
            f"{title} rejects the edited config, so nothing was changed:\n{evidence}\n"
            f"Correct the setting that it names; `{by_hand}` shows whether the fault is already there."
        )
