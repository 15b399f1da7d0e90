"""Deploying the in-cluster runner in the lab, and looking at what it did."""

import json

import yaml
from playbook import ROOT, Site, node_object, require_guests, sh

from lab.magnum import runner_image
from lab.nodes import NODES

OWN = "--namespace=gpuready-runner"


def mark(lab, name):
    return json.loads(node_object(lab, name)["metadata"].get("annotations", {}).get("gpuready.k8s/runner", "{}"))


def await_result(lab, name):
    try:
        lab.wait(lambda: mark(lab, name).get("result") not in (None, "started"), f"{name}'s result", 600)
    finally:
        print(lab.kubectl("logs", OWN, "--selector=job-name", "--tail=120", "--ignore-errors"))
    return mark(lab, name)


def take_away(lab, name):
    sh(lab, name, "systemctl stop kubelet")
    lab.kubectl("delete", "node", NODES[name].hostname)


def add(lab, name):
    sh(lab, name, "systemctl start kubelet")
    lab.await_ready(name)


def deploy(lab, folder, **more):
    require_guests(lab)
    variables = yaml.safe_load(lab.layout.inventory.read_text())["gpu_nodes"]["vars"] | lab.variables_for_pods
    variables |= {"gpu_runner_image": runner_image.NAME, "gpu_runner_schedule": "* * * * *"}
    run = Site(None, folder, playbook=ROOT / "runner.yml").run(**variables | more)
    assert run.status == 0, run
    lab.kubectl("apply", "--filename", folder / "gpu-report/gpuready-runner.yaml")


def visits(lab):
    found = json.loads(lab.kubectl("get", "pods", OWN, "--selector=job-name", "--output=json"))["items"]
    return {pod["metadata"]["name"]: pod for pod in found if pod["status"]["phase"] in ("Succeeded", "Failed")}


def visit(lab, name):
    """One more, without waiting for the schedule. Returns its log."""
    lab.kubectl("create", "job", name, OWN, "--from=cronjob/gpuready-runner")
    pod = lab.wait(lambda: next((pod for pod in visits(lab) if pod.startswith(name)), None), f"the visit {name}", 240)
    return lab.kubectl("logs", OWN, pod)
