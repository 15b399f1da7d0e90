"""Keeping a Node from being deleted while it is out: autoscalers remove idle nodes, and healers replace absent ones.

A healer is {title, path, ...}. One without a path cannot be paused from here, and has a `fix`. Each Node pauses under a
name of its own, so a healer runs again only when the last one is back.
"""

from __future__ import annotations

import hashlib
import json
from functools import cache

from ...module_utils._formats import USE_NEWER, is_newer
from ...module_utils._types import Json
from .._errors import CollectionError
from . import nodes
from .api import FIELD_MANAGER, Api, ApiError
from .node_client import NodeClient

ANNOTATION = "gpuready.k8s/shielded"
_AUTOSCALERS = {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true", "karpenter.sh/do-not-disrupt": "true"}
_AUTO_HEALER = "/apis/apps/v1/namespaces/kube-system/daemonsets/magnum-auto-healer"
_MAGNUM = {"title": "magnum-auto-healer", "path": _AUTO_HEALER, "annotation": None}
# Each is followed by a Node's token.
_SELECTOR, _MANAGER = "gpuready.k8s/paused-for-", f"{FIELD_MANAGER}-shield-"
_OPENSHIFT, _CLUSTER_API = "machine.openshift.io", "cluster.x-k8s.io"
_THEN = "Then set gpu_ignore_healers: true."
# A tenant cannot reach the management cluster, nor change a cluster's labels.
_AS_TENANT = (
    "Magnum replaces the machine, and all that is on its disks, once its Node has not been Ready for 5 minutes. If it "
    "boots faster, or the cluster has no auto-healing, run again with `-e gpu_ignore_healers=true`. Only a new cluster "
    "can have that turned off: `openstack coe cluster create ... --merge-labels --labels auto_healing_enabled=false`."
)


@cache
def _find(api: Api, path: str) -> Json | None:
    return api.find(path)


def _scope(namespace: str) -> str:
    return f"/apis/{_OPENSHIFT}/v1beta1/namespaces/{namespace}"


def _all_checks(api: Api, namespace: str) -> list[Json]:
    return list((_find(api, f"{_scope(namespace)}/machinehealthchecks") or {}).get("items", []))


def _as_healer(check: Json) -> Json:
    name, scope = check["metadata"]["name"], _scope(check["metadata"]["namespace"])
    path = f"{scope}/machinehealthchecks/{name}"
    return {"title": f"the MachineHealthCheck {name}", "path": path, "annotation": f"{_CLUSTER_API}/paused"}


def _health_checks(api: Api, reference: str) -> list[Json]:
    """OpenShift's. A selector's expressions are taken to match."""
    namespace, _, name = reference.partition("/")
    labels = (api.find(f"{_scope(namespace)}/machines/{name}") or {}).get("metadata", {}).get("labels", {})
    return [
        _as_healer(check)
        for check in _all_checks(api, namespace)
        if check["spec"].get("selector", {}).get("matchLabels", {}).items() <= labels.items()
        and any(condition["type"] == "Ready" for condition in check["spec"].get("unhealthyConditions", []))
    ]


def _machine(api: Api, namespace: str, name: str, is_magnums: bool) -> Json:
    """Cluster API's, which is usually in another cluster."""
    group, annotation = _find(api, f"/apis/{_CLUSTER_API}"), f"{_CLUSTER_API}/skip-remediation"
    path = group and f"/apis/{group['preferredVersion']['groupVersion']}/namespaces/{namespace}/machines/{name}"
    as_owner = f"Annotate the Machine with {annotation} in its management cluster. {_THEN}"
    return {
        "title": f"Cluster API's health check of the Machine {namespace}/{name}",
        "path": path if path and api.find(path) else None,
        "annotation": annotation,
        "fix": _AS_TENANT if is_magnums else as_owner,
    }


def healers(api: Api, node: Json) -> list[Json]:
    annotated, found = nodes.annotations_of(node), []
    try:
        if _find(api, _AUTO_HEALER):
            found.append(_MAGNUM)
        if reference := annotated.get(f"{_OPENSHIFT}/machine"):
            found += _health_checks(api, reference)
        if name := annotated.get(nodes.MACHINE_ANNOTATION):
            is_magnums = not {nodes.CAPI_GROUP_LABEL, nodes.CAPI_HELM_GROUP_LABEL}.isdisjoint(nodes.labels(node))
            namespace = annotated.get(f"{_CLUSTER_API}/cluster-namespace", "default")
            found.append(_machine(api, namespace, name, is_magnums))
    except ApiError as error:
        if error.status != 403:
            raise
        fix = f"{error.cause} Grant that, or make sure that the cluster has none. {_THEN}"
        found.append({"title": "a healer that the kubeconfig's user may not see", "path": None, "fix": fix})
    return found


def is_paused(node: Json) -> bool:
    return ANNOTATION in nodes.annotations_of(node)


def paused(node: Json) -> list[Json]:
    try:
        record = json.loads(nodes.annotations_of(node)[ANNOTATION])
        if is_newer(record):
            raise CollectionError(
                f"The annotation {ANNOTATION} of {nodes.name(node)} has format {record['format']}.", USE_NEWER
            )
        return list(record["healers"])
    except (KeyError, ValueError, TypeError):
        return []


def _annotate(api: Api, path: str, manager: str, wanted: dict[str, str]) -> None:
    """The server keeps an annotation until all who have set it have let go. Another value is not ours to change."""
    if live := api.find(path):
        present = live["metadata"].get("annotations", {})
        ours = {key: value for key, value in wanted.items() if key == ANNOTATION or present.get(key, value) == value}
        metadata = {key: live["metadata"][key] for key in ("name", "namespace", "uid") if key in live["metadata"]}
        manifest = {"apiVersion": live["apiVersion"], "kind": live["kind"]}
        api.apply(path, {**manifest, "metadata": {**metadata, "annotations": ours}}, manager)


def _token(node_name: str) -> str:
    return hashlib.sha256(node_name.encode()).hexdigest()[:12]


def set_paused(api: Api, token: str, healer: Json, is_paused: bool) -> None:
    if healer["annotation"]:
        _annotate(api, healer["path"], _MANAGER + token, {healer["annotation"]: ""} if is_paused else {})
    elif api.find(healer["path"]):
        # It knows no pause, so its DaemonSet is made to fit no node.
        selector = {_SELECTOR + token: "true" if is_paused else None}
        api.merge(healer["path"], {"spec": {"template": {"spec": {"nodeSelector": selector}}}})


def forgotten(api: Api, k8s_nodes: list[Json]) -> list[tuple[Json, str]]:
    """The healers that are still paused for a Node that has been deleted, with its token."""
    marks, annotated = [], (nodes.annotations_of(node).get(f"{_OPENSHIFT}/machine", "") for node in k8s_nodes)
    try:
        if found := _find(api, _AUTO_HEALER):
            marks += [(_MAGNUM, key) for key in found["spec"]["template"]["spec"].get("nodeSelector", {})]
        for namespace in {reference.partition("/")[0] for reference in annotated if reference}:
            for check in _all_checks(api, namespace):
                marks += [(_as_healer(check), entry["manager"]) for entry in check["metadata"]["managedFields"]]
    except ApiError as error:
        if error.status != 403:
            raise
    living = {_token(nodes.name(node)) for node in k8s_nodes}
    ours = ((healer, mark.rpartition("-")[2]) for healer, mark in marks if mark.startswith((_SELECTOR, _MANAGER)))
    return [(healer, token) for healer, token in ours if token not in living]


def pause(k8s_node: NodeClient, found: list[Json]) -> None:
    """The Node's annotation comes first and goes last, so that a later run can always finish this."""
    everyone = list({healer["path"]: healer for healer in (*paused(k8s_node.read()), *found)}.values())
    record = json.dumps({"format": 1, "healers": everyone})
    _annotate(k8s_node.api, nodes.path(k8s_node.name), f"{FIELD_MANAGER}-shield", {**_AUTOSCALERS, ANNOTATION: record})
    for healer in everyone:
        set_paused(k8s_node.api, _token(k8s_node.name), healer, True)


def resume(k8s_node: NodeClient) -> None:
    for healer in paused(k8s_node.read()):
        set_paused(k8s_node.api, _token(k8s_node.name), healer, False)
    _annotate(k8s_node.api, nodes.path(k8s_node.name), f"{FIELD_MANAGER}-shield", {})


def resume_unless_cordoned(k8s_node: NodeClient) -> None:
    node = k8s_node.read()
    if is_paused(node) and not nodes.cordoned_by_us(node):
        resume(k8s_node)
