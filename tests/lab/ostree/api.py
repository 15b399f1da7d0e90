"""The guest as a lab of its own, with no control plane."""

import contextlib
import json
import socket

from lab import host, real_programs
from lab.api import Lab
from lab.guest import qemu
from lab.ostree import base
from lab.ostree.machine import NODE
from lab.prepare import prepare
from lab.shell import write


class OstreeLab(Lab):
    slowness = 6

    def up(self):
        host.check()
        parts = {name: path for name, path in prepare().items() if name != "real"}
        parts |= {"ostree": base.prepare(), "qemu": qemu.prepare(), "rpm-ostree": real_programs.tree("rpm-ostree")}
        self._claim_folder()
        self.down()
        try:
            self._start([NODE], parts)
            self.await_ready(NODE.name)
        except BaseException:
            self.down()
            raise

    def await_ready(self, name):
        state = ("systemctl", "is-system-running", "--wait")
        self.wait(lambda: self.exec(name, *state, check=False).stdout == "running\n", f"{name} to be up")

    def reboot(self, name, command="systemctl reboot"):
        before = self.boot_id(name)
        self.exec(name, "sh", "-c", command, check=False)
        self.wait(lambda: self.boot_id(name) not in ("", before), f"{name} to reboot")
        self.await_ready(name)

    def _start(self, nodes, parts):
        layout = self.layout
        write(layout.access_log, "")
        with contextlib.ExitStack() as stack:
            names = ("api", "python", "mirror", "charts", NODE.name)
            listeners = {name: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for name in names}
            ports = {name: listener.getsockname()[1] for name, listener in listeners.items()}
            record = {"process": [0, None, None], "ports": ports, "cgroups": []}
            record["mirror"] = str(parts["mirror"] / "hosts")
            write(layout.record, json.dumps(record))
            self._write_access(nodes, ports, parts)
            descriptors = {name: listeners[name].fileno() for name in ("python", "mirror")}
            self._supervise("lab.ostree.machine", {"parts": parts, "listeners": descriptors, "port": ports[NODE.name]})
