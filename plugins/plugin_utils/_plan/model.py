"""What the planner takes and gives."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from .._cluster.machine_pools import Pool
from .._errors import Refusal
from .._settings.schema import Settings
from .._supply.model import Inputs

Json = dict[str, Any]
Phase = Literal["fetch", "stage", "cluster", "activate", "prove", "finish"]
Disruption = Literal["none", "runtime", "reboot"]
Result = Literal[
    "proved", "inconclusive", "host-only", "staged", "removed", "uninstalled", "bundled",
    "no-gpu", "planned", "blocked", "failed", "not-run",
]  # fmt: skip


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


@dataclass(frozen=True)
class Driver:
    branch: int
    flavor: str
    version: str | None = None
    # The suffix of a package family that stays on one branch, like `-580xx`.
    stream: str = ""
    # It is not the usual flavor, and is taken only when it is asked for or needed.
    forced: bool = False

    def __str__(self) -> str:
        return f"{self.version or self.branch} {self.flavor}"


@dataclass
class Observation:
    host: str
    settings: Settings
    problems: list[Refusal] = field(default_factory=list)
    has_gpu: bool = True
    # A run of ours has changed it.
    is_prepared: bool = False
    interpreter: str | None = None
    temporary_python: str | None = None
    facts: Json = field(default_factory=dict)
    # A step has changed the host since its facts were read.
    is_stale: bool = False
    survey: Json = field(default_factory=dict)
    inputs: Inputs = field(default_factory=Inputs)
    uninstalls: bool = False
    # This run has looked for a newer OS, and staged it if there is one.
    os_fetched: bool = False

    @property
    def is_concerned(self) -> bool:
        """What we have added can be taken off a host whose GPU has gone too."""
        return self.has_gpu or (self.is_prepared and (self.uninstalls or self.settings.host_layer == "absent"))


@dataclass(frozen=True)
class Standing:
    """A node's place before the run: it decides the node's batch, and is what a rollback returns to."""

    platform: str = ""
    is_idle: bool = False
    # It offers GPUs, has pods that hold some, or has our label or proof.
    serves_gpus: bool = False
    # An earlier run has changed it, and no proof has passed since.
    is_unproved: bool = False
    is_control_plane: bool = False
    cordoned_by_us: bool = False
    labels: Json = field(default_factory=dict)
    offered: dict[str, int] = field(default_factory=dict)
    has_our_taint: bool = False
    # What may replace it for being away, as _cluster.shield lists that.
    healers: tuple[Json, ...] = ()
    # Its MachineConfigPool. A batch may take at most `limit` of that pool's nodes away.
    pool: Pool | None = None


@dataclass
class NodePlan:
    steps: list[Step] = field(default_factory=list)
    blockers: list[Refusal] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    driver: Driver | None = None
    method: str | None = None
    toolkit: str | None = None
    # Why the `driver` or the `toolkit` that it has is replaced.
    reasons: dict[str, str] = field(default_factory=dict)
    # How the device plugin must hand out GPUs on this node: a key of _cluster.profiles.PROFILES.
    profile: str | None = None
    # Where its libraries are, if not in /usr/lib64: a key of _cluster.profiles.DRIVER_HOMES.
    driver_home: str = ""
    # What the GPU Operator installs in our place: `toolkit`, perhaps with `driver`.
    delegated: tuple[str, ...] = ()
    # Ours replace a driver container or the operator's toolkit.
    takes_over: bool = False
    node_name: str | None = None
    # The result, where it is known without a proof.
    result: Result | None = None
    standing: Standing = field(default_factory=Standing)
    # Its plugin's pod is replaced by one of another version or with other settings.
    renews_plugin: bool = False
    # The steps that gpu_reboot: never leaves for a later run.
    owed: list[Step] = field(default_factory=list)

    def has(self, *phases: Phase) -> bool:
        return any(step.phase in phases for step in self.steps)

    @property
    def takes_part(self) -> bool:
        """False for a host that is blocked or has no GPU."""
        return bool(self.driver or self.delegated) or self.result in ("removed", "uninstalled", "staged")

    @property
    def gets_plugin(self) -> bool:
        return bool(self.profile or self.delegated)

    @property
    def goes_out(self) -> bool:
        """Whether it is out of service for a while."""
        return any(step.id == "drain.shield" for step in self.steps)

    @property
    def reboots(self) -> bool:
        return any(step.disruption == "reboot" for step in self.steps)


@dataclass
class RunPlan:
    settings: Settings
    nodes: dict[str, NodePlan]
    steps: list[Step] = field(default_factory=list)
    blockers: list[Refusal] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    batches: list[list[str]] = field(default_factory=list)
    # Its source, namespace and version, in operator mode.
    operator: Json | None = None
    playbook: str = "site"

    @property
    def blocked(self) -> bool:
        return bool(self.blockers) or any(plan.blockers for plan in self.nodes.values())
