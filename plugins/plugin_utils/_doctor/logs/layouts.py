"""Which files of a folder to read, and whose they are."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..._errors import CollectionError

_SOSREPORT = re.compile(
    r"sos_commands/(?:kernel/dmesg|logs/journalctl|selinux/ausearch|(?:nvidia|crio|containerd|docker|podman|kubernetes|openshift|"
    r"rpmostree|dkms)/)|var/log/(?:messages|syslog|kern\.log|dmesg|audit/audit\.log|nvidia|fabricmanager|"
    r"(?:pods|containers)/.*(?:nvidia|gpu))|var/(?:lib/dkms|cache/akmods)/nvidia.*\.log$"
)
_ROTATED = re.compile(r"_--boot_-\d|(?:-\d{8}|\.\d+|\.old)(?:\.[gx]z)?$")
# Scripts and schemas quote the very messages that are looked for.
_NO_LOGS = re.compile(
    r"(?:^|/)(?:\.git|audit_logs|etcd_info|apiextensions\.k8s\.io|(?:configmaps|secrets)(?:\.yaml)?)(?:/|$)"
)
_POD_FILE = re.compile(r"(.*namespaces/([^/]+)/pods/([^/]+))/.*")
_OTHER_NAMESPACE = re.compile(r"namespaces/(?![^/]*(?:nvidia|gpu|nfd|node-feature))[^/]+/")
_OPERAND_FILE = re.compile(r"(.*gpu_opera\w+_pod\w*?[^/]*?)(?:\.previous)?\.(?:log|descr)$")
_OWN_OUTPUT = ("report.json", "report.html")


@dataclass(frozen=True)
class Log:
    """Files that tell one story, oldest first."""

    paths: tuple[Path, ...]
    owner: str
    # The sosreport that it is part of.
    root: Path | None = None
    # It is mostly about other things, so only its lines that speak of GPUs count.
    is_aside: bool = False


def _walk(folder: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    def refuse(error: OSError) -> None:
        raise CollectionError(f"{error.filename} cannot be read: {error.strerror}.", "Check its permissions.")

    for top, folders, names in os.walk(folder, onerror=refuse):
        folders.sort()
        # A link could lead to any file of the controller's, and a pipe would never end.
        yield Path(top), folders, [n for n in sorted(names) if Path(top, n).is_file() and not Path(top, n).is_symlink()]


def _is_superseded(path: Path) -> bool:
    """A rotated log, if the present one is beside it. NVIDIA's must-gather lists pods that it also describes."""
    if re.fullmatch(r"gpu_opera\w+_pods?\.(?:yaml|status)", path.name):
        return any(path.parent.glob("gpu_opera*_pod_*.descr"))
    newer = _ROTATED.sub("", path.name)
    return newer != path.name and bool(newer) and path.with_name(newer).is_file()


def _restarts(top: Path, names: list[str]) -> list[tuple[Path, ...]]:
    """kubelet numbers the logs of a container's starts, which tell one story."""
    starts = sorted((name for name in names if re.fullmatch(r"\d+\.log", name)), key=lambda name: int(name[:-4]))
    return [
        *([tuple(top / name for name in starts)] if starts else []),
        *((top / n,) for n in names if n not in starts),
    ]


def _sosreport(root: Path) -> Iterator[Log]:
    yield Log((), root.name, root)
    for paths in (paths for top, _, names in _walk(root) for paths in _restarts(top, names)):
        inside = paths[-1].relative_to(root).as_posix()
        if _SOSREPORT.match(inside) and not _ROTATED.search(inside):
            yield Log(paths, root.name, root)


def _manifest(path: Path) -> str:
    if not path.is_file() or path.is_symlink():
        return ""
    with path.open(errors="replace") as file:
        return file.read(1 << 20)


def _pod_of(folder: Path, inside: str) -> str:
    """What a must-gather says of the pod that a file belongs to: OpenShift's has YAML, and NVIDIA's a description."""
    if found := _POD_FILE.fullmatch(inside):
        return _manifest(folder / found[1] / f"{found[3]}.yaml")
    found = _OPERAND_FILE.fullmatch(inside)
    return _manifest(folder / f"{found[1]}.descr") if found else ""


def _log(folder: Path, path: Path) -> Log | None:
    inside = path.relative_to(folder).as_posix()
    current = path.with_name(path.name.replace(".previous.log", ".log").replace("previous.log", "current.log"))
    if _NO_LOGS.search(inside) or path.name in _OWN_OUTPUT or (current != path and current.is_file()):
        return None
    if _is_superseded(path):
        return None
    pod = _pod_of(folder, inside)
    is_elsewhere = _OTHER_NAMESPACE.search(inside) and not re.search("nvidia|cuda", inside)
    if is_elsewhere and "nvidia.com/" not in pod and path.name != "events.yaml":
        return None
    node = re.search(r"^(?:  nodeName|Node): +([a-z0-9][a-z0-9.-]*)", pod, re.MULTILINE)
    node = node or re.fullmatch(r"nvidia-bug-report_(.+?)\.log(?:\.gz)?", path.name)
    node = node or re.search(r"(?:^|/)nodes/([a-z0-9][a-z0-9.-]*)/", inside)
    previous = path.with_name("previous.log" if path.name == "current.log" else f"{path.stem}.previous.log")
    has_previous = path.suffix == ".log" and previous.is_file() and not previous.is_symlink()
    return Log(
        (previous, path) if has_previous else (path,),
        node[1] if node else folder.name,
        is_aside=bool(is_elsewhere and not pod) or "host_service_logs/" in inside,
    )


def logs_in(folder: Path) -> Iterator[Log]:
    for top, folders, names in _walk(folder):
        if "sos_commands" in folders:
            folders.clear()
            yield from _sosreport(top)
        else:
            yield from filter(None, (_log(folder, top / name) for name in names))
