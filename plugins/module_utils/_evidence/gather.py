"""All that the doctor reads on a node: the facts, the state that they lack, and logs."""

from __future__ import annotations

import time
from typing import Any

from .._facts.gather import basics
from .._facts.tree import Tree
from .._facts.types import BasicFacts
from .._runtime.mask import Masked
from . import cdi, devices, logs, runtime, toolkits
from .redact import redact
from .types import Evidence, Log, State

_FABRIC_MANAGER = "nv-fabricmanage"  # The kernel keeps 15 characters of a name.


def _runtime_files(facts: BasicFacts) -> list[str]:
    return list(facts["runtime"]["files"]) if facts["runtime"] else []


def _last_change(tree: Tree, facts: BasicFacts, state: State) -> float:
    """The last boot, or the last time that anything was done which could have been a fix."""
    files = [*_runtime_files(facts), *cdi.paths(tree)]
    files += [path for kit in state["toolkits"].values() for path in (kit["config_path"], *kit["programs"])]
    moments: list[float | None] = [status.st_ctime for status in map(tree.stat, files) if status]
    moments += [node["changed_at"] for node in state["driver"]["nodes"].values()]
    moments += [state["booted_at"], state["runtime"].get("started_at")]
    return min(max(filter(None, moments), default=0.0), time.time())


def _redacted(value: Any) -> Any:
    """A runtime's and a toolkit's configs are masked already, in a way that keeps them valid."""
    if isinstance(value, dict):
        return {key: item if key in ("files", "config") else _redacted(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_redacted, value))
    return redact(value) if isinstance(value, str) else value


def _scrub(found: list[Log], tree: Tree, facts: BasicFacts, state: State) -> None:
    """A daemon's complaint can quote its config."""
    paths = [*_runtime_files(facts), *(kit["config_path"] for kit in state["toolkits"].values())]
    masked = Masked({path: tree.data(path) for path in paths})
    for log in (log for log in found if log["source"] == logs.RUNTIME_JOURNAL):
        log["text"] = log["text"] and masked.scrub(log["text"])


def gather(root: str = "/") -> Evidence:
    hung = devices.hang() if root == "/" else None
    tree = Tree(root, avoid=(devices.GPU_FILES,) if hung else ())
    facts = basics(tree)
    state = toolkits.observe(tree, facts["runtime"])
    found: list[Log] = []
    if tree.live:
        state["driver"] = devices.observe(tree, facts, hung)
        state["runtime"] = runtime.observe(tree, facts["runtime"])
        state["cdi"] = cdi.observe(tree)
        state["cgroup_v2"] = tree.exists("/sys/fs/cgroup/cgroup.controllers")
        state["fabric_manager_running"] = _FABRIC_MANAGER in tree.process_names()
        state["booted_at"] = runtime.started_at(tree, 1)
        state["changed_at"] = _last_change(tree, facts, state)
        found = logs.collect(facts["kernel"] or "", state["booted_at"] or 0, state["changed_at"])
        _scrub(found, tree, facts, state)
    return {"facts": _redacted(facts), "state": _redacted(state), "logs": found}
