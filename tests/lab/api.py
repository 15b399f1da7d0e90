"""The lab as tests and the command line use it."""

import contextlib
import hashlib
import json
import shlex
import shutil
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from lab import cgroups, conda, containers, credentials, firmware, host, network
from lab.distro import nvidia, runfile
from lab.faults import Faults
from lab.guest import qemu
from lab.layout import SOURCE, Layout
from lab.magnum import cluster_api, heat
from lab.magnum.cloud import Cloud
from lab.namespace_machine import LAUNCHED
from lab.nodes import NODES
from lab.openshift import machine_config
from lab.operator import loop
from lab.operator.helpers import Operator
from lab.operator.prepare import HELM
from lab.prepare import CHECKSUMS, FINGERPRINTS, prepare
from lab.shell import LabError, run, write

# What `down` removes from the lab's folder. The logs stay until the next `up`.
STATE = (
    "nodes",
    "cloud",
    "faults",
    "etcd",
    "pki",
    "ssh",
    "helm",
    "bin/kubectl",
    "bin/helm",
    "inventory.yml",
    "kubeconfig",
    "audited-kubeconfig",
    "lab.json",
)
# What the controller downloads itself. Nodes reach the same files under the real host names.
CONTROLLER_MIRRORS = {
    "driver_archives": runfile.ARCHIVES,
    "driver_redist": runfile.REDIST,
    "toolkit_files": nvidia.TOOLKIT,
}


class Lab:
    """The lab in `folder`, running or not. `layout` has the paths of its inventory, kubeconfig and logs."""

    def __init__(self, folder=None):
        self.layout = Layout(folder)
        self.operator = Operator(self)
        self.faults = Faults(self)
        self.cloud = Cloud(self.layout.folder / "cloud")
        self._supervisor = None

    @property
    def running(self):
        return self.layout.record.exists() and host.alive(self._record()["process"])

    @property
    def nodes(self):
        return [NODES[name] for name in self._record()["ports"] if name in NODES] if self.running else []

    @property
    def slowness(self):
        """By how much deadlines stretch."""
        return 6 if any(node.guest for node in self.nodes) else 1

    @property
    def mirror(self):
        """The folder with HOST/PATH of every download. All labs share it, so do not change it."""
        return Path(self._record()["mirror"])

    @property
    def mirror_url(self):
        """Where the controller finds that folder."""
        return f"http://127.0.0.1:{self._record()['ports']['mirror']}"

    @property
    def variables_for_pods(self):
        """Those that differ from the inventory's for a controller that runs in a pod."""
        mirror, python = (f"http://{network.GATEWAY}:{network.POD_PORTS[name]}" for name in ("mirror", "python"))
        mirrors = {name: f"{mirror}/{path}" for name, path in CONTROLLER_MIRRORS.items()}
        return {"gpu_mirrors": mirrors, "gpu_python_url": f"{python}/{conda.PYTHON_ARCHIVE}"}

    def resize(self, *names):
        """Have Magnum report these running nodes as its cluster's workers."""
        nodes = [NODES[name] for name in names]
        heat.register(self.cloud, self.layout, nodes, self._record()["ports"]["api"], "UPDATE_COMPLETE")

    def up(self, *names):
        """Start fresh nodes in place of any that run, and return when all are Ready."""
        if unknown := [name for name in names if name not in NODES]:
            raise LabError(f"there is no node {', '.join(unknown)}; choose from {', '.join(NODES)}")
        host.check()
        nodes = [NODES[name] for name in dict.fromkeys(names)]
        parts = prepare(nodes)
        self._claim_folder()
        self.down()
        try:
            self._start(nodes, parts)
            for name in names:
                self.wait(partial(self._ready, name), f"{name} to be Ready", 180)
            for node in (node for node in nodes if node.cluster_api):
                cluster_api.mark(self, node)
            self.wait(lambda: self._get("serviceaccount", "default"), "the controller manager")
            if "registry" in parts:
                self.wait((self.layout.logs / loop.READY).exists, "the operator's catalog")
        except BaseException:
            self.down()
            raise

    def down(self):
        if not self.layout.record.exists():
            return
        host.check()
        record = self._record()
        self.cloud.down()
        host.end(record["process"])
        if self._supervisor:
            self._supervisor.wait()
        for path in record["cgroups"]:
            cgroups.remove(Path(path))
        for path in (self.layout.folder / name for name in STATE):
            if path.is_dir():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)

    def ssh_command(self, name, *command, user="root"):
        if name not in [node.name for node in self.nodes]:
            raise LabError(f"{name} is not running; start it with `up {name}`")
        options = ["-i", str(self.layout.ssh / "key"), *credentials.ssh_options(self.layout), "-o", "BatchMode=yes"]
        target = ["-p", str(self._record()["ports"][name]), f"{user}@127.0.0.1"]
        return ["ssh", *options, *target, *([shlex.join(map(str, command))] if command else [])]

    def exec(self, name, *command, input="", check=True, user="root"):
        """Run a command on a node and return the CompletedProcess."""
        ssh = self.ssh_command(name, *command, user=user)
        result = subprocess.run(ssh, input=input, capture_output=True, text=True, check=False)
        if check and result.returncode:
            raise LabError(f"{name}: {ssh[-1]} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
        return result

    def kubectl(self, *arguments, input=""):
        """Return the output of a kubectl command that must succeed."""
        return run(self.layout.kubectl, *arguments, input=input)

    def audited_requests(self):
        """`VERB URL` of each request that was made with `layout.audited_kubeconfig`."""
        lines = self.layout.audit_log.read_text().splitlines() if self.layout.audit_log.exists() else []
        return ["{verb} {requestURI}".format(**json.loads(line)) for line in lines]

    def watch(self, *arguments):
        """A running `kubectl get --watch`, which the caller ends."""
        return subprocess.Popen([self.layout.kubectl, "get", "--watch", *arguments], stdout=subprocess.PIPE, text=True)

    def await_definition(self, name):
        """`kubectl wait` fails on a definition that is so new that its conditions are null."""

        def is_established():
            conditions = json.loads(self.kubectl("get", name, "--output=json"))["status"].get("conditions") or []
            return any((one["type"], one["status"]) == ("Established", "True") for one in conditions)

        self.wait(is_established, f"{name} to be established")

    def boot_id(self, name):
        """Empty while the node does not answer."""
        return self.exec(name, "cat", "/proc/sys/kernel/random/boot_id", check=False).stdout.strip()

    def await_ready(self, name):
        """In whatever boot it is in."""
        self.wait(lambda: (boot_id := self.boot_id(name)) and self._ready(name, boot_id), f"{name} to be Ready")

    def reboot(self, name):
        """Return when the node is Ready in its new boot."""
        before = self.boot_id(name)
        self.exec(name, "systemctl", "reboot", check=False)
        self.wait(lambda: self.boot_id(name) not in ("", before), f"{name} to reboot")
        self.await_ready(name)

    def launch(self, name, labels):
        """Boot a build VM's disk as a new node, with its GPUs and these labels. Returns when it is Ready."""
        if not NODES[name].build_vm:
            raise LabError(f"{name} is no build VM")
        flags = " ".join(f"--node-labels={key}={value}" for key, value in labels.items())
        self.exec(name, "tee", "--append", "/etc/sysconfig/kubelet", input=f"LAB_FLAGS={flags}\n")
        self.exec(name, "systemctl", "enable", "kubelet", "lab-images")
        write(self.layout.node(name) / LAUNCHED, "")
        self.reboot(name)

    def enrol(self, name, certificate):
        """Add a certificate, in DER bytes, to the Machine Owner Keys of a node with Secure Boot, from its next boot."""
        if not NODES[name].secure_boot:
            raise LabError(f"{name} has no Secure Boot")
        if not certificate.startswith(b"\x30\x82"):
            raise LabError("the certificate is not in DER")
        folder = firmware.enrolled(self.layout, name)
        folder.mkdir(exist_ok=True)
        (folder / f"{hashlib.sha256(certificate).hexdigest()}.der").write_bytes(certificate)

    def wait(self, condition, what, seconds=120):
        """Return the first true result of `condition()`."""
        seconds *= self.slowness
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            if not self.running:
                raise LabError(f"the lab has ended:\n{(self.layout.logs / 'supervisor.log').read_text()[-3000:]}")
            if time.monotonic() > deadline:
                raise LabError(f"waited {seconds} s for {what}; the logs are in {self.layout.logs}")
            time.sleep(0.5)
        return result

    def _record(self):
        return json.loads(self.layout.record.read_text())

    def _get(self, kind, name):
        try:
            return json.loads(self.kubectl("get", kind, name, "--output=json", "--request-timeout=5s"))
        except LabError:
            return None

    def _ready(self, name, boot_id=None):
        if not (NODES[name].kubelet or (self.layout.node(name) / LAUNCHED).exists()):
            return self.exec(name, "systemctl", "is-active", "containerd", check=False).returncode == 0
        node = self._get("node", NODES[name].hostname)
        if not node or boot_id not in (None, node["status"]["nodeInfo"]["bootID"]):
            return False
        if NODES[name].crio and machine_config.STATE not in node["metadata"].get("annotations", {}):
            return False
        taints = {taint["key"] for taint in node["spec"].get("taints", [])}
        conditions = {condition["type"]: condition["status"] for condition in node["status"]["conditions"]}
        return conditions["Ready"] == "True" and "node.kubernetes.io/not-ready" not in taints

    def _claim_folder(self):
        """`down` deletes by name, so the folder must not be someone else's."""
        marker = self.layout.folder / ".gpuready-lab"
        taken = [name for name in (*STATE, "logs") if (self.layout.folder / name).exists()]
        if taken and not marker.exists():
            raise LabError(f"{self.layout.folder} is not a lab's folder but has {taken[0]}; choose another one")
        write(marker, "")

    def _start(self, nodes, parts):
        layout = self.layout
        shutil.rmtree(layout.logs, ignore_errors=True)
        write(layout.access_log, "")
        with contextlib.ExitStack() as stack:
            names = (
                "api",
                "python",
                "mirror",
                *(["charts"] if "charts" in parts else []),
                *(node.name for node in nodes),
            )
            listeners = {name: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for name in names}
            ports = {name: listener.getsockname()[1] for name, listener in listeners.items()}
            lab_cgroups = cgroups.locate("gpuready-" + hashlib.sha256(bytes(layout.folder)).hexdigest()[:8])
            record = {"process": [0, None, None], "ports": ports, "cgroups": lab_cgroups}
            record["mirror"] = parts["mirror"] / "hosts"
            write(layout.record, json.dumps(record, default=str))
            for path in lab_cgroups:
                cgroups.remove(path)
                cgroups.create_parent(path)
            self._write_access(nodes, ports, parts)

            descriptors = {name: listener.fileno() for name, listener in listeners.items()}
            job = {"parts": parts, "listeners": descriptors, "cgroups": lab_cgroups}
            self._supervise("lab.supervisor", job, "--net")

    def _supervise(self, module, job, *namespaces):
        """Start the process that everything else descends from, with the job's listening sockets."""
        layout = self.layout
        isolated = ("unshare", "--mount", *namespaces, "--pid", "--fork", "--kill-child", "--mount-proc")
        with open(layout.logs / "supervisor.log", "a") as log:
            self._supervisor = subprocess.Popen(
                [*isolated, sys.executable, "-m", module, layout.folder, json.dumps(job, default=str)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                cwd=SOURCE.parent,
                env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C.UTF-8", qemu.VARIABLE: qemu.accelerator()},
                pass_fds=job["listeners"].values(),
                start_new_session=True,
            )
        write(layout.record, json.dumps(self._record() | {"process": host.identify(self._supervisor.pid)}))

    def _write_access(self, nodes, ports, parts):
        layout = self.layout
        mirrors = [path.name for path in (parts["mirror"] / "hosts").iterdir()]
        credentials.create_certificates(layout, mirrors + containers.REGISTRIES)
        credentials.create_tokens(layout, nodes)
        credentials.create_ssh_keys(layout, {node.name: ports[node.name] for node in nodes})
        for path, user in ((layout.kubeconfig, "admin"), (layout.audited_kubeconfig, credentials.AUDITED)):
            write(path, credentials.kubeconfig(layout, user, f"127.0.0.1:{ports['api']}"), 0o600)
        kubectl = [parts["kubernetes"] / "env/bin/kubectl", "--kubeconfig", layout.kubeconfig]
        kubectl += ["--cache-dir", layout.pki / "kubectl-cache"]
        write(layout.kubectl, f'#!/bin/sh\nexec {shlex.join(map(str, kubectl))} "$@"\n', 0o755)
        variables = {
            "gpu_kubeconfig": str(layout.kubeconfig),
            "gpu_python_url": f"http://127.0.0.1:{ports['python']}/{conda.PYTHON_ARCHIVE}",
            "gpu_python_sha256": (parts["python"] / "sha256").read_text(),
            "gpu_key_fingerprints": json.loads((parts["mirror"] / FINGERPRINTS).read_text()),
            "gpu_checksums": json.loads((parts["mirror"] / CHECKSUMS).read_text()),
            "gpu_mirrors": {name: f"{self.mirror_url}/{path}" for name, path in CONTROLLER_MIRRORS.items()},
        }
        if "charts" in parts:
            variables["gpu_mirrors"]["operator_charts"] = f"http://127.0.0.1:{ports['charts']}"
            homes = (f"HELM_{kind}_HOME={layout.folder / 'helm'}" for kind in ("CACHE", "CONFIG", "DATA"))
            helm = [
                "env",
                *homes,
                f"KUBECONFIG={layout.kubeconfig}",
                f"KUBECACHEDIR={layout.folder / 'helm'}",
                str(HELM),
            ]
            write(layout.helm, f'#!/bin/sh\nexec {shlex.join(helm)} "$@"\n', 0o755)
        if workers := [node for node in nodes if node.magnum]:
            self.cloud.up()
            heat.register(self.cloud, layout, workers, ports["api"])
            variables |= heat.access(self.cloud, layout, workers[0], ports[workers[0].name])
        elif workers := [node for node in nodes if node.cluster_api]:
            self.cloud.up()
            variables |= cluster_api.register(self.cloud, layout, workers, ports["api"])
        credentials.write_inventory(layout, nodes, ports, variables)
