"""A node's containerd: what there is to know, whether it accepts a config, and whether it serves kubelet."""

from __future__ import annotations

import json
import os
import re
import tempfile
from typing import Callable

from .._errors import NodeError
from .._system import run, which
from . import rancher
from .containerd_files import load, setting
from .daemon import describe, require_accepted, why_not_asked
from .files import Files, launcher_path, parse_version, read, report, same_file, shims_call
from .process import Daemon, daemons, kubelet_socket, socket_path, under
from .toml import statements
from .types import RuntimeFacts, SpecificFacts

TITLE = "containerd"
BANNER = "containerd "
# Only failures: at level info containerd logs its whole CRI config, credentials included.
COMPLAINTS = r"^containerd: |level=(?:error|fatal)|level=warning.*failed to load plugin \S*cri"

_DEFAULT_CONFIG = "/etc/containerd/config.toml"
_DEFAULT_SOCKET = "/run/containerd/containerd.sock"
_DEFAULT_STATE = "/run/containerd"


def observe(
    root: str = "/", path: str | None = None, mask: bool = True, version: str | None = None
) -> RuntimeFacts | None:
    """Describe the containerd that kubelet uses. None if none runs, no config exists and no `path` is asked for.

    `path` and `version` stand in for the running daemon's own.
    """
    daemon = _choose(root, path)
    config_path = _DEFAULT_CONFIG
    if path:
        config_path = os.path.normpath(path)
    elif daemon:
        config_path = _config_path(daemon)
    if not (daemon or path or version or os.path.lexists(under(root, config_path))):
        return None
    reader = daemon if daemon and same_file(root, _config_path(daemon), config_path) else None
    found = describe(root, daemon, bool(reader), "containerd", BANNER, version)
    files = load(root, config_path, parse_version(found["version"]), reader.directory if reader else "/")
    distribution = rancher.distribution(reader) if reader else None
    launcher = rancher.LAUNCHER if distribution else launcher_path(config_path)
    settings = read(root, rancher.drop_in(distribution)) if distribution else {}
    state = (reader and reader.path_flag("state")) or setting(files, "state")
    specific: SpecificFacts = {
        "distribution": distribution,
        "sets_default_runtime": rancher.sets_default_runtime(distribution) if distribution and root == "/" else None,
        "state_dir": state or (rancher.STATE if distribution else _DEFAULT_STATE),
        "config_required": bool(reader and reader.path_flag("config", "c")),
    }
    facts: RuntimeFacts = {
        "name": "containerd",
        **found,
        **report(root, {**files, **settings}, launcher, mask),
        **specific,
        "socket": _socket(reader, files),
        "config_path": config_path,
        "load_order": list(files),
        "launcher_in_use": False,
    }
    return {**facts, "launcher_in_use": facts["files"][launcher] is not None and launcher_in_use(facts, root)}


def launcher_in_use(facts: RuntimeFacts, root: str = "/") -> bool:
    return shims_call(facts["launcher"], facts["state_dir"], "k8s.io", root)


def check(facts: RuntimeFacts, files: Files) -> str | None:
    if facts["distribution"]:
        return f"{facts['distribution']} generates the config only when it starts"
    if reason := why_not_asked(facts, TITLE):
        return reason
    with tempfile.TemporaryDirectory(prefix="gpuready-") as folder:
        copies = {path: os.path.join(folder, f"{index}.toml") for index, path in enumerate(facts["load_order"])}
        main, *imports = copies.values()
        for path, copy in copies.items():
            with open(copy, "wb") as file:
                file.write(_with_imports(files[path] or b"", imports if copy == main else []))
        argv = [str(facts["executable"]), "--config", main, "config", "dump"]
        require_accepted(TITLE, argv, copies, "containerd config dump")
    return None


def plugin_listing(facts: RuntimeFacts) -> list[str]:
    """The command that lists the daemon's plugins."""
    beside = os.path.join(os.path.dirname(facts["binary"] or "/"), "ctr")
    ctr = beside if os.access(beside, os.X_OK) else which("ctr")
    if not ctr:
        raise NodeError("ctr, which would confirm that containerd is back, is not installed.")
    return [ctr, "--address", facts["socket"], "plugins", "ls"]


def cri_status(listing: list[str]) -> str | None:
    """None if the daemon does not answer."""
    result = run(listing, timeout=10, check=False)
    match = re.search(r"^io\.containerd\.grpc\.v1\s+cri\s+\S+\s+(\w+)", result.out, re.MULTILINE)
    if result.rc:
        return None
    return match[1] if match else "missing"


def probe(facts: RuntimeFacts) -> Callable[[], bool]:
    listing = plugin_listing(facts)

    def serves() -> bool:
        status = cri_status(listing)
        if status is None:
            return False
        if status != "ok":
            raise NodeError(f"Its CRI plugin did not load (status: {status}).")
        if facts["distribution"]:
            rancher.require_launcher_chosen(facts["distribution"], facts["config_path"])
        return True

    return serves


def _config_path(daemon: Daemon) -> str:
    return daemon.path_flag("config", "c") or rancher.generated_config(daemon) or _DEFAULT_CONFIG


def _choose(root: str, path: str | None) -> Daemon | None:
    found = daemons(root, "containerd")
    if len(found) < 2:
        return found[0] if found else None
    wanted = kubelet_socket(root)

    def rank(daemon: Daemon) -> tuple[bool, ...]:
        config = _config_path(daemon)
        return (
            bool(path and same_file(root, config, path)),
            socket_path(_socket(daemon, load(root, config))) == wanted,
            bool(rancher.distribution(daemon)),
            "/docker/" not in config,
            daemon.unit == "containerd.service",
        )

    return max(found, key=rank)


def _socket(daemon: Daemon | None, files: Files) -> str:
    return (
        (daemon and daemon.path_flag("address", "a"))
        or setting(files, "plugins", "io.containerd.server.v1.grpc", "address")
        or setting(files, "grpc", "address")
        or (rancher.SOCKET if daemon and rancher.distribution(daemon) else _DEFAULT_SOCKET)
    )


def _with_imports(data: bytes, imports: list[str]) -> bytes:
    text = data.decode("utf-8", "surrogateescape")
    for statement in statements(text):
        if statement.key and statement.path == ("imports",):
            text = text[: statement.value.start] + json.dumps(imports) + text[statement.value.stop :]
    return text.encode("utf-8", "surrogateescape")
