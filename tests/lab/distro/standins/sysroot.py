"""The deployments of an ostree system, in boot order.

A deployment's tree holds only what differs from the node's own /usr: the kernel, the RPM database and the layer.
"""

import json
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path

from . import cli

STATE = "ostree/deployments.json"
# /run/ostree is a link to this folder, so that the next boot can see what was there at the shutdown.
RUN = "ostree/run"


@dataclass
class Deployment:
    checksum: str
    base: str
    kargs: list[str]
    timestamp: int
    serial: int = 0
    requested: list[str] = field(default_factory=list)
    local: list[str] = field(default_factory=list)  # NEVRAs
    active: list[str] = field(default_factory=list)  # the requests that the base does not meet
    layer: list[str] = field(default_factory=list)  # NEVRAs of all layered packages
    staged: bool = False
    locked: bool = False  # In its metadata, as from rpm-ostree 2024.6. Before, there is only the lock file.
    pinned: bool = False
    osname: str = "fedora-coreos"

    @property
    def name(self):
        return f"{self.checksum}.{self.serial}"

    @property
    def options(self):
        return " ".join([f"ostree=/ostree/boot.1/{self.osname}/{self.base}/0", *self.kargs])


class Sysroot:
    def __init__(self, root=Path("/")):
        self.root = root
        state = json.loads((root / STATE).read_text()) if (root / STATE).exists() else {}
        self.commits = state.get("commits", {})
        self.deployments = [Deployment(**fields) for fields in state.get("deployments", [])]
        self.booted_name = state.get("booted")
        self.lock_file = root / RUN / "staged-deployment-locked"

    @property
    def booted(self):
        return next(d for d in self.deployments if d.name == self.booted_name)

    def tree(self, deployment):
        return self.root / "ostree/deploy" / deployment.osname / "deploy" / deployment.name

    def commit_tree(self, checksum):
        return self.root / "ostree/repo/commits" / checksum

    def stage(self, deployment, source, locked):
        """Makes a copy of the tree `source` the next to boot, in place of any other pending deployment."""
        version = cli.rpm_ostree_version()
        if locked and version < (2024, 6):
            self.lock_file.touch()
        if self.deployments[0].staged and version >= (2023, 10):
            self.lock_file.unlink(missing_ok=True)  # ostree does that from 2023.7.
        serials = [d.serial for d in self.deployments if d.checksum == deployment.checksum]
        deployment.serial = max(serials, default=-1) + 1
        deployment.staged, deployment.locked, deployment.pinned = True, locked and version >= (2024, 6), False
        shutil.rmtree(self.tree(deployment), ignore_errors=True)
        shutil.copytree(
            source, self.tree(deployment), symlinks=True, ignore=lambda top, _: ["etc"] * (top == str(source))
        )
        self.deployments = [deployment, *self.deployments[self.deployments.index(self.booted) :]]
        self.save()

    def save(self):
        (self.root / RUN).mkdir(exist_ok=True)
        if not self.deployments[0].staged:
            self.lock_file.unlink(missing_ok=True)
        state = {
            "commits": self.commits,
            "deployments": list(map(asdict, self.deployments)),
            "booted": self.booted_name,
        }
        draft = (self.root / STATE).with_suffix(".new")
        draft.write_text(json.dumps(state, indent=1))
        draft.replace(self.root / STATE)
        for tree in set(self.tree(self.booted).parent.iterdir()) - set(map(self.tree, self.deployments)):
            shutil.rmtree(tree)
