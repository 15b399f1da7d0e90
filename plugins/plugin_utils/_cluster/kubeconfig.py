"""Reading a kubeconfig as kubectl does, which the `kubernetes` package does not."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import yaml

from ...module_utils._types import Json
from .._errors import CollectionError

TRY_IT = "Try it with `kubectl get nodes`."

# libyaml takes a tab wherever kubectl's parser does.
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


def _fault(error: yaml.YAMLError, data: bytes) -> str:
    """The parser's own text quotes the file, and so perhaps a key."""
    if not isinstance(error, yaml.MarkedYAMLError) or not error.problem_mark:
        return "it is not text in UTF-8, or in UTF-16 with a byte-order mark"
    line = error.problem_mark.line
    if b"\t" in b"".join(data.split(b"\n")[line : line + 1]):
        return f"line {line + 1} has a tab where YAML allows only spaces"
    is_syntax = isinstance(error, yaml.scanner.ScannerError | yaml.parser.ParserError)
    return f"line {line + 1} is not valid YAML: {error.problem if is_syntax else 'a value needs quotes'}"


def _document(path: Path) -> Any:
    """The first one in the file."""
    try:
        data = path.read_bytes()
        return next(yaml.load_all(data, _LOADER), None) or {}
    except OSError as error:
        raise CollectionError(
            f"{path} cannot be read: {error.strerror}.", "Check gpu_kubeconfig and $KUBECONFIG."
        ) from None
    except yaml.YAMLError as error:
        raise CollectionError(f"{path} cannot be used: {_fault(error, data)}.", "Correct the file.") from None


def _anchored(entry: Json, folder: Path) -> Json:
    """Paths are relative to the file that holds them."""
    entry = {key: value for key, value in entry.items() if value not in (None, "")}
    entry |= {key: str(folder / entry[key]) for key in _FILE_KEYS if key in entry}
    if "/" in entry.get("exec", {}).get("command", ""):
        entry["exec"] = {**entry["exec"], "command": str(folder / entry["exec"]["command"])}
    return entry


def _chosen(paths: str, found: dict[str, Json], kind: str, name: object) -> Json:
    if str(name) not in found[kind]:
        known = ", ".join(found[kind]) or "none"
        fix = "Set gpu_kube_context." if kind == "context" else TRY_IT
        raise CollectionError(
            f"{paths} has no {f'{kind} {name}' if name else f'current {kind}'}. It has: {known}.", fix
        )
    return dict(found[kind][str(name)])


def read(paths: str, context: str | None) -> tuple[Json, Json]:
    """A context's cluster and user. Of several files, the first that sets something decides."""
    found: dict[str, Json] = {"context": {}, "cluster": {}, "user": {}}
    files = (Path(os.path.abspath(os.path.expanduser(path))) for path in paths.split(os.pathsep) if path)
    for path in filter(Path.exists, files):
        document = _document(path)
        try:
            context = context or document.get("current-context")
            for kind, entries in found.items():
                for entry in document.get(f"{kind}s") or []:
                    entries.setdefault(str(entry["name"]), _anchored(entry.get(kind) or {}, path.parent))
        except (AttributeError, KeyError, TypeError):
            cause = f"{path} is not a kubeconfig, which has lists of named clusters, contexts and users."
            raise CollectionError(cause, TRY_IT) from None
    names = _chosen(paths, found, "context", context)
    return _chosen(paths, found, "cluster", names.get("cluster")), found["user"].get(str(names.get("user")), {})
