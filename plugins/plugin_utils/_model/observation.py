"""What was read on a host, with its variables."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils._facts.types import Facts
from ...module_utils._types import Json
from .._errors import CollectionError
from .._settings.schema import Settings
from .facts import unread
from .supply import Inputs
from .target import Part, Target


@dataclass
class Observation:
    # In the inventory.
    name: str
    settings: Settings
    problems: list[CollectionError] = field(default_factory=list)
    has_gpu: bool = True
    # A run of ours has changed it.
    is_prepared: bool = False
    interpreter: str | None = None
    temporary_python: str | None = None
    facts: Facts = field(default_factory=unread)
    # A step has changed the host since its facts were read.
    is_stale: bool = False
    survey: Json = field(default_factory=dict)
    inputs: Inputs = field(default_factory=Inputs)
    uninstalls: bool = False
    # This run has looked for a newer OS, and staged it if there is one.
    os_fetched: bool = False
    # The share of the public role that runs. None for all of them at once.
    part: Part | None = None
    # In check mode, the parts that earlier roles would have done.
    promised: frozenset[Part] = frozenset()
    # Only where it is not the running kernel with the GPUs on the bus.
    other_target: Target | None = None

    def tends(self, *parts: Part) -> bool:
        return self.part is None or self.part in parts

    @property
    def target(self) -> Target:
        return self.other_target or Target.as_observed(self.facts)

    @property
    def runs_target_kernel(self) -> bool:
        """Whether what the facts say of modules and headers holds for the target."""
        return self.target.kernel == self.facts["kernel"]

    @property
    def is_concerned(self) -> bool:
        """What we have added can be taken off a host whose GPU has gone too."""
        return self.has_gpu or (self.is_prepared and (self.uninstalls or self.settings.host_layer == "absent"))
