"""What status.yml's report.json holds. docs/status.md describes it."""

from __future__ import annotations

from typing import Literal, TypedDict

from .report import DriverEntry, Installed, Problem

Concern = Literal["unreachable", "drift", "cve", "unproved"]


class Usage(TypedDict):
    offered: int
    in_use: int


class Cves(TypedDict):
    driver: list[str]
    toolkit: list[str]


class Newer(TypedDict):
    # The last release of each branch, from the installed one on.
    driver: list[str]
    toolkit: str | None
    error: str | None


class NodeStatus(TypedDict):
    host: str
    node: str | None
    os: str | None
    kernel: str | None
    gpus: dict[str, int]
    # By resource. None without a cluster.
    usage: dict[str, Usage] | None
    installed: Installed | None
    # What the variables ask for.
    driver: DriverEntry | None
    driver_method: str | None
    toolkit: str | None
    # The time of a proof that still holds.
    proved_at: str | None
    drift: list[str]
    reboot_owed: str | None
    held_updates: list[str]
    cordoned_by_us: bool
    cves: Cves
    end_of_life: str | None
    newer: Newer | None
    concerns: list[Concern]
    # The first of its concerns, `no-gpu` or `ok`.
    result: str
    blockers: list[Problem]
    notices: list[str]


class StatusReport(TypedDict):
    format: int
    playbook: str
    time: str
    check_mode: bool
    advisories_as_of: str
    blockers: list[Problem]
    notices: list[str]
    nodes: list[NodeStatus]
