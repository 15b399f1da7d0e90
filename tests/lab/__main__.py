"""The lab's command line."""

import argparse
import os
import signal
import sys

from lab import host
from lab.api import Lab
from lab.nodes import NODES
from lab.prepare import prepare
from lab.shell import LabError


def parse():
    parser = argparse.ArgumentParser(prog="python -m lab", description="A Kubernetes cluster of emulated GPU nodes.")
    commands = parser.add_subparsers(dest="action", required=True)
    commands.add_parser("prepare", help="download and build what the lab needs")
    up = commands.add_parser("up", help="start fresh nodes, in place of any that run")
    up.add_argument("nodes", nargs="+", choices=NODES, metavar="NODE")
    commands.add_parser("down", help="end the lab")
    execute = commands.add_parser("exec", help="run a command, or a shell, as root on a node")
    execute.add_argument("node", choices=NODES, metavar="NODE")
    execute.add_argument("command", nargs=argparse.REMAINDER)
    commands.add_parser("reboot", help="reboot a node and wait until it is Ready").add_argument(
        "node", choices=NODES, metavar="NODE"
    )
    launch = commands.add_parser("launch", help="boot a build VM's disk as a node with GPUs")
    launch.add_argument("node", choices=NODES, metavar="NODE")
    launch.add_argument("labels", nargs="*", metavar="KEY=VALUE")
    commands.add_parser("air-gap", help="make every download fail, until the lab ends")
    commands.add_parser("status", help="show the nodes; exits with 1 when the lab is down")
    return parser.parse_args()


def show(lab):
    if not lab.running:
        sys.exit("lab: down")
    rows = lab.kubectl("get", "nodes", "--no-headers").splitlines()
    states = dict(row.split()[:2] for row in rows)
    for node in lab.nodes:
        gpus = ", ".join(gpu.name for gpu in node.gpus) or "no GPU"
        print(f"{node.name:13} {node.hostname}  {states.get(node.hostname, 'Unknown'):9} {gpus}")
    print(f"inventory: {lab.layout.inventory}\nkubectl:   {lab.layout.kubectl}")


def main(options):
    lab = Lab()
    if options.action == "prepare":
        host.check()
        prepare()
    elif options.action == "up":
        lab.up(*options.nodes)
        show(lab)
    elif options.action == "down":
        lab.down()
    elif options.action == "exec":
        os.execvp("ssh", lab.ssh_command(options.node, *options.command))
    elif options.action == "air-gap":
        lab.faults.cut_off()
    elif options.action == "launch":
        lab.launch(options.node, dict(label.split("=", 1) for label in options.labels))
    elif options.action == "reboot":
        lab.reboot(options.node)
    else:
        show(lab)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main(parse())
    except LabError as error:
        sys.exit(f"lab: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
