"""Bringing packages to a wanted state, on record in the journal."""

from __future__ import annotations

from contextlib import contextmanager, nullcontext
from typing import Any, Iterator

from .. import _dkms
from .._errors import NodeError
from .._journal import transactions
from .._system import running_kernel, tail
from .._versions import is_driver
from . import managers
from .base import Manager, Package, Request, package_in


def _unmet(manager: Manager, request: Request, installed: list[Package]) -> list[str]:
    wanted = request.state == "present"
    unusable = manager.half_installed() | manager.unconfigured() if wanted else set()
    usable = [package for package in installed if package["name"] not in unusable]
    return [name for name in request.packages if any(manager.satisfies(p, name) for p in usable) != wanted]


@contextmanager
def minding_dkms(manager: Manager, names: list[str], timeout: int) -> Iterator[None]:
    """Around a transaction with these packages. Where their scripts cannot replace the driver's modules, we do."""
    unable = _dkms.unable_to_replace(names)
    with _dkms.keeping_our_build(always=bool(unable)):
        yield
    for package in manager.installed(*unable) if unable else []:
        _dkms.replace(package["version"], running_kernel(), timeout)


def finish_cut_transaction(manager: Manager, timeout: int, preparing: bool = False) -> None:
    """Finish a transaction of the pending change that was cut off, on record."""
    with transactions.recorded(sorted(manager.downloaded()), preparing), _dkms.keeping_our_build():
        manager.finish_cut_transaction(transactions.unproved(), timeout)


def ensure(request: Request, check_mode: bool) -> dict[str, Any]:
    manager = managers.current()
    installed = manager.installed()
    unmet, held = _unmet(manager, request, installed), manager.holds()
    versions = {package["name"]: package["version"] for package in installed}
    unheld = [] if request.download_only else [name for name in request.hold if held.get(name) != versions.get(name)]
    listing = "".join(f"{package}\n" for package in (*unmet, *request.files))
    before, after = (listing, "") if request.state == "absent" else ("", listing)
    after += "".join(f"hold {name}\n" for name in unheld)
    result = {"changed": bool(listing or unheld), "diff": {"before": before, "after": after}}
    if check_mode or not result["changed"]:
        return result
    # After a transaction that was cut off, apt refuses even a download.
    transactions.settle_earlier()
    if manager.is_stuck(request, unmet, transactions.unproved()):
        if request.download_only:
            # Finishing it must wait for the drain, and the packages are then fetched as they are installed.
            return result
        finish_cut_transaction(manager, request.timeout, request.preparing)
        unmet = _unmet(manager, request, manager.installed())
    if request.download_only:
        with transactions.recorded([], preparing=True) if manager.imports_keys_early else nullcontext():
            manager.transact(request, unmet)
        return result

    from_files = list(map(package_in, request.files))
    # A hold on a package that is to make way would stop the transaction.
    rivals = [name for name in held if request.allow_erasing and is_driver(name)]
    names = [*map(manager.name_in, unmet), *from_files]
    with transactions.recorded(names, request.preparing), minding_dkms(manager, names, request.timeout):
        manager.replace_holds([*request.hold, *rivals, *from_files], [])
        try:
            output = manager.transact(request, unmet) if unmet else ""
            if request.files:
                manager.install_files(request.files, request.timeout)
        finally:
            hold = [*request.hold, *rivals]
            manager.replace_holds(hold, [package for package in manager.installed() if package["name"] in hold])
    # yum succeeds even when it knows only some of the names.
    left = _unmet(manager, request, manager.installed())
    if left:
        verb = "install" if request.state == "present" else "remove"
        raise NodeError(f"{manager.name} did not {verb} {', '.join(left)}:\n{tail(output)}")
    return result
