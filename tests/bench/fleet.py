"""A prepared fleet without kubelets: copies of the disk and of the cluster's objects of one node that is proved."""

import json
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

from playbook import node_object, sh

from lab.nodes import NODES

TEMPLATE = "debian"
_MARK = "/var/tmp/before-install"
_MOUNTED = ("/sys", "/proc", "/dev", "/run", "/var/lib/kubelet", "/var/lib/containerd")
_OWN = ("/var/log", "/var/tmp", "/tmp", "/home", "/root", "/var/lib/lab", "/var/lib/systemd", "/var/lib/cni")
_PROOF = "gpuready.k8s/proof"


def mark(lab):
    """What changes on the template from now on is copied."""
    sh(lab, TEMPLATE, f"touch {_MARK}")


def _copy_disk(lab, names):
    pruned = " -o ".join(f"-path {path}" for path in (*_MOUNTED, *_OWN))
    script = f"find / -xdev \\( {pruned} \\) -prune -o -cnewer {_MARK} -print0 | tar -cP --null --no-recursion -T -"
    disk, plugins_spec = (
        subprocess.check_output(lab.ssh_command(TEMPLATE, "sh", "-c", each)) for each in (script, "tar -cP /run/cdi")
    )

    def copy(name):
        subprocess.run(lab.ssh_command(name, "tar", "-xP"), input=disk, check=True)
        lab.reboot(name)
        sh(lab, name, "systemctl start gpuready-devices nvidia-persistenced")
        subprocess.run(lab.ssh_command(name, "tar", "-xP", "--skip-old-files"), input=plugins_spec, check=True)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(copy, names))


def twin(model, name, boot_id, system_uuid, machine_id):
    """The Node `model`, as another machine."""
    found = deepcopy(model)
    labels, notes = (found["metadata"][key] for key in ("labels", "annotations"))
    proof = json.loads(notes[_PROOF])
    proof["key"]["boot_id"] = boot_id
    found["metadata"] = {
        "name": name,
        "labels": labels | {"kubernetes.io/hostname": name},
        "annotations": notes | {_PROOF: json.dumps(proof)},
    }
    found["status"]["nodeInfo"] |= {"bootID": boot_id, "systemUUID": system_uuid, "machineID": machine_id}
    return found


def _send(lab, objects, *verb):
    lab.kubectl(*verb, "--filename=-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))


def _start_pods(lab, count):
    """As their kubelets would report the DaemonSets' pods."""

    def all_pods():
        found = json.loads(lab.kubectl("get", "pods", "--namespace=gpuready", "--output=json"))["items"]
        return len(found) == 2 * (count + 1) and all(pod["spec"].get("nodeName") for pod in found) and found

    pods = lab.wait(all_pods, "the fleet's pods")
    real = [pod for pod in pods if pod["spec"]["nodeName"] == NODES[TEMPLATE].hostname]
    statuses = {pod["metadata"]["generateName"]: pod["status"] for pod in real}
    running = [pod | {"status": statuses[pod["metadata"]["generateName"]]} for pod in pods if pod not in real]
    _send(lab, running, "replace", "--subresource=status")


def multiply(lab, names):
    _copy_disk(lab, names)
    model, identity = node_object(lab, TEMPLATE), "/proc/sys/kernel/random/boot_id /sys/class/dmi/id/product_uuid"
    twins = [twin(model, NODES[n].hostname, *sh(lab, n, f"cat {identity} /etc/machine-id").split()) for n in names]
    _send(lab, twins, "create")
    _start_pods(lab, len(names))


def pad(lab, total):
    """Add Nodes that are as large as the others, and get no pods."""
    model = node_object(lab, TEMPLATE)
    del model["metadata"]["labels"]["gpuready.k8s/device-plugin"]
    missing = total - len(lab.kubectl("get", "nodes", "--output=name").split())
    _send(lab, [twin(model, f"other-{n}", *(str(uuid.uuid4()) for _ in "abc")) for n in range(missing)], "create")
