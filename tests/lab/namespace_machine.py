"""A node in namespaces of the host's kernel, from one boot to the next."""

import itertools
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from lab import cgroups, distro, firmware, hardware, host, network
from lab.openshift.node import STORAGE
from lab.provision import provision
from lab.shell import LabError, write

# What standins/system/lib/systemd/systemd-shutdown exits with.
REBOOT, POWER_OFF = 133, 0
# A file in the folder of a build VM.
LAUNCHED = "launched"


def _storage(node):
    """Where the node has which of its folders. podman shares CRI-O's, as on a real node."""
    if node.crio:
        return {"containerd": STORAGE}
    return {"containerd": "var/lib/containerd", **({"podman": STORAGE} if node.ostree else {})}


class NamespaceMachine:
    def __init__(self, layout, node, parts, lab_cgroups, old_kubernetes):
        self._layout, self._node, self._images = layout, node, parts["images"]
        self._cgroups, self._boots = [Path(path, node.name) for path in lab_cgroups], itertools.count()
        network.connect(node, layout.node(node.name))
        provision(layout, node, parts, old_kubernetes)

    def start(self):
        node, folder = self._node, self._layout.node(self._node.name)
        for path in self._cgroups:
            cgroups.remove(path)
            cgroups.create(path)
        if node.build_vm and not (folder / LAUNCHED).exists():
            node = replace(node, gpus=())
        boot = distro.prepare_boot(folder / "root")
        certificates = firmware.certificates(self._layout, node.name) if node.secure_boot else []
        job = {
            "folder": folder,
            "hostname": node.hostname,
            "storage": _storage(node),
            "cgroups": self._cgroups,
            "images": self._images,
            "usr_layer": boot.usr_layer and boot.usr_layer.relative_to(folder / "root"),
            "usr_is_read_only": boot.usr_is_read_only,
            "state": hardware.initial_state(node, boot, next(self._boots), certificates),
        }
        write(folder / "boot.json", json.dumps(job, default=str))
        print(f"{node.name}: booting {boot.kernel}", flush=True)
        return subprocess.Popen([sys.executable, "-m", "lab.boot", json.dumps(job, default=str)])

    def cut_power(self, process):
        host.end(host.identify(process.pid))

    def boots_again(self, status):
        if status not in (REBOOT, POWER_OFF):
            raise LabError(f"the boot of {self._node.name} ended with status {status}")
        return status == REBOOT
