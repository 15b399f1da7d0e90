"""Bringing the next boot's layered packages and kernel arguments to a wanted state."""

from __future__ import annotations

import glob
import os
import re
import time
from dataclasses import dataclass, field
from typing import Any, Iterable

from .. import _build_log, _kernel_module
from .._errors import NodeError
from .._system import failure, run, write_atomic
from .._versions import split_request
from . import daemon, staged, status, stream, zincati

_POLL_SECONDS, _CANCEL_SECONDS = 2, 600
_TIMED_OUT = 124
_LOCK_FILE = "/run/ostree/staged-deployment-locked"
_TOO_OLD = (
    "\nAn image has the signing keys of only the next release or two. Let Zincati take it through the update barriers "
    "first, or replace the node."
)


@dataclass
class Request:
    packages: list[str] = field(default_factory=list)
    kernel_arguments: list[str] = field(default_factory=list)
    state: str = "present"
    replaces: list[str] = field(default_factory=list)
    pending: str = "fail"
    lock_finalization: bool = False
    require_module: str | None = None
    cache_only: bool = False
    unstage: bool = False
    resume_zincati: bool = True
    timeout: int = 3600


@dataclass
class Change:
    install: dict[str, str]  # The request as rpm-ostree will list it, and the argument that makes it.
    uninstall: list[str]
    append: list[str]
    delete: list[str]

    def names(self) -> list[str]:
        return [*self.install, *self.uninstall, *self.append, *self.delete]


def _request_name(package: str) -> str:
    """rpm-ostree lists a local RPM by NEVRA, with the epoch only if it is not 0."""
    if not package.endswith(".rpm"):
        return package
    query = "%{NAME}-%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}.%{ARCH}"
    return run(["rpm", "-qp", "--nosignature", "--queryformat", query, package]).out.strip().replace("-0:", "-")


def plan_change(request: Request, wanted: dict[str, str], base: status.Deployment, arguments: list[str]) -> Change:
    def layered(names: list[str]) -> list[str]:
        local = [nevra for nevra in base.local_packages if nevra in names or split_request(nevra)[0] in names]
        return [name for name in base.packages if name in names] + local

    words = list(dict.fromkeys(status.split_arguments(" ".join(request.kernel_arguments))))
    if request.state == "absent":
        return Change({}, layered(list(wanted)), [], [word for word in words if word in arguments])
    # Installing what is already requested may upgrade every other layered package, so ask only for what is missing.
    return Change(
        install={name: argument for name, argument in wanted.items() if not layered([name])},
        uninstall=[name for name in layered(request.replaces) if name not in wanted],
        # Whole words are compared here, because --append-if-missing compared only keys in some releases.
        append=[word for word in words if word not in arguments],
        delete=[],
    )


class Layer:
    def __init__(self, request: Request, check_mode: bool) -> None:
        self.request = request
        self.check_mode = check_mode
        self.deadline = time.monotonic() + request.timeout
        if request.unstage and (request.packages or request.kernel_arguments or request.replaces):
            raise NodeError("unstage cannot be combined with packages, kernel_arguments or replaces.")
        if request.replaces and request.state == "absent":
            raise NodeError("replaces needs state: present. To remove packages, list them in packages.")
        if any(word.count('"') % 2 for word in request.kernel_arguments):
            # It would make rpm-ostreed abort.
            raise NodeError("One of kernel_arguments has a double quote that is not closed.")
        packages = (os.path.abspath(name) if name.endswith(".rpm") else name for name in request.packages)
        self.wanted = {_request_name(package): package for package in packages}

    def ensure(self) -> dict[str, Any]:
        state = self._idle_status()
        change, discard = self._plan(state)
        if self.check_mode:
            return self._result(state, change, discard)
        succeeded = False
        try:
            if change.names() or discard or not self.request.resume_zincati:
                zincati.pause()
                # Zincati may have staged an update between the first look and its stop.
                state = self._idle_status()
                change, discard = self._plan(state)
            result = self._result(state, change, discard)
            result["module"] = self._apply(state, change, discard)
            result["reboot_required"] = status.read().pending is not None
            succeeded = True
        finally:
            if self.request.resume_zincati or not succeeded:
                zincati.resume()
        return result

    def update_base(self, followed: stream.Stream | None) -> dict[str, Any]:
        """Stage the newest OS without the requests in `replaces`, which may not resolve for its kernel."""
        zincati.pause()
        state = self._idle_status()
        if state.pending and staged.unrecorded(state) and self.request.pending == "fail":
            raise NodeError("Someone else has staged a deployment meanwhile. Run again.")
        if state.pending and (self.request.pending != "keep" or not staged.unrecorded(state)):
            self._transact("cleanup", "--pending")
        base = status.read().next_boot
        dropped = [name for name in self.request.replaces if name in (*base.packages, *base.local_packages)]
        staged.record([*dropped, staged.ANY_BASE, *staged.unrecorded(status.read())])
        self._fetch(stream.commands(followed, base), [f"--uninstall={name}" for name in dropped])
        state = status.read()
        is_new = state.next_boot.base != state.booted.base
        if state.pending and not is_new and base.name == state.booted.name:
            self._transact("cleanup", "--pending")
        staged.record(staged.unrecorded(status.read(), wildcards=False))
        staged.forget(staged.ANY_BASE)
        return {"changed": is_new}

    def _fetch(self, commands: Iterable[list[str]], options: list[str]) -> None:
        for command in commands:
            try:
                self._transact(*command, "--bypass-driver", "--lock-finalization", *options)
            except NodeError as error:
                refusal = str(error)
                if "signature" not in refusal.lower():
                    break
            else:
                return
        raise NodeError(f"{refusal}{_TOO_OLD if 'public key not found' in refusal else ''}")

    def _wait(self, transaction: str) -> None:
        if time.monotonic() > self.deadline:
            raise NodeError(
                f"rpm-ostree was still busy after {self.request.timeout} seconds: {transaction}. "
                "Let that finish, or end it with `rpm-ostree cancel`."
            )
        time.sleep(_POLL_SECONDS)

    def _idle_status(self) -> status.Status:
        while (state := status.read()).transaction:
            self._wait(state.transaction)
        return state

    def _plan(self, state: status.Status) -> tuple[Change, bool]:
        """The change, and whether the pending deployment goes first."""
        request = self.request
        if not (self.wanted or request.kernel_arguments or request.replaces):
            return Change({}, [], [], []), request.unstage and bool(state.pending) and not staged.unrecorded(state)

        def change_from(base: status.Deployment) -> Change:
            return plan_change(request, self.wanted, base, status.kernel_arguments(base))

        change, from_booted = change_from(state.next_boot), change_from(state.booted)
        foreign = staged.unrecorded(state, also_ours=from_booted.names())
        if not foreign or not (change.names() or from_booted.names()) or request.pending == "keep":
            return change, False
        if request.pending == "discard":
            return from_booted, True
        raise NodeError(
            f"Someone else's deployment is pending, with {', '.join(foreign.values())}. A new layer would carry it "
            "along. Reboot into it or drop it (`rpm-ostree cleanup --pending`) first, or set pending: keep or discard."
        )

    def _result(self, state: status.Status, change: Change, discard: bool) -> dict[str, Any]:
        def listing(packages: list[str], words: list[str]) -> str:
            return "".join([f"package {p}\n" for p in sorted(packages)] + [f"kernel argument {w}\n" for w in words])

        before, base = state.next_boot, state.booted if discard else state.next_boot
        kept = [name for name in base.packages + base.local_packages if name not in change.uninstall]
        return {
            "changed": bool(change.names()) or discard,
            "reboot_required": bool(change.names()) or (state.pending is not None and not discard),
            "diff": {
                "before_header": "next boot",
                "after_header": "next boot",
                "before": listing(before.packages + before.local_packages, change.delete),
                "after": listing([*kept, *change.install], change.append),
            },
        }

    def _apply(self, state: status.Status, change: Change, discard: bool) -> dict[str, Any] | None:
        if discard:
            self._transact("cleanup", "--pending")
        elif state.pending and self.request.pending == "keep":
            staged.record(staged.unrecorded(state))
        if change.names():
            staged.record(change.names())
        try:
            self._stage(change)
            return self._required_module()
        except NodeError:
            # Half a layer must not go live at some later reboot. One that was there before is not ours to drop.
            if (discard or state.pending is None) and status.read().pending and not staged.unrecorded(status.read()):
                self._transact("cleanup", "--pending")
            raise

    def _stage(self, change: Change) -> None:
        lock = ["--lock-finalization"] if self.request.lock_finalization else []
        # Every new deployment reruns the layers' scriptlets. So the arguments change while the driver is not there.
        if change.uninstall and not change.install:
            self._transact("uninstall", *lock, *change.uninstall)
        if change.append or change.delete:
            words = [f"--append={word}" for word in change.append] + [f"--delete={word}" for word in change.delete]
            self._transact("kargs", *lock, *words)
        if change.install:
            removals = [f"--uninstall={name}" for name in change.uninstall]
            options = [
                "--idempotent",
                "--allow-inactive",
                *lock,
                *(["--cache-only"] if self.request.cache_only else []),
            ]
            self._transact("install", *options, *removals, *change.install.values())

    def _transact(self, *arguments: str) -> None:
        argv = ["rpm-ostree", *arguments]
        daemon.allow_open_files()
        while (result := run(argv, timeout=max(self.deadline - time.monotonic(), 60), check=False)).rc:
            if result.rc == _TIMED_OUT:
                # Only the client has ended. The daemon would go on, and stage a deployment that nobody has checked.
                run(["rpm-ostree", "cancel"], timeout=_CANCEL_SECONDS)
            if "Transaction in progress" not in result.err:
                raise NodeError(f"{failure(argv, result)}{_build_journal() if 'Running %post' in result.err else ''}")
            self._wait(result.err.strip().splitlines()[0])
            if staged.unrecorded(self._idle_status()) and arguments[0] != "cleanup":
                raise NodeError("Another program staged a deployment while this one waited. Run again.")
        if "--lock-finalization" in arguments and status.read().next_boot.staged:
            # ostree 2023.7 deletes this when one staged deployment replaces another, and rpm-ostree before 2024.6
            # has no other lock.
            write_atomic(_LOCK_FILE, b"")

    def _required_module(self) -> dict[str, Any] | None:
        """akmods can succeed without having built anything, so look in the tree that will boot."""
        name = self.request.require_module
        if not name:
            return None
        deployment = status.read().next_boot
        kernel = status.kernel_of(deployment)
        files = glob.glob(f"{deployment.path}/usr/lib/modules/{kernel}/**/{glob.escape(name)}.ko*", recursive=True)
        if not files:
            raise NodeError(
                f"The deployment has no {name} module for kernel {kernel}, so the build failed.{_build_journal()}"
            )
        return {"path": files[0], "kernel": kernel, **(_kernel_module.describe(files[0]) or {})}


def _build_journal() -> str:
    """rpm-ostree sends scriptlet output only to the journal."""
    journal = run(["journalctl", "--boot", "--no-pager", "--lines=5000"], check=False).out
    lines = "\n".join(line for line in journal.splitlines() if re.search(r"rpm-ostree\((akmod|gpuready)", line))
    return f"\nFrom the build's journal:\n{_build_log.errors(lines)}" if lines else ""
