"""The user's task files: checking them before any change, and noticing a host that got lost in one."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

import yaml

from .._errors import CollectionError, InvalidInput
from .._settings.schema import Settings
from .store import Store


def _fault(path: str) -> str | None:
    try:
        content = Path(path).read_bytes()
        is_list = content.startswith(b"$ANSIBLE_VAULT") or isinstance(yaml.compose(content), yaml.SequenceNode)
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    except yaml.MarkedYAMLError as error:
        return f"is not valid YAML, near line {error.problem_mark.line + 1 if error.problem_mark else 1}"
    except yaml.YAMLError:
        return "is not UTF-8 text"
    return None if is_list else "is not a list of tasks"


def problems(settings: Settings) -> list[CollectionError]:
    """Ansible ends the whole run at a file that it cannot load, and by then the node is drained."""
    files = {"gpu_before_drain_tasks": settings.before_drain_tasks, "gpu_after_proof_tasks": settings.after_proof_tasks}
    faults = ((name, path, _fault(path)) for name, path in files.items() if path)
    return [InvalidInput(f"{name} is {path}, which {fault}.") for name, path, fault in faults if fault]


def fail_the_lost(store: Store, apart_from: Collection[str] = ()) -> None:
    """Ansible drops a host that one of these tasks cannot reach, runs no `rescue`, and goes on to the next batch."""
    for host in (host for host in store.in_user_tasks() if host not in apart_from):
        record = store.record(host)
        record.outcome.failed_step, record.outcome.is_interrupted = list(record.outcome.begun)[-1], True
        record.outcome.failure = CollectionError(
            "One of those tasks could not reach its host.", "Fix that, and run again."
        )
        store.save(record)
        store.halt(host)
