"""What is known of a container runtime, as mypy checks it on the node and on the controller."""

from __future__ import annotations

from typing import TypedDict


class DaemonFacts(TypedDict):
    running: bool
    # Of the daemon that runs, or the one that was asked for.
    version: str | None
    binary: str | None
    binary_version: str | None
    # The program that told its version.
    executable: str | None
    pid: int | None
    # Tells this process from a later one with the same pid.
    process: str | None
    unit: str | None
    config_in_use: bool
    restart_owed: bool


class ConfigFacts(TypedDict):
    # The only files that an edit may write, None where missing.
    files: dict[str, str | None]
    # Those of them that the config may name.
    helpers: list[str]
    unreadable: list[str]
    launcher: str
    launcher_executable: bool


class SpecificFacts(TypedDict, total=False):
    # containerd
    distribution: str | None
    sets_default_runtime: bool | None
    state_dir: str
    # containerd and Docker
    config_required: bool
    # CRI-O and Docker
    runtime_options: list[str]
    restart_evicts: bool
    # CRI-O
    drop_in_dir: str | None
    hook_files: list[str]
    writable_hook_dirs: list[str]
    hook_dirs_option: list[str]
    low_level_runtimes: dict[str, str | None]
    managed: list[str]


class RuntimeFacts(DaemonFacts, ConfigFacts, SpecificFacts):
    name: str
    socket: str
    config_path: str
    load_order: list[str]
    launcher_in_use: bool
