"""Installing packages again at their present versions, to bring back their files."""

from __future__ import annotations

from typing import Any

from .._errors import NodeError
from .._journal import transactions
from .._journal.packages import kept_files
from . import managers
from .base import Request
from .ensure import minding_dkms


def reinstall(request: Request, check_mode: bool) -> dict[str, Any]:
    """Install each from the file that we have kept, or else from a repository."""
    manager, versions = managers.current(), transactions.versions()
    if absent := [name for name in request.packages if name not in versions]:
        raise NodeError(f"{', '.join(absent)} is not installed any more. Run again.")
    if check_mode:
        return {"changed": True}
    transactions.settle_earlier()
    kept, holds = kept_files({name: versions[name] for name in request.packages}), manager.holds()
    fetched = [manager.request_for(name, versions[name]) for name in request.packages if name not in kept]
    held = [name for name in request.packages if name in holds]
    with transactions.recorded(request.packages), minding_dkms(manager, request.packages, request.timeout):
        try:
            if fetched:
                manager.reinstall(request, fetched)
            if kept:
                manager.install_files(list(kept.values()), request.timeout)
        finally:
            manager.replace_holds(held, [package for package in manager.installed() if package["name"] in held])
    return {"changed": True}
