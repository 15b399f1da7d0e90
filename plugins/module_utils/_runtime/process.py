"""Finding the node's runtime daemons, and the socket that kubelet uses, through /proc."""

from __future__ import annotations

import os
import re
from typing import Iterator, NamedTuple, Sequence

from .._facts.tree import Tree
from .._system import read_text

_SUBCOMMANDS = {"config", "publish", "oci-hook", "wipe", "status", "check", "version", "help"}
_ONE_OFF = {*_SUBCOMMANDS, "--validate", "--version", "-v", "--help", "-h"}
_DOCKERSHIM = "/run/dockershim.sock"


class Daemon(NamedTuple):
    pid: int
    identity: str
    binary: str | None
    unit: str | None
    directory: str
    argv: list[str]
    # Only CRI-O's options.
    environment: dict[str, str]

    def path_flag(self, *names: str) -> str | None:
        value = flag(self.argv, *names)
        return os.path.normpath(os.path.join(self.directory, value)) if value else None

    def programs(self, name: str) -> list[str]:
        """What to run to ask it something. k3s is many programs in one file, and goes by the name that it is given."""
        beside = os.path.join(os.path.dirname(self.binary or "/"), name)
        return [beside] if os.path.basename(self.binary or "") == "k3s" else [f"/proc/{self.pid}/exe"]


def under(root: str, path: str) -> str:
    """Where a node's path lies in a tree mounted at `root`. A link to an absolute path stays in the tree."""
    return Tree(root).locate(path)


def flag_values(argv: Sequence[str], *names: str) -> list[str]:
    """Every value of a flag, in any form that Go programs take."""
    found: list[str] = []
    for index, word in enumerate(argv):
        name, equals, rest = word.lstrip("-").partition("=")
        if word.startswith("-") and name in names:
            found += [rest] if equals else argv[index + 1 : index + 2]
    return found


def flag(argv: Sequence[str], *names: str) -> str | None:
    return next(reversed(flag_values(argv, *names)), None)


def _link(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None


def _in_container(proc: str, folder: str) -> bool:
    if "kubepods" in (read_text(f"{folder}/cgroup") or "").replace(_own_cgroup(proc), ""):
        return True
    if re.search(r"^NSpid:\s+\d+[ \t]+\d", read_text(f"{folder}/status") or "", re.MULTILINE):
        return True
    pairs = [(_link(f"{folder}/ns/{kind}"), _link(f"{proc}/1/ns/{kind}")) for kind in ("pid", "user")]
    return any(theirs and ours and theirs != ours for theirs, ours in pairs)


def _is_outside_our_chroot(folder: str) -> bool:
    """A chroot has the /proc of the machine around it."""
    try:
        return not os.path.samefile("/", "/proc/1/root") and not os.path.samefile("/", f"{folder}/root")
    except OSError:
        return False


def _own_cgroup(proc: str) -> str:
    """The cgroup that the whole node lies in, when the node is itself a pod."""
    match = re.search(r":(/\S*kubepods\S*?)(?:/init\.scope)?$", read_text(f"{proc}/1/cgroup") or "", re.MULTILINE)
    return match[1] if match else ""


def _processes(root: str, *names: str) -> Iterator[tuple[int, str, list[str]]]:
    proc = under(root, "/proc")
    try:
        pids = sorted(int(entry) for entry in os.listdir(proc) if entry.isdigit())
    except OSError:
        return
    for pid in pids:
        folder = f"{proc}/{pid}"
        if (read_text(f"{folder}/comm") or "").strip() in names and not _in_container(proc, folder):
            if root == "/" and _is_outside_our_chroot(folder):
                continue
            command = read_text(f"{folder}/cmdline") or ""
            if command.strip("\0"):
                yield pid, folder, re.sub(r"\0\Z", "", command).split("\0")


def daemons(root: str, *names: str) -> list[Daemon]:
    """The daemons of the node itself: not those in pods, in containers or of ordinary users."""
    found = []
    for pid, folder, argv in _processes(root, *names):
        if _ONE_OFF.intersection(argv[1:]):
            continue
        started = (read_text(f"{folder}/stat") or "").rpartition(")")[2].split()[19:20]
        unit = re.search(r"^\d+:(?:name=systemd)?:.*/([^/]+\.service)\b", read_text(f"{folder}/cgroup") or "", re.M)
        binary, variables = _link(f"{folder}/exe"), read_text(f"{folder}/environ") or ""
        found.append(
            Daemon(
                pid=pid,
                identity=":".join([str(pid), *started]),
                binary=binary and re.sub(r" \(deleted\)$", "", binary),
                unit=unit[1] if unit else None,
                directory=_link(f"{folder}/cwd") or "/",
                argv=argv,
                environment=dict(re.findall(r"(?:^|\0)(CONTAINER_\w+)=([^\0]*)", variables)),
            )
        )
    return found


def socket_path(address: str) -> str:
    return re.sub(r"^(?:unix://)?(?:/var(?=/run/))?", "", address)


def kubelet_socket(root: str = "/") -> str | None:
    for _, folder, argv in _processes(root, "kubelet", "hyperkube"):
        if flag(argv, "container-runtime") == "docker":
            return _DOCKERSHIM
        address = flag(argv, "container-runtime-endpoint")
        config = flag(argv, "config")
        if not address and config:
            text = read_text(f"{folder}/root/{config}") or read_text(under(root, config)) or ""
            match = re.search(r"""^\s*"?containerRuntimeEndpoint"?:[ \t]*["']?([^\s"']+)""", text, re.MULTILINE)
            address = match[1] if match else None
        if address:
            return socket_path(address)
    return None
