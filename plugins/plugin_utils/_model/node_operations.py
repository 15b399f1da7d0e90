"""The operations on a host's Node and its pods. They change nothing on the host."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._types import Json


@dataclass(frozen=True)
class PullImages:
    images: list[str]


@dataclass(frozen=True)
class AwaitMachineConfig:
    needs_room: bool


@dataclass(frozen=True)
class PauseRemediation:
    """Keep autoscalers and these healers from replacing it."""

    healers: list[Json]


@dataclass(frozen=True)
class Drain:
    only_gpu_pods: bool


Clearing = PullImages | AwaitMachineConfig | PauseRemediation | Drain


@dataclass(frozen=True)
class StopPlugin:
    has_operator: bool


@dataclass(frozen=True)
class SetTaint:
    present: bool


@dataclass(frozen=True)
class LabelForPlugin:
    labels: dict[str, str]


@dataclass(frozen=True)
class LabelForOperator:
    """Set the labels that steer the GPU Operator's pods. None removes a label."""

    labels: dict[str, str | None]


@dataclass(frozen=True)
class Unmark:
    """Remove our labels, annotations and taint, but for the labels in `keep`."""

    keep: list[str]


Relabeling = StopPlugin | SetTaint | LabelForPlugin | LabelForOperator | Unmark


@dataclass(frozen=True)
class AwaitOperator:
    namespace: str
    restart: bool


@dataclass(frozen=True)
class Prove:
    image: str
    restart_plugin: bool
    is_change: bool
    # An earlier proof is still true.
    holds: bool


@dataclass(frozen=True)
class AwaitExporter:
    """Wait for the DCGM exporter's pod."""


@dataclass(frozen=True)
class PublishFeatures:
    """Label it with what GPU feature discovery has found."""


Proving = AwaitOperator | Prove | AwaitExporter | PublishFeatures


@dataclass(frozen=True)
class Uncordon:
    """Lift our cordon, if the node is fit for pods."""


@dataclass(frozen=True)
class ResumeRemediation:
    """Undo PauseRemediation."""


@dataclass(frozen=True)
class ResumeAfterStaging:
    """Undo the PauseRemediation of the stage phase, for a node that has not been taken out of service since."""


Release = Uncordon | ResumeRemediation | ResumeAfterStaging
NodeOperation = Clearing | Relabeling | Proving | Release
