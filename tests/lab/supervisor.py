"""The process that is the lab. It is PID 1 of its own PID, mount and network namespaces, so all ends with it."""

import json
import os
import socket
import sys
import threading
import time
import traceback
from pathlib import Path

from lab import control_plane, faults, network, servers
from lab.guest.machine import Guest
from lab.layout import Layout
from lab.namespace_machine import NamespaceMachine
from lab.nodes import NODES
from lab.openshift import cluster
from lab.operator import loop
from lab.operator.registry import Registry
from lab.servers import start


def run_boot(machine, power_cut):
    """Whether another follows."""
    process = machine.start()
    while process.poll() is None:
        if power_cut.exists():
            machine.cut_power(process)
            process.wait()
            power_cut.unlink()
            return True
        time.sleep(0.1)
    return machine.boots_again(process.returncode)


def run_node(layout, node, parts, lab_cgroups, old_kubernetes):
    layout.node(node.name).mkdir(parents=True)
    if node.guest:
        machine = Guest(layout, node, parts)
    else:
        machine = NamespaceMachine(layout, node, parts, lab_cgroups, old_kubernetes)
    while run_boot(machine, faults.switch(layout, faults.POWER_CUT, node.name)):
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
