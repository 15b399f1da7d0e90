"""An API server that is away or refuses, pods that will not leave, proofs that cannot run, and healers."""

import json

import pytest
from flaky_api import flaky_api
from playbook import BUSYBOX, create, deploy, deployments, is_cordoned, loaded_driver, pod_spec, pods_of, read_until

from lab.nodes import NODES

pytestmark = pytest.mark.lab
NODE = "fcos39"
LAB_NODES = (NODE,)
HOSTNAME = NODES[NODE].hostname
MACHINES = "machine.openshift.io"


def test_the_api_server_restarts_with_the_node_that_hosts_it(lab, scenario):
    variables = scenario.other_driver(NODE)
    lab.kubectl("label", "node", HOSTNAME, "node-role.kubernetes.io/control-plane=")
    process = scenario.start(NODE, **variables)
    read_until(process, f"{NODE}: Reboot")
    with lab.faults.api_down():
        read_until(process, "waiting for the Kubernetes API")
    scenario.ended(process, NODE, "proved")
    scenario.recover(NODE, **variables)


def test_the_api_server_stays_away(lab, scenario):
    variables = scenario.other_driver(NODE)
    lab.kubectl("label", "node", HOSTNAME, "node-role.kubernetes.io/control-plane-")
    process = scenario.start(NODE, **variables, gpu_api_timeout=2)
    read_until(process, f"{NODE}: Reboot")
    with lab.faults.api_down():
        report = scenario.site.finish(process).expect(fcos39="failed").nodes[NODE]
    assert any("It stays cordoned: the Kubernetes API" in notice for notice in report["notices"])
    scenario.recover(NODE, **variables)


def test_the_api_server_answers_409_and_429(lab, scenario):
    variables = scenario.other_driver(NODE)
    with flaky_api(lab, scenario.site.folder / "config") as refusals:
        scenario.fail(NODE, "proved", **variables, gpu_kubeconfig="config")
    assert min(refusals[409], refusals[429]) >= 3
    scenario.recover(NODE, **variables)


def test_a_disruption_budget_that_never_allows_the_drain(lab, scenario):
    variables, protected = scenario.other_driver(NODE), deploy(lab, "database", NODE)
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "database"}}}
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "b"}, "spec": spec}
    name = create(lab, budget)
    report = scenario.fail(NODE, **variables, gpu_drain_timeout=3)
    assert ("default/database-" in report["failure"]["cause"], report["rollback"]) == (True, None)
    assert (pods_of(lab, "database"), is_cordoned(lab, NODE)) == (protected, False)
    lab.kubectl("delete", name)
    scenario.recover(NODE, **variables)
    lab.kubectl("delete", "deployment/database", "--cascade=foreground")


def test_a_pod_in_a_terminating_namespace(lab, scenario):
    """Its controller begins to delete what it holds only after five seconds, and evictions get a 403 meanwhile."""
    variables = scenario.other_driver(NODE)
    lab.kubectl("create", "namespace", "ending")
    lab.wait(lambda: "default" in lab.kubectl("--namespace=ending", "get", "serviceaccounts"), "its account")
    spec = pod_spec(NODE, ["sleep", "9999"], image=BUSYBOX) | {"terminationGracePeriodSeconds": 1}
    create(lab, {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "last", "namespace": "ending"}, "spec": spec})
    process = scenario.start(NODE, **variables, gpu_drain_force=True)
    read_until(process, f"{NODE}: Keep autoscalers")
    lab.kubectl("delete", "namespace", "ending", "--wait=false")
    scenario.ended(process, NODE, "proved")


def test_a_gpu_job_is_waited_for(lab, scenario):
    variables = scenario.other_driver(NODE) | {"gpu_drain": False}
    spec = pod_spec(NODE, ["sh", "-c", "until [ -e /tmp/end ]; do sleep 1; done"], 1, BUSYBOX) | {
        "restartPolicy": "Never"
    }
    job = create(lab, {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "job"}, "spec": spec})
    lab.kubectl("wait", "--for=condition=Ready", job)
    assert "default/job still running" in scenario.fail(NODE, **variables, gpu_job_timeout=2)["failure"]["cause"]
    process = scenario.start(NODE, **variables, gpu_job_timeout=60)
    lab.wait(lambda: is_cordoned(lab, NODE), "the cordon")
    lab.kubectl("exec", job, "--", "touch", "/tmp/end")
    scenario.ended(process, NODE, "proved")
    assert lab.kubectl("get", job, "--output=jsonpath={.status.phase}") == "Succeeded"
    lab.kubectl("delete", job)


def test_every_gpu_busy(lab, scenario):
    variables = scenario.other_driver(NODE)
    labels = {"app": "miner"}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(NODE, ["sleep", "9999"], 1, BUSYBOX)}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    name = create(lab, {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "miner"}, "spec": spec})
    lab.kubectl("rollout", "status", name, "--timeout=60s")
    report = scenario.fail(NODE, "inconclusive", **variables)
    assert "All its GPUs are in use" in report["failure"]["cause"]
    assert (report["rollback"], is_cordoned(lab, NODE)) == (None, False)
    assert loaded_driver(lab, NODE) == variables["gpu_driver_version"]
    assert [one["pinned"] for one in deployments(lab, NODE)] == [False, True]
    lab.kubectl("delete", name, "--cascade=foreground")
    scenario.recover(NODE, **variables)


def test_a_proof_image_that_cannot_be_pulled(lab, scenario):
    variables = scenario.other_driver(NODE)
    nowhere = {"gpu_proof_image": "127.0.0.1:1/nowhere:1", "gpu_proof_timeout": 25}
    failure = scenario.fail(NODE, **variables, **nowhere)["failure"]
    assert (failure["step"], "cannot pull" in failure["cause"]) == ("images.fetch", True)
    assert loaded_driver(lab, NODE) != variables["gpu_driver_version"]
    scenario.recover(NODE, **variables)


def test_the_only_node_hosts_a_webhook_that_all_pods_need(lab, scenario):
    """The webhook is one that never answers, and it goes when its pod could have come back."""
    variables = scenario.other_driver(NODE)
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    hook = {"name": "policy.example.org", "clientConfig": {"url": "https://127.0.0.1:1"}, "rules": [rule]}
    hook |= {"sideEffects": "None", "admissionReviewVersions": ["v1"]}
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    name = create(lab, {**head, "metadata": {"name": "policy"}, "webhooks": [hook]})
    process = scenario.start(NODE, **variables)
    read_until(process, "uncordoning before the proof")
    lab.wait(lambda: not is_cordoned(lab, NODE), "the uncordon")
    lab.kubectl("delete", name)
    scenario.ended(process, NODE, "proved")


def define(lab, kind):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}]
    spec = {"group": MACHINES, "scope": "Namespaced", "names": {"kind": kind, "plural": f"{kind.lower()}s"}}
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    name = create(
        lab, {**head, "metadata": {"name": f"{kind.lower()}s.{MACHINES}"}, "spec": {**spec, "versions": versions}}
    )
    lab.await_definition(name)


def test_healers_are_paused_while_it_is_out(lab, scenario):
    def paused():
        checks = json.loads(lab.kubectl("get", "machinehealthchecks", "--output=json"))["items"]
        healer = lab.kubectl("--namespace=kube-system", "get", "daemonset/magnum-auto-healer", "--output=yaml")
        notes = {one["metadata"]["name"]: one["metadata"].get("annotations", {}) for one in checks}
        return [name for name in notes if "cluster.x-k8s.io/paused" in notes[name]], "paused-for" in healer

    variables, head = scenario.other_driver(NODE), {"apiVersion": f"{MACHINES}/v1beta1"}
    for kind in ("Machine", "MachineHealthCheck"):
        define(lab, kind)
    create(lab, {**head, "kind": "Machine", "metadata": {"name": "m", "labels": {"pool": "gpu"}}})
    for name, pool in (("gpu", "gpu"), ("other", "cpu"), ("theirs", "gpu")):
        spec = {"selector": {"matchLabels": {"pool": pool}}, "unhealthyConditions": [{"type": "Ready"}]}
        create(lab, {**head, "kind": "MachineHealthCheck", "metadata": {"name": name}, "spec": spec})
    lab.kubectl("annotate", "machinehealthcheck/theirs", "cluster.x-k8s.io/paused=")
    labels = {"k8s-app": "magnum-auto-healer"}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(NODE, ["sleep", "9999"], image=BUSYBOX)}
    spec, metadata = {"selector": {"matchLabels": labels}, "template": template}, {"namespace": "kube-system"}
    metadata["name"] = "magnum-auto-healer"
    create(lab, {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "spec": spec})

    lab.kubectl("annotate", "node", HOSTNAME, f"{MACHINES}/machine=default/m", "cluster.x-k8s.io/machine=elsewhere")
    assert "management cluster" in scenario.fail(NODE, "blocked", **variables)["blockers"][0]["fix"]
    process = scenario.start(NODE, **variables, gpu_ignore_healers=True)
    read_until(process, f"{NODE}: Reboot")
    assert paused() == (["gpu", "theirs"], True)
    scenario.ended(process, NODE, "proved")
    assert paused() == (["theirs"], False)

    selector = {"spec": {"template": {"spec": {"nodeSelector": {"gpuready.k8s/paused-for-0123456789ab": "true"}}}}}
    lab.kubectl("--namespace=kube-system", "patch", "daemonset/magnum-auto-healer", "--patch", json.dumps(selector))
    scenario.fail(NODE, "proved")
    assert paused() == (["theirs"], False), "it was paused for a Node that has gone"
