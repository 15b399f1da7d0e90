"""The process that is the lab. It is PID 1 of its own PID, mount and network namespaces, so all ends with it."""

import itertools
import json
import os
import socket
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

from lab import cgroups, control_plane, distro, faults, firmware, hardware, host, network, servers
from lab.layout import Layout
from lab.nodes import NODES
from lab.openshift import cluster
from lab.openshift.node import STORAGE
from lab.operator import loop
from lab.operator.registry import Registry
from lab.provision import provision
from lab.servers import start
from lab.shell import LabError, write

# What standins/system/lib/systemd/systemd-shutdown exits with.
REBOOT, POWER_OFF = 133, 0


def run_boot(job, power_cut):
    process = subprocess.Popen([sys.executable, "-m", "lab.boot", json.dumps(job, default=str)])
    while process.poll() is None:
        if power_cut.exists():
            host.end(host.identify(process.pid))
            process.wait()
            power_cut.unlink()
            return REBOOT
        time.sleep(0.1)
    return process.returncode


def storage(node):
    """Where the node has which of its folders. podman shares CRI-O's, as on a real node."""
    if node.crio:
        return {"containerd": STORAGE}
    return {"containerd": "var/lib/containerd", **({"podman": STORAGE} if node.ostree else {})}


def run_node(layout, node, parts, lab_cgroups, old_kubernetes):
    folder = layout.node(node.name)
    folder.mkdir(parents=True)
    network.connect(node, folder)
    provision(layout, node, parts, old_kubernetes)
    own_cgroups = [Path(path, node.name) for path in lab_cgroups]
    for boot_number in itertools.count():
        for path in own_cgroups:
            cgroups.remove(path)
            cgroups.create(path)
        boot = distro.prepare_boot(folder / "root")
        certificates = firmware.certificates(layout, node.name) if node.secure_boot else []
        job = {
            "folder": folder,
            "hostname": node.hostname,
            "storage": storage(node),
            "cgroups": own_cgroups,
            "images": parts["images"],
            "usr_layer": boot.usr_layer and boot.usr_layer.relative_to(folder / "root"),
            "state": hardware.initial_state(node, boot, boot_number, certificates),
        }
        write(folder / "boot.json", json.dumps(job, default=str))
        print(f"{node.name}: booting {boot.kernel}", flush=True)
        status = run_boot(job, faults.switch(layout, faults.POWER_CUT, node.name))
        if status == POWER_OFF:
            return
        if status != REBOOT:
            raise LabError(f"the boot of {node.name} ended with status {status}")
        while faults.switch(layout, faults.STAYS_OFF, node.name).exists():
            time.sleep(0.1)


def end_lab(failure):
    traceback.print_exception(failure.exc_value)
    sys.stderr.flush()
    os._exit(1)


def main(layout, job):
    threading.excepthook = end_lab
    os.umask(0o022)
    parts = {name: Path(path) for name, path in job["parts"].items()}
    listeners = {name: socket.socket(fileno=number) for name, number in job["listeners"].items()}
    network.create_bridge()
    registry = Registry(*(parts[name] for name in ("containers", "registry") if name in parts))
    hosts = parts["mirror"] / "hosts"
    for port, pki in ((80, None), (443, layout.pki)):
        listener = socket.create_server((network.GATEWAY, port))
        start(servers.serve_files, listener, hosts, layout, by_host=True, pki=pki, registry=registry)
    start(servers.serve_files, listeners.pop("python"), parts["python"], layout)
    start(servers.serve_files, listeners.pop("mirror"), hosts, layout)
    start(servers.forward, listeners.pop("api"), (network.GATEWAY, network.API_PORT))
    start(servers.forward, socket.create_server((network.API_SERVICE, 443)), (network.GATEWAY, network.API_PORT))
    for name, folder in (("mirror", hosts), ("python", parts["python"])):
        start(servers.serve_files, socket.create_server((network.GATEWAY, network.POD_PORTS[name])), folder, layout)
    if "charts" in parts:
        start(servers.serve_files, listeners.pop("charts"), parts["charts"], layout)
    nodes = [NODES[name] for name in listeners]
    old_kubernetes = any(node.needs_old_kubernetes for node in nodes)
    for name, listener in listeners.items():
        start(
            servers.forward, listener, (network.address(NODES[name]), 22), faults.switch(layout, faults.UNPLUGGED, name)
        )
        start(run_node, layout, NODES[name], parts, job["cgroups"], old_kubernetes)
    if openshift_nodes := [node for node in nodes if node.crio]:
        start(cluster.run, layout, openshift_nodes, start)
    if "registry" in parts:
        start(loop.run, layout, nodes, registry)
    control_plane.run(
        layout,
        parts["kubernetes"] / "env/bin",
        openshift=bool(openshift_nodes),
        has_kubelets=all(node.kubelet for node in nodes),
    )


if __name__ == "__main__":
    main(Layout(sys.argv[1]), json.loads(sys.argv[2]))
