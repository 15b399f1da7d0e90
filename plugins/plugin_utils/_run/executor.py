"""Which steps a host may take now, and what becomes of their failures."""

from __future__ import annotations

import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

from .._errors import CollectionError, InternalError
from .._model.host_operations import ObtainPackages
from .._model.node_operations import Drain, NodeOperation, Release, ResumeRemediation, Uncordon
from .._model.step import Phase, RunTasks, Step, any_does
from .._waiting import heartbeat
from . import lease, operations, rollback, settle
from .base import RunAction, display
from .context import Context
from .reboot import HostLost, await_return
from .remote import Remote, Unreachable

T = TypeVar("T")
# Those that need only the API, and so are taken for a node that cannot be reached too.
_RELEASES = (
    Step("release.node", "prove", "Uncordon it", Uncordon()),
    Step(
        "release.resume-remediation", "prove", "Let autoscalers and health checks act on it again", ResumeRemediation()
    ),
)


class Executor:
    def __init__(self, action: RunAction) -> None:
        self.store, self.host, self.progress = action.store, action.host, action.progress
        self.run, self.record = self.store.run(), self.store.record(self.host)
        self.outcome, self.remote = self.record.outcome, Remote(action, self.record.host)
        self.context = Context(self.remote, self.record, self.progress)

    def _left(self, phase: Phase) -> list[Step]:
        steps = [*self.record.plan.steps, *(self.run.steps if self.host == self.run.applier else [])]
        return [step for step in steps if step.phase == phase and step.id not in self.outcome.done]

    @property
    def _is_stopped(self) -> bool:
        return self.run.blocked or self.store.halted

    def _needs_builder(self, step: Step) -> bool:
        return step.does(ObtainPackages) and bool(self.record.host.settings.driver_builder)

    def _may_go_on(self, phase: Phase) -> bool:
        """A node that has begun to change finishes, whatever happens to the others."""
        has_begun = phase != "cluster" and self.record.has_entered("activate", "prove")
        return not self.outcome.failure and (has_begun or not self._is_stopped)

    def take(self, phase: Phase, on_builder: bool = False) -> None:
        """The plan's next steps, up to one that is another task's. Raises CollectionError."""
        for step in self._left(phase):
            is_anothers = step.tidies_up or step.does(RunTasks) or self._needs_builder(step) != on_builder
            if is_anothers or not self._may_go_on(phase):
                return
            self._take(step)

    def begin_tasks(self, phase: Phase) -> str | None:
        """The user's task file, if that is the phase's next step."""
        step = next(iter(self._left(phase)), None)
        if not (step and isinstance(step.operation, RunTasks) and self._may_go_on(phase)):
            return None
        self._announce(step)
        with self._attempt(step):
            self._with_reconnect(lambda: None)  # They run under the lock too.
        self.store.note_user_tasks(self.host, are_running=True)
        return step.operation.path

    def end_tasks(self, phase: Phase, failure: str | None) -> None:
        step = self._left(phase)[0]
        self.store.note_user_tasks(self.host, are_running=False)
        with self._attempt(step):
            if failure:
                self.outcome.result = None
                raise CollectionError(failure)
            self.outcome.done.append(step.id)

    def tidy_up(self, phase: Phase) -> None:
        """Take the phase's closing steps, after a failure too. Each is tried, and its failure is left to the report."""
        outcome, steps = self.outcome, [step for step in self._left(phase) if step.tidies_up]
        is_involved = self.record.has_entered("activate", "prove") if phase == "prove" else outcome.locked_at
        if outcome.is_locked_out or (self._is_stopped and not is_involved):
            return
        if phase == "finish" and self.record.host.is_stale and not outcome.is_gone:
            with suppress(CollectionError):
                self.remote.observe()
            self.store.save(self.record)
        if phase == "prove" and outcome.rollback and self.record.plan.node_name:
            # The rollback may have taken a drain that the plan does not have.
            steps = [*steps, *(step for step in _RELEASES if not any_does(steps, type(step.operation)))]
        for step in (step for step in steps if not (step.unless and outcome.has_done(step.unless))):
            if not outcome.is_locked_out and (not outcome.is_gone or step.does(Release)):
                with self._as_warning():
                    self._take(step)

    def unlock(self) -> None:
        if self.outcome.locked_at and not self.outcome.is_gone:
            try:
                lease.release(self.remote, self.record)
            except CollectionError as error:
                self.outcome.notices.append(f"Its lock stays until it expires. {error.cause}")
            self.store.save(self.record)

    def roll_back(self) -> bool:
        if not rollback.is_due(self.record, self.run.rollout):
            return False
        self.progress("rolling back")
        try:
            with self._as_collection_error(), heartbeat("the rollback", self.progress):
                self.outcome.rollback = self._with_reconnect(rollback.Rollback(self.context, self.run.rollout).run)
        except CollectionError as error:
            self.outcome.rollback = {"result": "failed", "summary": f"The rollback has failed too. {error}"}
        self.progress(self.outcome.rollback["summary"])
        self.store.save(self.record)
        return True

    def _with_reconnect(self, work: Callable[[], T]) -> T:
        """Do the work under the lock, and once more after a lost connection.

        Every step can be repeated, so a connection that comes back loses nothing.
        """

        def attempt() -> T:
            lease.hold(self.remote, self.record)
            return work()

        try:
            return attempt()
        except Unreachable as error:
            self.progress(f"the connection is lost: {error.cause}")
            await_return(self.remote, self.record.host, self.progress)
            self.remote.observe()
            settle.await_transaction(self.remote, self.record.host, self.progress)
            return attempt()

    def _release(self, work: Callable[[], None]) -> None:
        """A node that cannot renew its lock, as with a full disk, is still given back."""
        try:
            if not self.outcome.is_gone:
                lease.hold(self.remote, self.record)
        except CollectionError:
            if self.outcome.is_locked_out:
                raise
        work()

    @contextmanager
    def _as_collection_error(self) -> Iterator[None]:
        try:
            yield
        except CollectionError as failure:
            self.outcome.is_gone |= isinstance(failure, HostLost)
            raise
        except Exception as error:
            display.vvv(traceback.format_exc())
            raise InternalError(f"gpuready.k8s has a bug: {error!r}") from None

    @contextmanager
    def _as_warning(self) -> Iterator[None]:
        try:
            yield
        except CollectionError as error:
            display.warning(f"{self.host}: {error}")

    def _announce(self, step: Step) -> str:
        """Print the step, and give its place in the plan."""
        if lease.is_orphan():
            raise CollectionError("ansible-playbook has ended.")
        is_own = step.phase != "cluster"
        ids = [one.id for one in (self.record.plan.steps if is_own else self.run.steps)]
        place = f"step {ids.index(step.id) + 1} of {len(ids)}" if step.id in ids else "after the rollback"
        display.display(f"{f'{self.host}: ' if is_own else ''}{step.summary} ({place})")
        return place

    @contextmanager
    def _attempt(self, step: Step) -> Iterator[None]:
        outcome = self.outcome
        outcome.begun[step.id] = step
        if outcome.out_since is None and (step.does(Drain) or step.disruption == "reboot"):
            outcome.out_since = time.monotonic()
        try:
            with self._as_collection_error():
                self.store.save(self.record)
                yield
        except CollectionError as failure:
            if outcome.failure:
                outcome.notices.append(str(failure))
            else:
                outcome.failed_step, outcome.failure = step.id, failure
            self.store.halt(self.host)
            raise
        finally:
            outcome.out_until = outcome.out_until if step.phase == "finish" else time.monotonic()
            self.store.save(self.record)

    def _take(self, step: Step) -> None:
        place, work = self._announce(step), partial(operations.take, self.context, step)
        self.record.host.is_stale |= step.phase == "activate" and not step.does(NodeOperation)
        with self._attempt(step), heartbeat(f"{step.id} ({place})", self.progress):
            if step.phase == "cluster" or self._needs_builder(step):
                work()  # The connection is not this node's.
            elif step.does(Release):
                self._release(work)
            else:
                self._with_reconnect(work)
            self.outcome.done.append(step.id)
