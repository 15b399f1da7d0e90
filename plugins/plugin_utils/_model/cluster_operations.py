"""The operations on the cluster's objects, which a run takes once."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._types import Json


@dataclass(frozen=True)
class Apply:
    manifest: Json


@dataclass(frozen=True)
class Delete:
    manifest: Json


@dataclass(frozen=True)
class ResumeHealer:
    healer: Json
    token: str


@dataclass(frozen=True)
class HoldOperands:
    """Keep the GPU Operator's pods off these Nodes."""

    names: list[str]


@dataclass(frozen=True)
class InstallChart:
    chart: str
    values: Json


@dataclass(frozen=True)
class InstallBundle:
    version: str


@dataclass(frozen=True)
class SetPolicy:
    spec: Json
    namespace: str
    csv: str | None


@dataclass(frozen=True)
class RemoveOperator:
    source: str
    csv: str | None


@dataclass(frozen=True)
class RemoveOperatorLabels:
    names: list[str]


@dataclass(frozen=True)
class RemoveFeatureLabels:
    names: list[str]


@dataclass(frozen=True)
class RemoveDefinition:
    name: str


@dataclass(frozen=True)
class RemoveNamespace:
    """Without `delete`, only our labels go."""

    delete: bool


ClusterOperation = (
    Apply
    | Delete
    | ResumeHealer
    | HoldOperands
    | InstallChart
    | InstallBundle
    | SetPolicy
    | RemoveOperator
    | RemoveOperatorLabels
    | RemoveFeatureLabels
    | RemoveDefinition
    | RemoveNamespace
)
