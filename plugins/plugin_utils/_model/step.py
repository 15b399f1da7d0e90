"""One step of a plan."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from ...module_utils._types import Json
from .driver import Driver

Phase = Literal["fetch", "stage", "cluster", "activate", "prove", "finish"]


Disruption = Literal["none", "runtime", "reboot"]


@dataclass(frozen=True)
class Call:
    """A module of this collection, or one of the controller's actions in _run/actions.py, with its arguments."""

    action: str
    args: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Step:
    """The id is `part.name`, and no other step of the plan has it. A run takes steps in the plan's order."""

    id: str
    phase: Phase
    summary: str
    call: Call
    # The manifest that a rollback applies. On a node, the journal has the way back.
    undo: Json | None = None
    disruption: Disruption = "none"
    diffs: tuple[dict[str, str], ...] = ()
    # It ends running containers without a reboot, so the node must be drained for it.
    evicts: bool = False
    # The driver that the step must turn out to have built.
    builds: Driver | None = None
    # The id of a step that makes this one needless once it is done.
    unless: str | None = None

    @property
    def part(self) -> str:
        return self.id.partition(".")[0]

    @property
    def tidies_up(self) -> bool:
        """Such steps end their phase, and are taken after a failure too."""
        return self.part == "release" or self.phase == "finish"
