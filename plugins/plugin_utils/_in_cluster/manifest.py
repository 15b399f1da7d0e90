"""The runner's objects. They hold nothing of any one cluster, and need no CRD, DNS or network plugin to be applied."""

from __future__ import annotations

import yaml

from ...module_utils._types import Json
from .._cluster import daemon_sets, manifests, nodes, openshift, pods
from .._settings.schema import Settings
from . import cache, marks, rights

NAME = rights.NAME
VARIABLES = "/etc/gpuready/variables.yml"
WORK = "/work"
_LABELS = {pods.NAME_LABEL: NAME}
_RBAC = "rbac.authorization.k8s.io"
_CONTROL_PLANE = [f"node-role.kubernetes.io/{role}" for role in ("control-plane", "master")]
# Ours, the device plugin's or the operator's, and Node Feature Discovery's.
_GPU_LABELS = (marks.HAS_GPU, nodes.PRESENT_LABEL, *nodes.GPU_FEATURE_LABELS)
_DEADLINE_SECONDS = 6 * 3600


def _object(version: str, kind: str, namespace: str | None, **body: object) -> Json:
    metadata = {"name": NAME, **({"namespace": namespace} if namespace else {}), "labels": _LABELS}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **body}


def _grant(namespace: str | None, rules: list[Json], own_namespace: str) -> list[Json]:
    kind = "Role" if namespace else "ClusterRole"
    subjects = [{"kind": "ServiceAccount", "name": NAME, "namespace": own_namespace}]
    role = {"apiGroup": _RBAC, "kind": kind, "name": NAME}
    return [
        _object(f"{_RBAC}/v1", kind, namespace, rules=rules),
        _object(f"{_RBAC}/v1", f"{kind}Binding", namespace, roleRef=role, subjects=subjects),
    ]


def _affinity() -> Json:
    """A fresh GPU node has no label yet, so after the one with the cache come those known to have no GPU."""
    allowed = [{"key": key, "operator": "NotIn", "values": ["true"]} for key in _GPU_LABELS]
    allowed.append({"key": nodes.PROFILE_LABEL, "operator": "DoesNotExist"})
    preferred = [
        (100, {"key": cache.LABEL, "operator": "In", "values": ["true"]}),
        (50, {"key": marks.HAS_GPU, "operator": "In", "values": ["false"]}),
    ]
    preferred += [(15, {"key": key, "operator": "Exists"}) for key in _CONTROL_PLANE]
    return {
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": allowed}]},
        "preferredDuringSchedulingIgnoredDuringExecution": [
            {"weight": weight, "preference": {"matchExpressions": [one]}} for weight, one in preferred
        ],
    }


def _container(settings: Settings) -> Json:
    environment = {
        "HOME": WORK,
        "TMPDIR": WORK,
        # The image has no account for the pod's user.
        "USER": NAME,
        "LC_ALL": "C.UTF-8",
        "PYTHONPATH": "/usr/share/ansible/collections",
        "PYTHONUNBUFFERED": "1",
        "RUNNER_IMAGE": settings.runner_image,
    }
    return {
        "name": "runner",
        "image": settings.runner_image,
        "command": ["python3", "-m", "ansible_collections.gpuready.k8s.plugins.plugin_utils._in_cluster.main"],
        "workingDir": WORK,
        "env": [
            *({"name": name, "value": value} for name, value in environment.items()),
            {"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
        ],
        "resources": {"requests": {"cpu": "50m", "memory": "256Mi"}, "limits": {"memory": "2Gi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [
            {"name": "variables", "mountPath": VARIABLES.rpartition("/")[0], "readOnly": True},
            {"name": "work", "mountPath": WORK},
            {"name": "cache", "mountPath": cache.IN_POD},
        ],
    }


def _schedule(settings: Settings) -> Json:
    pod = {
        **daemon_sets.pod_basics(settings),
        "serviceAccountName": NAME,
        "automountServiceAccountToken": True,
        "restartPolicy": "Never",
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "affinity": {"nodeAffinity": _affinity()},
        "tolerations": [{"key": key, "operator": "Exists", "effect": "NoSchedule"} for key in _CONTROL_PLANE],
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": cache.USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [_container(settings)],
        "volumes": [
            {"name": "variables", "configMap": {"name": NAME}},
            {"name": "work", "emptyDir": {}},
            {"name": "cache", "hostPath": {"path": cache.ON_NODE, "type": "DirectoryOrCreate"}},
        ],
    }
    metadata = {"labels": _LABELS, "annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}}
    job = {
        "backoffLimit": 0,
        "activeDeadlineSeconds": _DEADLINE_SECONDS,
        "template": {"metadata": metadata, "spec": pod},
    }
    return {
        "schedule": settings.runner_schedule,
        "concurrencyPolicy": "Forbid",
        # Without it, the controller counts every start that a long run has kept from happening.
        "startingDeadlineSeconds": 300,
        "successfulJobsHistoryLimit": 3,
        "failedJobsHistoryLimit": 5,
        "jobTemplate": {"metadata": {"labels": _LABELS}, "spec": job},
    }


def objects(settings: Settings, variables: Json) -> list[Json]:
    """The runner's objects, in the order in which they must be created.

    All but the first are the runner's alone, and have its label.
    """
    shared, own = manifests.basics(settings, on_openshift=False)[0], f"{settings.namespace[:56]}-runner"
    labels = shared["metadata"]["labels"] | openshift.NAMESPACE_LABELS | _LABELS
    data = {VARIABLES.rpartition("/")[2]: yaml.safe_dump(variables)}
    return [
        shared,
        {**shared, "metadata": {"name": own, "labels": labels, "annotations": openshift.NAMESPACE_ANNOTATIONS}},
        _object("v1", "ServiceAccount", own, automountServiceAccountToken=False),
        *(one for namespace, rules in rights.rules(settings, own).items() for one in _grant(namespace, rules, own)),
        _object("v1", "ConfigMap", own, data=data),
        _object("batch/v1", "CronJob", own, spec=_schedule(settings)),
    ]


class _Readable(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_scalar(self, tag: str, value: object, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in str(value) else style)


def render(settings: Settings, variables: Json) -> str:
    return yaml.dump_all(objects(settings, variables), Dumper=_Readable, sort_keys=False, explicit_start=True)
