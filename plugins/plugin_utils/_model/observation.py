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
    # How often this run has rebooted it.
    reboots: int = 0
    survey: Json = field(default_factory=dict)
    inputs: Inputs = field(default_factory=Inputs)
    uninstalls: bool = False
    # This run has looked for a newer OS, and staged it if there is one.
    os_fetched: bool = False
    # The share of the public role that runs. None for all of them at once.
    part: Part | None = None
    # In check mode, the parts that earlier roles would have done.
    promised: frozenset[Part] = frozenset()
    # It is no node, but the machine image from which nodes will boot. Its facts are those of that first boot.
    is_image: bool = False
    # A healer that we cannot pause may replace it for a reboot.
    avoids_reboot: bool = False

    def tends(self, *parts: Part) -> bool:
        return self.part is None or self.part in parts

    @property
    def target(self) -> Target:
        if self.is_image:
            return Target.of_image(self.facts, self.settings.target_gpus)
        return Target.as_observed(self.facts)

    @property
    def is_concerned(self) -> bool:
        """What we have added can be taken off a host whose GPU has gone too."""
        removes = self.uninstalls or self.settings.host_layer == "absent"
        return self.has_gpu or self.is_image or (self.is_prepared and removes)
