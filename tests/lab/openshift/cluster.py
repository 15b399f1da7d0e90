"""The objects by which OKD and OpenShift are recognised, and the start of their controllers' stand-ins."""

import base64

from lab import network
from lab.openshift import machine_config, scc
from lab.openshift.client import Client

UNCHECKED = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def _define(client, group, kind, plural, objects, short_names=()):
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": UNCHECKED}}
    names = {"kind": kind, "plural": plural, "shortNames": short_names}
    spec = {"group": group, "scope": "Cluster", "names": names, "versions": [version]}
    definition = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
    client.insist("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
    for name, fields in objects.items():
        body = {"apiVersion": f"{group}/v1", "kind": kind, "metadata": {"name": name}, **fields}
        client.insist("POST", f"/apis/{group}/v1/{plural}", body)


def _register_admission(client, layout):
    authority = base64.b64encode((layout.pki / "ca.crt").read_bytes()).decode()
    webhook = {
        "name": "scc.security.openshift.io",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": f"https://{network.GATEWAY}:{scc.PORT}/", "caBundle": authority},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
    }
    body = {"metadata": {"name": "lab-scc"}, "webhooks": [webhook]}
    client.insist("POST", "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations", body)
    probe = {"metadata": {"name": "probe"}, "spec": {"containers": [{"name": "probe", "image": "probe"}]}}
    path = "/api/v1/namespaces/default/pods?dryRun=All"
    client.insist("POST", path, probe, lambda pod: scc.ANNOTATION in pod["metadata"].get("annotations", {}))


def run(layout, nodes, start):
    """`start` runs a function in a thread. Nodes get their annotations last, so those show that all is set."""
    client, release = Client(layout), nodes[0].release
    start(scc.serve, client, layout.pki)
    status = {"desired": {"version": release}, "history": [{"state": "Completed", "version": release}]}
    _define(client, "config.openshift.io", "ClusterVersion", "clusterversions", {"version": {"status": status}})
    _define(client, scc.GROUP, "SecurityContextConstraints", scc.PLURAL, scc.CONSTRAINTS, ["scc"])
    pools = {name: {"spec": {}} for name in ("master", "worker")}
    _define(client, machine_config.PREFIX[:-1], "MachineConfigPool", "machineconfigpools", pools, ["mcp"])
    for name in ("anyuid", "privileged"):
        rule = {"apiGroups": [scc.GROUP], "resources": [scc.PLURAL], "resourceNames": [name], "verbs": ["use"]}
        role = {"metadata": {"name": f"system:openshift:scc:{name}"}, "rules": [rule]}
        client.insist("POST", "/apis/rbac.authorization.k8s.io/v1/clusterroles", role)
    _register_admission(client, layout)
    for node in nodes:
        start(machine_config.watch, client, node, layout.node(node.name) / "root")
