"""What the tasks of one run tell each other.

Tasks run in forked workers, and variables are a poor channel: they are printed under -v, templated anew for every
host, and lost with an unreachable one. So the plan and the outcomes are files in Ansible's private folder for this
process, which Ansible removes when it exits.
"""

from __future__ import annotations

import fcntl
import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from ...module_utils._types import Json
from .._doctor.case import Case
from .._errors import CollectionError
from .._model.diagnosis import Diagnosis
from .._model.node_operations import Prove
from .._model.observation import Observation
from .._model.plan import NodePlan, Result, Rollout, RunPlan
from .._model.report import RollbackResult
from .._model.step import Kind, Phase, Step, any_does


@dataclass
class Outcome:
    # The steps that were begun, by id, and the ids of those that ended well.
    begun: dict[str, Step] = field(default_factory=dict)
    done: list[str] = field(default_factory=list)
    failed_step: str | None = None
    failure: CollectionError | None = None
    result: Result | None = None
    # The proof could not run, and an earlier one holds.
    keeps_proof: bool = False
    # The GPU pod's output.
    output: str | None = None
    notices: list[str] = field(default_factory=list)
    # When its lock was last renewed.
    locked_at: float | None = None
    # Another run has the node, so this one must not even tidy up.
    is_locked_out: bool = False
    # It stayed away for longer than gpu_reboot_timeout.
    is_gone: bool = False
    release_tried: bool = False
    # By UUID, the watts that its GPUs had before we set them.
    power_limits: dict[str, str] | None = None
    # When its drain or its reboot began, and when its last step since has ended.
    out_since: float | None = None
    out_until: float = 0
    is_interrupted: bool = False
    # `result` and `summary`, once a rollback has been tried.
    rollback: RollbackResult | None = None
    # The doctor's verdict on the failure, as in its own report.
    diagnosis: Diagnosis | None = None

    def note_kept(self, kept: list[str]) -> None:
        """Tell of the files and packages that a restore point could not take back."""
        if kept:
            self.notices.append(f"Others have changed or need {', '.join(kept)}, which stay.")

    def has_begun(self, kind: Kind) -> bool:
        return any_does(self.begun.values(), kind)

    def has_done(self, kind: Kind) -> bool:
        return any_does((self.begun[step_id] for step_id in self.done), kind)

    def has_failed_in(self, kind: Kind) -> bool:
        return self.failed_step in self.begun and self.begun[self.failed_step].does(kind)


@dataclass
class Record:
    """One host's share. Only that host's tasks write it, apart from the planner."""

    host: Observation
    plan: NodePlan = field(default_factory=NodePlan)
    outcome: Outcome = field(default_factory=Outcome)
    # The node as the plan saw it. `node.facts` follows the changes.
    planned: Observation | None = None
    # What doctor.yml has read on it.
    case: Case | None = None
    # It has been read, and neither planned nor judged since.
    is_fresh: bool = False

    def has_entered(self, *phases: Phase) -> bool:
        return any(step.phase in phases and step.id in self.outcome.begun for step in self.plan.steps)

    @property
    def has_skipped_proof(self) -> bool:
        """As when Ansible has sent the host to `rescue` for another one's failure."""
        return not self.outcome.failure and any_does(self.plan.steps, Prove) and not self.outcome.has_begun(Prove)

    @property
    def before(self) -> Observation:
        return self.planned or self.host


class Store:
    def __init__(self, directory: str) -> None:
        self._directory = Path(directory) / "gpuready"
        self._directory.mkdir(mode=0o700, exist_ok=True)

    def _write(self, name: str, value: object) -> None:
        temporary = self._directory / f".{os.getpid()}"
        temporary.write_bytes(pickle.dumps(value))
        temporary.replace(self._directory / name)

    def _read(self, name: str) -> Any:
        try:
            return pickle.loads((self._directory / name).read_bytes())
        except FileNotFoundError:
            raise CollectionError("The plan was not made before this task.", "Run gpuready.k8s.site whole.") from None

    def save(self, record: Record, kind: str = "host") -> None:
        """A role whose record must outlast the roles that follow it has a `kind` of its own."""
        self._write(f"{kind}-{quote(record.host.name, safe='')}", record)

    def record(self, host: str, kind: str = "host") -> Record:
        record: Record = self._read(f"{kind}-{quote(host, safe='')}")
        return record

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """For work that the first of a task's hosts to get here does for all of them."""
        with open(self._directory / "turn", "w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def fresh(self, hosts: list[str]) -> dict[str, Record]:
        """The records of those that await their plan or verdict. A role's `when` may have left others out."""
        found = {}
        for host in hosts:
            with suppress(CollectionError):
                found[host] = self.record(host)
        return {host: record for host, record in found.items() if record.is_fresh}

    def save_work(self, work: Json) -> None:
        self._write("work", work)

    def work(self) -> Json:
        return dict(self._read("work"))

    def pass_on(self, rollout: Rollout, hosts: set[str]) -> None:
        """Leave what gpu_cluster has changed for these hosts of its later batches."""
        self._write("rollout", (rollout, hosts))

    def passed_on(self, batch: set[str]) -> tuple[Rollout, set[str]] | None:
        with suppress(CollectionError):
            rollout, hosts = self._read("rollout")
            return (rollout, hosts) if batch <= hosts else None
        return None

    def begin(self, run: RunPlan) -> None:
        """Every task of every host reads this, so it keeps of the hosts' plans only what concerns the others."""
        for name in ("halt", "reported"):
            (self._directory / name).unlink(missing_ok=True)
        briefs = {host: NodePlan(blockers=plan.blockers, result=plan.result) for host, plan in run.nodes.items()}
        self._write("run", replace(run, nodes=briefs))

    def run(self) -> RunPlan:
        run: RunPlan = self._read("run")
        return run

    def halt(self, host: str) -> None:
        """Keep further nodes from beginning to change, after a failure."""
        self._write("halt", host)

    @property
    def halted(self) -> bool:
        return (self._directory / "halt").exists()

    def note_user_tasks(self, host: str, are_running: bool) -> None:
        path = self._directory / "in-user-tasks" / quote(host, safe="")
        path.parent.mkdir(exist_ok=True)
        if are_running:
            path.touch()
        else:
            path.unlink()

    def in_user_tasks(self) -> list[str]:
        return [unquote(path.name) for path in self._directory.glob("in-user-tasks/*")]

    def note_reported(self) -> None:
        self._write("reported", True)

    @property
    def is_reported(self) -> bool:
        return (self._directory / "reported").exists()
