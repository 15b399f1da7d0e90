"""Stand-in for the operator's controller. It works for a Deployment gpu-operator, in the release of its image."""

from lab.operator import driver, labels, mailbox, nfd, operands, status
from lab.operator.api import ApiError, collection, owner
from lab.operator.context import Context, Invalid
from lab.operator.releases import OLD, RELEASES

POLICIES = collection("nvidia.com/v1", "clusterpolicies")
RUNTIME_CLASSES = collection("node.k8s.io/v1", "runtimeclasses")
RBAC = "rbac.authorization.k8s.io"
STATE = "lab/state"
# Each state's section of the spec, and what makes its DaemonSets.
STATES = {
    "state-driver": ("driver", driver.daemon_sets),
    "state-container-toolkit": ("toolkit", operands.toolkit),
    "state-operator-validation": ("validator", operands.validator),
    "state-device-plugin": ("devicePlugin", operands.plugin),
    "state-dcgm-exporter": ("dcgmExporter", operands.exporter),
    "gpu-feature-discovery": ("gfd", operands.feature_discovery),
}


class Controller:
    def __init__(self, api, registry, folders):
        self.api, self.registry, self.folders = api, registry, folders
        self._states_at_start = {}

    def reconcile(self):
        path = collection("apps/v1", "deployments") + "?fieldSelector=metadata.name=gpu-operator"
        for deployment in self.api.items(path)[:1]:
            main = deployment["spec"]["template"]["spec"]["containers"][0]
            version = (self.registry.tagged(main["image"]) or "").rpartition(":")[2]
            policies = sorted(self.api.items(POLICIES), key=lambda policy: policy["metadata"]["creationTimestamp"])
            if version in RELEASES and deployment["spec"]["replicas"] and policies:
                self._carry_out(policies[0], version, deployment["metadata"]["namespace"], main.get("env", []))

    def _carry_out(self, policy, version, namespace, env):
        nodes = self.api.items("/api/v1/nodes")
        for node in nodes:
            self.api.label(node, labels.changes(node["metadata"]["labels"], version, policy["spec"]))
        stream = self.api.get(collection("image.openshift.io/v1", "imagestreams", "openshift") + "/driver-toolkit")
        context = Context(
            version=version,
            spec=policy["spec"],
            operator_env={item["name"]: item.get("value") for item in env},
            gpu_nodes=[node for node in nodes if node["metadata"]["labels"].get(labels.PRESENT) == "true"],
            openshift=bool(self.api.get(collection("config.openshift.io/v1", "clusterversions") + "/version")),
            driver_toolkit_images=stream and {tag["name"]: tag["from"]["name"] for tag in stream["spec"]["tags"]},
        )
        enabled = self._enabled(context, namespace)
        for node in context.gpu_nodes:
            folder = self.folders[node["metadata"]["name"]]
            mailbox.exchange(self.api, node, folder, driver_daemon_set="state-driver" in enabled)
        has_nfd = any(key.startswith(nfd.PREFIX) for node in nodes for key in node["metadata"]["labels"])
        outcome = self._run_states(context, enabled, policy, namespace)
        outcome = outcome or (status.RECONCILED if context.gpu_nodes else status.NO_GPU if has_nfd else status.NO_NFD)
        self.api.set_status(POLICIES, policy, status.compute(policy.get("status"), version, namespace, outcome))

    def _enabled(self, context, namespace):
        """v1.11.1 decides once, when its pod starts."""
        states = [state for state, (section, _) in STATES.items() if context.get(f"{section}.enabled", True)]
        if context.version != OLD:
            return states
        pods = self.api.items(collection("v1", "pods", namespace) + "?labelSelector=app=gpu-operator")
        newest = max(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], default=None)
        return self._states_at_start.setdefault(newest["metadata"]["uid"], states) if newest else states

    def _run_states(self, context, enabled, policy, namespace):
        """The reason and message, unless all are ready."""
        state, waiting = "pre-requisites", []
        try:
            self._prerequisites(context, policy, namespace)
            for state, (_, make) in STATES.items():
                # v1.11.1 leaves in place what has been switched off.
                if not context.gpu_nodes or (state not in enabled and context.version == OLD):
                    continue
                if not self._deploy(context, state, make(context) if state in enabled else [], policy, namespace):
                    waiting.append(state)
        except (Invalid, ApiError) as error:
            if "has been modified" in str(error):
                raise
            return "ReconcileFailed", f"Failed to reconcile {state}: {error}"
        return status.waiting(waiting, context.version) if waiting else None

    def _prerequisites(self, context, policy, namespace):
        variants = ["nvidia-cdi", "nvidia-legacy"]
        for name in [context.runtime_class, *variants * context.cdi]:
            metadata = {"name": name, "labels": {"app.kubernetes.io/component": "gpu-operator"}}
            self.api.ensure(
                RUNTIME_CLASSES, {"metadata": metadata | {"ownerReferences": owner(policy)}, "handler": name}
            )
        for name in variants * (context.version != OLD and not context.cdi):
            self.api.send("DELETE", f"{RUNTIME_CLASSES}/{name}")
        if context.get("psa.enabled") and (not context.openshift or namespace == "nvidia-gpu-operator"):
            levels = {f"pod-security.kubernetes.io/{mode}": "privileged" for mode in ("enforce", "audit", "warn")}
            self.api.send("PATCH", f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": levels}})

    def _deploy(self, context, state, wanted, policy, namespace):
        """Whether the state's DaemonSets are ready."""
        path, owned, ready = collection("apps/v1", "daemonsets", namespace), {"ownerReferences": owner(policy)}, True
        for live in self.api.items(f"{path}?labelSelector={STATE}={state}"):
            if live["metadata"]["name"] not in [item["metadata"]["name"] for item in wanted]:
                self.api.send("DELETE", f"{path}/{live['metadata']['name']}")
        for item in wanted:
            account = {"name": item["spec"]["template"]["spec"]["serviceAccountName"]}
            self.api.ensure(collection("v1", "serviceaccounts", namespace), {"metadata": account | owned})
            if context.openshift:
                role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "system:openshift:scc:privileged"}
                subject = account | {"kind": "ServiceAccount", "namespace": namespace}
                binding = {"metadata": account | owned, "roleRef": role, "subjects": [subject]}
                self.api.ensure(collection(f"{RBAC}/v1", "rolebindings", namespace), binding)
            item["metadata"] |= owned | {"labels": item["metadata"]["labels"] | {STATE: state}}
            ready &= status.daemon_set_ready(self.api.ensure(path, item), context.version)
        return ready
