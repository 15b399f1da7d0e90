"""Package transactions in a restore point: the packages that they changed, and the files that their scripts edit."""

from __future__ import annotations

import math
import os
import re
import time
from contextlib import contextmanager
from typing import Iterator

from .._errors import NodeError
from .._packages import managers
from .._packages.rpm import SIDE_BY_SIDE
from .._paths import TOOLKIT_CONFIG
from .._system import boot_id, run
from . import files, store
from .types import Journal, Transaction

_SCRIPTLET_SECONDS = 60
_UNPACKING_SECONDS = 3600
_KERNEL = r"kernel(?:-core|-modules|-modules-core)?-\d|linux-(?:image|modules)-"


def _edited() -> list[str]:
    return [os.path.realpath(path) for path in ("/etc/default/grub", TOOLKIT_CONFIG, *managers.current().edits)]


def _touched() -> list[str]:
    return [*_edited(), *filter(None, [managers.current().holds_file])]


def _note_files(journal: Journal) -> None:
    manager = managers.current()
    files.note(journal, dict.fromkeys(_edited()))
    if manager.holds_file and os.path.exists(manager.holds_file):
        # The list of holds belongs to its package, where that is one that we have added.
        names = [
            name
            for name, point in store.restore_points(journal).items()
            if manager.holds_package not in point["packages"]
        ]
        files.note(journal, {manager.holds_file: None}, names)


def _versions(listing: list[list[str]]) -> dict[str, str]:
    """By name, or by name, version and release where several can be installed at once.

    In a package of our own, the release tells the flavor, the kernel and the signer apart.
    """
    found = {}
    for name, version, release in listing:
        key = f"{name}-{version}-{release}" if SIDE_BY_SIDE.fullmatch(name) else name
        found[key] = f"{version}-{release}" if "gpuready" in name else version
    return found


def versions() -> dict[str, str]:
    return _versions(managers.current().listing())


def grub_arguments() -> list[str]:
    """Those that NVIDIA's packages overwrite and remove, whatever their value was."""
    found = re.search(r'^args="(.*)"', run(["grubby", "--info=DEFAULT"], check=False).out, re.MULTILINE)
    return [word for word in (found[1].split() if found else []) if "blacklist=" in word or "nouveau" in word]


def is_running(transaction: Transaction | None) -> bool:
    """The package manager outlives the module that has started it."""
    if not transaction or transaction["boot_id"] != boot_id():
        return False
    return os.path.exists(f"/proc/{transaction['pid']}") or managers.current().is_busy()


def _share_of_cut(transaction: Transaction) -> tuple[set[str], float]:
    """The names that a cut transaction has installed, and when it last wrote. Others may have installed some since."""
    manager, started = managers.current(), transaction["started"]
    rows = [row for row in manager.install_times() if row[2] >= started]
    ours = {mark for name, mark, _ in rows if name in transaction["names"]}
    last = max([started, *(at for _, mark, at in rows if mark in ours)])
    # dpkg has no mark that ties a dependency to the named packages, and it may unpack one after them or be cut first.
    dependencies = manager.downloaded().intersection(name for name, _, at in rows if at <= started + _UNPACKING_SECONDS)
    return {name for name, _, at in rows if at <= last} | dependencies, last + _SCRIPTLET_SECONDS


def settle(journal: Journal) -> None:
    """Enter what the open transaction has done, be it whole or cut off."""
    transaction = journal["transaction"]
    if not transaction:
        return
    is_own = (transaction["pid"], transaction["boot_id"]) == (os.getpid(), boot_id())
    if not is_own and is_running(transaction):
        raise NodeError("The package manager is still at work for an earlier step or run. Run again when it has ended.")
    names, until = (None, math.inf) if is_own else _share_of_cut(transaction)
    paths = [path for path in _touched() if not os.path.exists(path) or os.stat(path).st_mtime <= until]
    manager = managers.current()
    manager.repair(transaction["before"])
    # One whose unpacking was cut off has no time of its own yet, and in an upgrade it keeps its old version.
    cut = manager.half_installed() & {*transaction["names"], *manager.downloaded()}
    names = None if names is None else names | cut
    listing = [row for row in manager.listing() if names is None or row[0] in names]
    before = _versions([row for row in transaction["before"] if names is None or row[0] in names])
    after = _versions(listing)
    for key in sorted({key for key in {*before, *after} if before.get(key) != after.get(key)} | cut):
        # A new kernel is an update of the OS, which an uninstall leaves.
        for name, point in store.restore_points(journal).items():
            if name == "pending" or not re.match(_KERNEL, key):
                point["packages"].setdefault(key, before.get(key))
    files.adopt(journal, paths)
    journal["transaction"] = None


def unproved() -> set[str]:
    """The packages that the pending change has touched so far."""
    pending = store.read()["pending"]
    return set(pending["packages"]) if pending else set()


def settle_earlier() -> None:
    """Taking our packages back is no transaction of the journal, and can be cut off all the same."""
    journal, manager = store.read(), managers.current()
    if journal["transaction"]:
        with store.editing() as journal:
            settle(journal)
    elif not manager.interrupted().isdisjoint(journal["original"]["packages"]):
        manager.await_others()
        manager.repair(manager.listing())


@contextmanager
def recorded(names: list[str], preparing: bool = False) -> Iterator[None]:
    """Outside a run's change, a transaction is the user's own."""
    journal = store.read()
    if not (store.is_armed(journal) or (preparing and journal["pending"])):
        yield
        return
    managers.current().await_others()
    with store.editing() as journal:
        settle(journal)
        _note_files(journal)
        for point in store.restore_points(journal).values():
            if point["grub_arguments"] is None:
                point["grub_arguments"] = grub_arguments()
        journal["transaction"] = {
            "before": managers.current().listing(),
            "names": names,
            "boot_id": boot_id(),
            "pid": os.getpid(),
            "started": int(time.time()),
        }
    try:
        yield
    finally:
        with store.editing() as journal:
            settle(journal)


@contextmanager
def undoing() -> Iterator[None]:
    """The scriptlets edit those files again on the way back."""
    with store.editing() as journal:
        _note_files(journal)
    try:
        yield
    finally:
        with store.editing() as journal:
            files.adopt(journal, _touched())
