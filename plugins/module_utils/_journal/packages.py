"""Taking a package manager's packages back to a restore point."""

from __future__ import annotations

import glob
import os
import re
import shutil
from fnmatch import fnmatch

from .. import _dkms, _unloading
from .._errors import NodeError
from .._flatcar import downloads
from .._packages import managers
from .._packages.base import Manager, Request
from .._packages.ensure import ensure, finish_cut_transaction
from .._paths import APT_DIR, PACKAGE_DIR
from .._system import is_flatcar, is_ostree, run, running_kernel
from .._versions import DKMS_PACKAGES, MODULE_PACKAGES, is_driver
from . import transactions
from .types import RestorePoint


def _unneeded(manager: Manager, keys: list[str]) -> list[str]:
    """Those that nothing else requires."""
    while keys and (needed := manager.needed_by_others(keys)):
        keys = [key for key in keys if key not in needed]
    return keys


def _remove(manager: Manager, keys: list[str], timeout: int) -> None:
    if any(re.fullmatch(MODULE_PACKAGES, key) for key in keys):
        _unloading.unload_driver()
    if keys:
        manager.replace_holds(keys, [])
        manager.remove(keys, timeout)


def file_pattern(name: str, version: str) -> str:
    return f"{PACKAGE_DIR}/{name}[-_]{version}[-._]*"


def kept_files(versions: dict[str, str]) -> dict[str, str]:
    """The file of each of these packages that we have kept at that version."""
    return {name: found[0] for name, version in versions.items() if (found := glob.glob(file_pattern(name, version)))}


def _install(manager: Manager, versions: dict[str, str], timeout: int, displaces: bool = False) -> None:
    """Install these versions from the files that we have kept, or else from our repositories."""
    files = kept_files(versions)
    now, held = transactions.versions(), manager.holds()
    fetched = {name: old for name, old in versions.items() if name not in files}
    request = Request(
        [manager.request_for(name, old) for name, old in fetched.items()],
        hold=[name for name in fetched if name in held or name not in now],
        disablerepo=["*"],
        enablerepo=["gpuready-*"],
        timeout=timeout,
        files=list(files.values()),
        allow_erasing=displaces or any(name not in now for name in fetched),
    )
    ensure(request, check_mode=False)


def _downgrade(manager: Manager, earlier: dict[str, str], added: list[str], timeout: int) -> list[str]:
    """Returns the toolkit's packages if they cannot come back. Unlike the driver, it works at either version."""
    toolkit = {name: old for name, old in earlier.items() if "nvidia-container" in name}
    driver = {name: old for name, old in earlier.items() if is_driver(name)}
    if driver:
        # A package that only the newer driver brought requires that one.
        _install(manager, driver, timeout, displaces=any(map(is_driver, added)))
    for name in (name for name in driver if re.fullmatch(DKMS_PACKAGES, name)):
        _dkms.install(driver[name], running_kernel(), timeout)
    try:
        if toolkit:
            _install(manager, toolkit, timeout)
    except NodeError:
        return list(toolkit)
    return []


def _added(point: RestorePoint, now: dict[str, str]) -> list[str]:
    return [key for key, old in point["packages"].items() if old is None and key in now]


def prepare_downgrade(point: RestorePoint, timeout: int) -> None:
    """apt finds no way back from the middle of an upgrade. This may add packages to the pending point."""
    manager = managers.current()
    is_upgrade = any(old and ("nvidia" in name or is_driver(name)) for name, old in point["packages"].items())
    if is_upgrade and manager.is_stuck(Request(timeout=timeout), [], set(point["packages"])):
        finish_cut_transaction(manager, timeout)


def _finish_the_distributions(manager: Manager, timeout: int) -> None:
    """Finish the upgrade of the distribution's own packages, where the pending change has left it half way."""
    request, touched = Request(timeout=timeout), transactions.unproved()
    if not manager.is_stuck(request, [], touched):
        return
    complaint = manager.finish_cut_transaction(touched, timeout)
    if manager.is_stuck(request, [], touched):
        raise NodeError(
            "A package transaction was cut off, and it leaves packages of the distribution's broken. Run "
            f"`apt-get --fix-broken install` on the node, and then the playbook again.\n{complaint}"
        )


def restore(point: RestorePoint, downgrade: bool, timeout: int) -> list[str]:
    """Returns the packages that stay although we installed them. The distribution's own are never downgraded."""
    manager, now = managers.current(), transactions.versions()
    cut = manager.half_installed()
    earlier = {name: old for name, old in point["packages"].items() if old and (old != now.get(name) or name in cut)}
    stuck = _downgrade(manager, earlier, _added(point, now), timeout) if downgrade else []
    if not downgrade:
        manager.replace_holds([name for name in earlier if "nvidia" in name or is_driver(name)], [])
    added = _added(point, transactions.versions())
    unneeded = _unneeded(manager, added)
    _remove(manager, unneeded, timeout)
    if not downgrade:
        manager.purge_removed(
            [key for key, old in point["packages"].items() if old is None and is_driver(key)], timeout
        )
    _finish_the_distributions(manager, timeout)
    lost = [word for word in point["grub_arguments"] or [] if word not in transactions.grub_arguments()]
    if lost and any(key.startswith(("nvidia-driver", "nvidia-kmod-common")) for key in unneeded):
        run(["grubby", "--update-kernel=ALL", f"--args={' '.join(lost)}"])
    return [*stuck, *(key for key in added if key not in unneeded)]


def drop_downloads() -> None:
    """The file of an installed package stays, for the next rollback. rpm-ostree and Flatcar have their own copy."""
    shutil.rmtree(APT_DIR, ignore_errors=True)
    downloads.drop_unused()
    paths = glob.glob(f"{PACKAGE_DIR}/*")
    installed = transactions.versions() if paths and not (is_ostree() or is_flatcar()) else {}
    for path in paths:
        if not any(fnmatch(path, file_pattern(name, version)) for name, version in installed.items()):
            os.unlink(path)
