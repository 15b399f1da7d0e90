"""A cgroup for each node. It is the root of the node's cgroup namespace, which keeps the nodes' pods apart."""

import os
import time
from pathlib import Path

TOP = Path("/sys/fs/cgroup")


def unified():
    return (TOP / "cgroup.controllers").exists()


def hierarchies():
    """Folder name under TOP, controllers (none for version 2), and the cgroup of this process."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        name = controllers.removeprefix("name=") or "unified"
        if (TOP / name / "cgroup.procs").exists():
            yield name, controllers, own


def locate(name):
    """Where a lab's cgroups go.

    With version 1 that is below the caller's, whose limits then hold. Version 2 gives no controllers to the children
    of a cgroup that has processes.
    """
    if unified():
        return [TOP / name]
    return [TOP / folder / own.lstrip("/") / name for folder, _, own in hierarchies()]


def create(path):
    path.mkdir()
    if not unified() and (path / "cpuset.cpus").exists():
        for setting in ("cpuset.cpus", "cpuset.mems"):
            (path / setting).write_text((path.parent / setting).read_text())


def create_parent(path):
    """Its limits are out of the nodes' reach, and leave the host a share of its memory and its process ids."""
    create(path)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 3 // 4
    tasks = min(int(Path("/proc/sys/kernel", name).read_text()) for name in ("pid_max", "threads-max")) * 3 // 4
    for name, limit in {"memory.max": memory, "memory.limit_in_bytes": memory, "pids.max": tasks}.items():
        if (path / name).exists():
            (path / name).write_text(str(limit))
    if unified():
        controllers = (path / "cgroup.controllers").read_text().split()
        (path / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))


def remove(path):
    """Killed processes take a moment to leave."""
    deadline = time.monotonic() + 30
    while path.exists():
        try:
            for folder, _, _ in os.walk(path, topdown=False):
                os.rmdir(folder)
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)
