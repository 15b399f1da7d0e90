"""What the fault suite does before and after each fault."""

import json
from contextlib import contextmanager

from playbook import BUSYBOX, boots, create, is_cordoned, loaded_driver, node_object, pod_spec, sh

from lab.nodes import NODES

DRIVERS = {
    "fcos39": ("535.309.01", "550.163.01"),
    "fcos39-akmods": ("535.129.03", "560.35.03"),
    "rhel7": ("535.183.06", "550.127.08"),
    "vm": ("550.127.08", "550.163.01"),
}
UP = ("running", "degraded")
CONSENT = {"gpu_drain": True}


class Scenario:
    def __init__(self, lab, site):
        self.lab, self.site = lab, site

    def other_driver(self, node):
        """The variables for an upgrade or a downgrade, of a node that is installed first if need be."""
        if self.lab.exec(node, "nvidia-smi", check=False).returncode:
            self.site.run(gpu_driver_branch=535).expect(**{one.name: "proved" for one in self.lab.nodes})
        present = loaded_driver(self.lab, node)
        return {"gpu_driver_version": next(version for version in DRIVERS[node] if version != present), **CONSENT}

    def start(self, node, **variables):
        return self.site.start(f"--limit={node}", **variables)

    def fail(self, node, result="failed", **variables):
        """A run that must not succeed. Returns the node's part of the report."""
        return self.ended(self.start(node, **variables), node, result)

    def ended(self, process, node, result="failed"):
        report = self.site.finish(process).expect(**{node: result}).nodes[node]
        if is_cordoned(self.lab, node):
            assert any("It stays cordoned: " in notice for notice in report["notices"]), report
        return report

    def fails_before_the_drain(self, node, result="failed", **variables):
        """Returns the cause."""
        state = "rpm -qa | sort; cat /etc/yum.repos.d/*"
        before = boots(self.lab, node), sh(self.lab, node, state)
        report = self.fail(node, result, **variables)
        assert not any(step["done"] for step in report["steps"] if step["phase"] == "activate")
        assert (boots(self.lab, node), sh(self.lab, node, state)) == before
        return (report["failure"] or report["blockers"][0])["cause"]

    def await_reboot(self, node):
        """One that a killed run may have asked for."""
        state = ("systemctl", "is-system-running", "--wait")
        self.lab.wait(lambda: self.lab.exec(node, *state, check=False).stdout.strip() in UP, f"{node} to be up")

    @contextmanager
    def switched(self, node, name, text=""):
        sh(self.lab, node, f"echo {text} >/etc/lab/{name}")
        try:
            yield
        finally:
            sh(self.lab, node, f"rm /etc/lab/{name}")

    def check_ordinary_pods(self):
        """On every node, cordoned or not."""
        names = []
        for node in self.lab.nodes:
            self.lab.await_ready(node.name)
            spec = {**pod_spec(node.name, ["true"], image=BUSYBOX), "nodeName": node.hostname, "restartPolicy": "Never"}
            pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "plain-"}, "spec": spec}
            names.append(create(self.lab, pod))
        self.lab.kubectl(
            "wait", "--for=jsonpath={.status.phase}=Succeeded", f"--timeout={90 * self.lab.slowness}s", *names
        )
        self.lab.kubectl("delete", *names)

    def recover(self, node, **variables):
        """What must hold after any fault: pods start everywhere, and the next run converges and leaves no trace."""
        self.check_ordinary_pods()
        self.converge(node, **variables)

    def converge(self, node, **variables):
        self.site.run(f"--limit={node}", **variables).expect(**{node: "proved"})
        self.check_settled(node, **variables)

    def check_settled(self, node, **variables):
        assert self.site.run(f"--limit={node}", **variables).expect(**{node: "proved"}).changed == 0
        assert loaded_driver(self.lab, node) == variables.get("gpu_driver_version", loaded_driver(self.lab, node))
        found = node_object(self.lab, node)
        ours = [key for key in found["metadata"]["annotations"] if "gpuready" in key or "scale-down" in key]
        assert (found["spec"].get("unschedulable"), ours) == (None, ["gpuready.k8s/proof"])
        journal = json.loads(
            sh(self.lab, node, "test ! -e /var/lib/gpuready/lock.json; cat /var/lib/gpuready/journal.json")
        )
        assert [journal[key] for key in ("pending", "pinned", "transaction")] == [None] * 3
        if NODES[node].ostree:
            assert sh(self.lab, node, "systemctl is-active zincati") == "active"
