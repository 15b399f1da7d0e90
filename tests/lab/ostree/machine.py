"""The process that runs the guest and serves its controller. It is PID 1 of its own PID and mount namespaces."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from lab import network, servers
from lab.guest import qemu
from lab.layout import Layout
from lab.nodes import T4, Node
from lab.ostree import disk, loader
from lab.provision import provision
from lab.shell import run

_DISK = "disk.raw"
_REPOSITORIES = ("dl.fedoraproject.org", "fedoraproject-updates-archive.fedoraproject.org")


class _Guest(Node):
    layers = ()  # Those are for Debian 12.


NODE = _Guest("fcos39", "fcos39", "2.38", (T4,), kubelet=False)


def _copy_repositories(root, hosts):
    """The guest can open no connection."""
    (root / "var/mirror").mkdir()
    run("cp", "--archive", *(hosts / name for name in _REPOSITORIES), root / "var/mirror")
    for path in root.glob("etc/yum.repos.d/*"):
        path.write_text(path.read_text().replace("https://", "file:///var/mirror/"))


def main(layout, job):
    os.umask(0o022)
    parts, folder = {name: Path(path) for name, path in job["parts"].items()}, layout.node(NODE.name)
    hosts = parts["mirror"] / "hosts"
    for name, served in (("python", parts["python"]), ("mirror", hosts)):
        servers.start(servers.serve_files, socket.socket(fileno=job["listeners"][name]), served, layout)
    folder.mkdir(parents=True)
    provision(layout, NODE, parts | {"base": parts["ostree"] / "root"}, old_kubernetes=False)
    _copy_repositories(folder / "root", hosts)
    disk.make(folder / _DISK, folder / "root", NODE, parts)
    (folder / "console").symlink_to(layout.logs / f"{NODE.name}-console.log")
    forward = f"hostfwd=tcp:127.0.0.1:{job['port']}-{network.address(NODE)}:22"
    card = ["-netdev", f"user,id=lab,restrict=on,net={network.GATEWAY}/24,{forward}"]
    card += ["-device", "virtio-net-pci,netdev=lab,romfile="]
    while True:
        print(f"{NODE.name}: booting", flush=True)
        command = [*qemu.command(parts["qemu"], "console", _DISK), *card, *loader.boot_options(folder, _DISK)]
        subprocess.run(command, cwd=folder, check=True)


if __name__ == "__main__":
    main(Layout(sys.argv[1]), json.loads(sys.argv[2]))
