"""Steps that write files."""

from __future__ import annotations

from fnmatch import fnmatch
from pathlib import Path

from ...module_utils._facts.types import Facts
from ...module_utils._runtime.placeholders import holds_placeholder
from ...module_utils._types import Json
from .module_calls import ChangeFiles
from .step import Phase, Step


def text_file(path: str, content: str, mode: str | None = "0644") -> Json:
    return {"path": path, "content": content, **({"mode": mode} if mode else {})}


def link(path: str, target: str) -> Json:
    return {"path": path, "link": target}


def _shown(entry: Json) -> str:
    return f"link to {entry['link']}\n" if "link" in entry else entry.get("content", "")


def _with_base(old: Json, new: Json) -> Json:
    """The node fills in what it has withheld."""
    return (
        {**new, "based_on": old["content"]} if "content" in new and holds_placeholder(old.get("content", "")) else new
    )


def write(
    step_id: str, phase: Phase, summary: str, wanted: list[Json], facts: Facts, keeps_proof: bool = False
) -> list[Step]:
    """One step for the files that differ from the node's, or none."""
    pairs = [({"path": entry["path"], **facts["files"].get(entry["path"], {})}, entry) for entry in wanted]
    wrong = [(old, new) for old, new in pairs if not new.items() <= old.items()]
    if not wrong:
        return []
    diffs = tuple(
        {"before_header": old["path"], "after_header": new["path"], "before": _shown(old), "after": _shown(new)}
        for old, new in wrong
    )
    operation = ChangeFiles([_with_base(old, new) for old, new in wrong])
    return [Step(step_id, phase, summary, operation, diffs, keeps_proof=keeps_proof)]


def delete(
    step_id: str, summary: str, patterns: tuple[str, ...], facts: Facts, keeps_proof: bool = False
) -> list[Step]:
    paths = [path for path in facts["files"] if any(fnmatch(path, pattern) for pattern in patterns)]
    if not paths:
        return []
    operation = ChangeFiles([{"path": path} for path in paths])
    return [Step(step_id, "activate", f"{summary}: {', '.join(paths)}", operation, keeps_proof=keeps_proof)]


def shipped(name: str) -> str:
    return (Path(__file__).parents[3] / "roles" / "gpu_driver" / "files" / name).read_text()
