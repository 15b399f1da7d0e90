"""What report.json holds, for every playbook but the doctor's. docs/reference.md describes it."""

from __future__ import annotations

from typing import TypedDict

from ...module_utils._types import Json
from .diagnosis import Diagnosis
from .driver import Driver
from .plan import Result
from .step import Disruption, Phase


class Problem(TypedDict):
    cause: str
    fix: str


class Failure(Problem):
    step: str | None


class StepEntry(TypedDict):
    id: str
    phase: Phase
    disruption: Disruption
    summary: str
    done: bool


class DriverEntry(TypedDict):
    branch: str
    version: str | None
    flavor: str


def driver_entry(driver: Driver | None) -> DriverEntry | None:
    return {"branch": str(driver.branch), "version": driver.version, "flavor": driver.flavor} if driver else None


class Installed(TypedDict):
    driver: DriverEntry | None
    toolkit: str | None


class RuntimeEntry(TypedDict):
    name: str
    version: str | None
    profile: str | None


class RollbackResult(TypedDict):
    result: str
    summary: str


class NodeEntry(TypedDict):
    host: str
    node: str | None
    os: str | None
    kernel: str | None
    gpus: dict[str, int]
    installed: Installed | None
    driver: DriverEntry | None
    driver_method: str | None
    toolkit: str | None
    reasons: dict[str, str]
    operator_manages: list[str]
    runtime: RuntimeEntry | None
    result: Result
    changed: bool
    reboots: int
    seconds_out: int | None
    blockers: list[Problem]
    failure: Failure | None
    diagnosis: Diagnosis | None
    rollback: RollbackResult | None
    owed: list[StepEntry]
    labels: dict[str, str]
    notices: list[str]
    steps: list[StepEntry]
    pod_output: str | None


class Report(TypedDict):
    format: int
    playbook: str
    time: str
    check_mode: bool
    blockers: list[Problem]
    notices: list[str]
    operator: Json | None
    cluster_steps: list[StepEntry]
    batches: list[list[str]]
    nodes: list[NodeEntry]
