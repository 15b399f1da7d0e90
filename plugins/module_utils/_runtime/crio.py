"""A node's CRI-O: what there is to know, whether it accepts a config, and whether it serves kubelet."""

from __future__ import annotations

import json
import os
import socket
import tempfile
from typing import Callable

from .._system import read_text, which, write_atomic
from . import crio_files
from .daemon import describe, require_accepted, why_not_asked
from .files import Files, decode, launcher_path, parse_version, read, report, same_file
from .process import Daemon, daemons, flag_values, under
from .toml import values
from .types import RuntimeFacts, SpecificFacts

TITLE = "CRI-O"
BANNER = "crio version "
COMPLAINTS = r"level=(?:error|fatal)"

_DEFAULT_CONFIG = "/etc/crio/crio.conf"
_DEFAULT_SOCKET = "/var/run/crio/crio.sock"
_FIRST_WITH_DROP_INS = (1, 17)
# While this file exists, CRI-O stops every pod when it is stopped itself.
_SHUTDOWN_FILE = "/var/lib/crio/crio.shutdown"
_MACHINE_CONFIG_DIRS = ("/etc/machine-config-daemon", "/var/machine-config-daemon")


def observe(
    root: str = "/", path: str | None = None, mask: bool = True, version: str | None = None
) -> RuntimeFacts | None:
    """Describe CRI-O, as containerd.observe does containerd."""
    daemon = next(iter(daemons(root, "crio")), None)
    own_path = _path_option(daemon, "config", "c") or _DEFAULT_CONFIG
    config_path = os.path.normpath(path) if path else own_path
    if not (daemon or path or version or os.path.lexists(under(root, os.path.dirname(config_path)))):
        return None
    reader = daemon if daemon and same_file(root, own_path, config_path) else None
    found = describe(root, daemon, bool(reader), "crio", BANNER, version)
    folder = _drop_in_dir(reader, config_path, parse_version(found["version"]))
    drop_ins = crio_files.walk(root, folder) if folder else []
    files = read(root, *([] if config_path in drop_ins else [config_path]), *drop_ins)
    given_dirs = [part for value in _options(reader, "hooks-dir") for part in value.split(",") if part]
    hooks, writable_dirs = crio_files.hooks(root, config_path, files, given_dirs)
    ours = read(root, *crio_files.own_drop_ins(folder)) if folder else {}
    listen = [value for data in files.values() for value in values(decode(data), "crio", "api", "listen")]
    everything = {**files, **ours, **hooks}
    specific: SpecificFacts = {
        "drop_in_dir": folder,
        "hook_files": list(hooks),
        "writable_hook_dirs": writable_dirs,
        "hook_dirs_option": given_dirs,
        "runtime_options": [name for name in ("default-runtime", "runtimes", "runtime") if _options(reader, name)],
        "low_level_runtimes": {name: which(name) if root == "/" else None for name in ("runc", "crun")},
        "managed": sorted(_managed(root, config_path).intersection(everything)),
        "restart_evicts": os.path.exists(under(root, _SHUTDOWN_FILE)),
    }
    return {
        "name": "crio",
        **found,
        **report(root, everything, launcher_path(config_path), mask, list(hooks)),
        **specific,
        "socket": _path_option(reader, "listen") or (listen[-1] if listen else _DEFAULT_SOCKET),
        "config_path": config_path,
        "load_order": list(files),
        "launcher_in_use": False,
    }


def launcher_in_use(facts: RuntimeFacts) -> bool:
    """CRI-O looks a container's runtime up in its config at every call."""
    return False


def check(facts: RuntimeFacts, files: Files) -> str | None:
    if reason := why_not_asked(facts, TITLE):
        return reason
    with tempfile.TemporaryDirectory(prefix="gpuready-") as folder:
        main, drop_ins = f"{folder}/crio.conf", f"{folder}/crio.conf.d"
        argv, copies = [str(facts["executable"]), "--config", main], {facts["config_path"]: main}
        if parse_version(facts["version"]) >= _FIRST_WITH_DROP_INS:
            argv += ["--config-dir", drop_ins]
            os.mkdir(drop_ins)
        if facts["drop_in_dir"]:
            inside = [path for path in files if path.startswith(facts["drop_in_dir"] + "/") and files[path] is not None]
            copies.update({path: drop_ins + path[len(facts["drop_in_dir"]) :] for path in inside})
        write_atomic(main, b"")
        for path, copy in copies.items():
            write_atomic(copy, files[path] or b"")
        require_accepted(TITLE, [*argv, "config"], copies, "crio config")
    return None


def probe(facts: RuntimeFacts) -> Callable[[], bool]:
    """CRI-O has no part that can fail alone: it ends at any fault in its config."""

    def serves() -> bool:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(10)
            return connection.connect_ex(facts["socket"]) == 0

    return serves


def _options(daemon: Daemon | None, name: str, *aliases: str) -> list[str]:
    """An option's values from the command line, or else from its variable."""
    if not daemon:
        return []
    variable = daemon.environment.get("CONTAINER_" + name.upper().replace("-", "_"))
    return flag_values(daemon.argv, name, *aliases) or ([variable] if variable else [])


def _path_option(daemon: Daemon | None, *names: str) -> str | None:
    given = _options(daemon, *names)
    return os.path.normpath(os.path.join(daemon.directory, given[-1])) if daemon and given and given[-1] else None


def _drop_in_dir(reader: Daemon | None, config_path: str, version: tuple[int, ...]) -> str | None:
    if version and version < _FIRST_WITH_DROP_INS:
        return None
    if _options(reader, "config-dir", "d"):
        return _path_option(reader, "config-dir", "d")
    beside = os.path.dirname(_DEFAULT_CONFIG if reader else config_path)
    return beside if beside.endswith("/crio.conf.d") else f"{beside}/crio.conf.d"


def _managed(root: str, config_path: str) -> set[str]:
    """The files of the machine-config-operator. Any change to one degrades the node."""
    found = set()
    for folder in _MACHINE_CONFIG_DIRS:
        if os.path.isdir(under(root, folder)):
            try:
                current = json.loads(read_text(under(root, f"{folder}/currentconfig")) or "")
                found |= {entry["path"] for entry in current["spec"]["config"]["storage"]["files"]}
            except (ValueError, KeyError, TypeError):
                found.add(config_path)
    return found
