"""What gpu_evidence reports beyond the facts, as mypy checks it on the node and on the controller."""

from __future__ import annotations

from typing import TypedDict

from .._facts.types import BasicFacts


class DeviceNode(TypedDict):
    major: int
    mode: int
    # Its SELinux type, where that is enforced.
    label: str | None
    changed_at: float


class Selinux(TypedDict):
    enforcing: bool
    booleans: dict[str, bool]
    # The version of container-selinux.
    container_policy: str | None


class SmiResult(TypedDict):
    """The exit status and the output of `nvidia-smi -L`."""

    status: int
    output: str


class DriverState(TypedDict):
    # A driver container's. Empty for the host's own.
    root: str
    has_source: bool
    has_headers: bool
    nodes: dict[str, DeviceNode]
    missing: list[str]
    uvm_major: int | None
    makes_nodes_on_demand: bool
    selinux: Selinux
    library_version: str | None
    has_smi: bool
    smi: SmiResult | None


class RuntimeState(TypedDict, total=False):
    started_at: float | None
    # Its files that have changed since.
    newer_files: list[str]
    # CRI-O
    loaded_hook_dirs: list[str] | None
    nvidia_hooks: list[str]
    # containerd
    unread_configs: list[str]
    cri_status: str | None


class ToolkitConfig(TypedDict):
    config_path: str
    config: str | None
    # Which of ldconfig and ldconfig.real exist, if the config names the host's.
    ldconfigs: list[str] | None


class Toolkit(ToolkitConfig):
    programs: list[str]
    # The dynamic loader's complaint, by program.
    faults: dict[str, str]
    version: str | None


class CdiSpec(TypedDict):
    path: str
    kind: str
    version: str | None
    # Files that it names and the host lacks.
    absent: list[str]
    uvm_major: int | None


class State(TypedDict, total=False):
    """Only a running node has more than the first two."""

    # By folder.
    toolkits: dict[str, Toolkit]
    absent_programs: list[str]
    driver: DriverState
    runtime: RuntimeState
    cdi: list[CdiSpec]
    cgroup_v2: bool
    fabric_manager_running: bool
    booted_at: float | None
    changed_at: float


class Log(TypedDict):
    source: str
    # None if it could not be read.
    text: str | None
    # Its errors still hold, and do not merely explain a fault that the state shows.
    current: bool


class Evidence(TypedDict):
    facts: BasicFacts
    state: State
    logs: list[Log]
