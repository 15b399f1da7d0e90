"""A restore point's life: opened before the downloads, armed once the node is drained, then closed or restored."""

from __future__ import annotations

import os
from copy import deepcopy

from .. import _dkms, _initramfs
from .._errors import NodeError
from .._ostree import previous, status
from .._paths import GPU_FEATURES, NOUVEAU_BLOCK
from .._runtime import apply
from .._system import boot_id, is_ostree, make_directory, running_kernel
from .._types import Json
from . import files, packages, store, transactions


def begin(requests: list[str], kernel_arguments: list[str], anew: bool) -> Json:
    """A point that an interrupted run has left stays, unless `anew`: its change is still not proved."""
    with store.editing() as journal:
        journal["runs"] += 1
        original = journal["original"]
        if anew or not journal["pending"]:
            journal["pending"] = {**store.new_point(), "boot": None, "runtime": None, "original": deepcopy(original)}
        journal["pending"]["staged"] = None
        original["requests"] = sorted({*original["requests"], *requests})
        original["kernel_arguments"] = sorted({*original["kernel_arguments"], *kernel_arguments})
        for point in (original, journal["pending"]):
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
        pending["boot"] = pending["boot"] or status.read().booted.name
        if journal["pinned"] != pending["boot"]:
            previous.unpin(journal["pinned"])
            journal["pinned"] = None if previous.is_pinned(pending["boot"]) else pending["boot"]
    # Only now, so that no crash leaves our pin looking like someone else's.
    previous.pin(pending["boot"])
    return {"changed": True}


def _restore_files(point: Json, timeout: int) -> Json:
    ours, theirs = files.to_restore(point)
    runtime = point.get("runtime") or {"paths": []}
    for path in (path for path in ours if path not in runtime["paths"]):
        files.put(path, ours[path])
    configs = {path: files.content_of(ours[path]) for path in ours if path in runtime["paths"]}
    if configs:
        apply.take_back(runtime, configs)
    files.remove_folders(point)
    if NOUVEAU_BLOCK in point["files"] and os.path.exists(_initramfs.image_path(running_kernel())):
        _initramfs.ensure(running_kernel(), os.path.dirname(NOUVEAU_BLOCK), timeout, check_mode=False)
    return {"restored": list(ours), "kept": theirs}


def _forget(journal: Json) -> None:
    """What was taken back is no longer ours to uninstall, should someone else install the same."""
    folders = journal["original"]["folders"]
    journal["original"] = {**journal["pending"]["original"], "folders": list(filter(os.path.isdir, folders))}


def restore(name: str, failed_deployment: str | None, timeout: int) -> Json:
    """Packages first, while our repositories are still there. A deployment or a kernel is the reboot's business."""
    with store.editing() as journal:
        transactions.settle(journal)
    point, kept = journal[name], []
    if not point:
        return {"changed": False, "restored": [], "kept": []}
    if name == "pending":
        packages.prepare_downgrade(point, timeout)
        point = store.read()[name]
    _dkms.tidy_up()
    try:
        if point["packages"]:
            with transactions.undoing():
                kept = packages.restore(point, name == "pending", timeout)
                _dkms.remove_leftovers(point["packages"], transactions.versions())
    except NodeError:
        if name == "pending":  # The runtime's old config is worth having without the old packages too.
            _restore_files(store.read()[name], timeout)
        raise
    result = _restore_files(store.read()[name], timeout)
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
    """At a run's end: take back the preparations for a change that never began, unless they are to wait."""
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
            _restore_files(pending, timeout)
            _forget(journal)
            journal["pending"] = None
    return {"changed": True}
