"""A restore point's life: opened before the downloads, armed once the node is drained, then closed or restored."""

from __future__ import annotations

import os
from copy import deepcopy

from .. import _dkms, _initramfs
from .._errors import NodeError
from .._flatcar import containerd_copy, merging
from .._ostree import previous, status
from .._paths import CONTAINERD_DROP_IN, GPU_FEATURES, MODULE_OPTIONS, NOUVEAU_BLOCK
from .._runtime import apply
from .._system import boot_id, is_ostree, make_directory, running_kernel
from .._types import Json
from . import files, packages, store, transactions
from .types import Journal, PointName


def begin(requests: list[str], kernel_arguments: list[str], anew: bool) -> Json:
    """A point that an interrupted run has left stays, unless `anew`: its change is still not proved."""
    with store.editing() as journal:
        journal["runs"] += 1
        original = journal["original"]
        if journal["pending"] and not anew:
            journal["pending"]["staged"] = None
        else:
            journal["pending"] = {
                **store.new_point(),
                "boot": None,
                "runtime": None,
                "staged": None,
                "original": deepcopy(original),
            }
        original["requests"] = sorted({*original["requests"], *requests})
        original["kernel_arguments"] = sorted({*original["kernel_arguments"], *kernel_arguments})
        for point in store.restore_points(journal).values():
            files.note_folders(point, [GPU_FEATURES])
    # Our pods mount it, and Magnum's kubelet cannot make it: its container has /etc/kubernetes read-only.
    make_directory(os.path.dirname(GPU_FEATURES))
    return {"changed": True}


def arm() -> Json:
    with store.editing() as journal:
        pending = journal["pending"]
        if not pending:
            raise NodeError("The journal has no open restore point: something else has closed it. Run again.")
        transactions.settle(journal)
        if not is_ostree():
            pending["boot"] = pending["boot"] or running_kernel()
            return {"changed": True}
        boot = pending["boot"] = pending["boot"] or status.read().booted.name
        if journal["pinned"] != boot:
            previous.unpin(journal["pinned"])
            journal["pinned"] = None if previous.is_pinned(boot) else boot
    # Only now, so that no crash leaves our pin looking like someone else's.
    previous.pin(boot)
    return {"changed": True}


def _restore_files(journal: Journal, name: PointName, timeout: int) -> Json:
    point = store.restore_points(journal)[name]
    ours, theirs = files.to_restore(point)
    runtime = journal["pending"]["runtime"] if name == "pending" and journal["pending"] else None
    configs = {path: files.content_of(ours[path]) for path in ours if runtime and path in runtime["paths"]}
    for path in (path for path in ours if path not in configs):
        files.put(path, ours[path])
    merging.follow_restore(point["files"], is_rollback=name == "pending")
    if CONTAINERD_DROP_IN in ours:
        containerd_copy.follow_restore(restarts_anyway=bool(runtime and configs and runtime["restart"]))
    if runtime and configs:
        apply.take_back(runtime, configs)
    files.remove_folders(point)
    is_in_initramfs = NOUVEAU_BLOCK in point["files"] or MODULE_OPTIONS in point["files"]
    if is_in_initramfs and os.path.exists(_initramfs.image_path(running_kernel())):
        _initramfs.ensure(running_kernel(), os.path.dirname(NOUVEAU_BLOCK), timeout)
    return {"restored": list(ours), "kept": theirs}


def _forget(journal: Journal) -> None:
    """What was taken back is no longer ours to uninstall, should someone else install the same."""
    if journal["pending"]:
        folders = list(filter(os.path.isdir, journal["original"]["folders"]))
        journal["original"] = {**journal["pending"]["original"], "folders": folders}


def restore(name: PointName, failed_deployment: str | None, timeout: int) -> Json:
    """Packages first, while our repositories are still there. A deployment or a kernel is the reboot's business."""
    with store.editing() as journal:
        transactions.settle(journal)
    point, kept = store.restore_points(journal).get(name), []
    if not point:
        return {"changed": False, "restored": [], "kept": []}
    try:
        if name == "pending":
            packages.prepare_downgrade(point, timeout)
            point = store.restore_points(store.read())[name]
        _dkms.tidy_up()
        if point["packages"]:
            with transactions.undoing():
                kept = packages.restore(point, name == "pending", timeout)
                _dkms.remove_leftovers(point["packages"], transactions.versions())
    except NodeError:
        if name == "pending":  # The runtime's old config is worth having without the old packages too.
            _restore_files(store.read(), name, timeout)
        raise
    result = _restore_files(store.read(), name, timeout)
    if name == "pending":
        with store.editing() as journal:
            _forget(journal)
    if failed_deployment:
        previous.drop(failed_deployment)
    return {"changed": True, "restored": result["restored"], "kept": [*kept, *result["kept"]]}


def uninstall(paths: list[str], names: list[str], timeout: int) -> Json:
    """`paths` and the packages in `names` are ours too, although the journal does not say so."""
    if paths or names:
        with store.editing() as journal:
            original = journal["original"]
            original["files"].update(
                {path: {"before": None, "written": [files.present_digest(path)]} for path in paths}
            )
            original["packages"].update(dict.fromkeys(names))
    return restore("original", None, timeout)


def close() -> Json:
    if not store.exists():
        return {"changed": False}
    with store.editing() as journal:
        journal["pending"] = None
        previous.unpin(journal["pinned"])
        journal["pinned"] = None
    packages.drop_downloads()
    return {"changed": True}


def leave(staged: str | None, timeout: int) -> Json:
    """At a run's end, take back the preparations for a change that never began, unless they are to wait."""
    with store.editing() as journal:
        pending = journal["pending"]
        if not pending or store.is_armed(journal):
            return {"changed": False}
        if staged:
            pending["staged"] = {"what": staged, "boot_id": boot_id()}
        elif not (is_ostree() and status.read().pending):  # A deployment that stays needs its repositories.
            transactions.settle(journal)
            if pending["packages"]:
                packages.restore(pending, False, timeout)
            _dkms.tidy_up()
            packages.drop_downloads()
            _restore_files(journal, "pending", timeout)
            _forget(journal)
            journal["pending"] = None
    return {"changed": True}
