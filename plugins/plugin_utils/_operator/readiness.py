"""Waiting until the operator has made a node ready, and saying where it is stuck."""

from __future__ import annotations

from contextlib import suppress

from ...module_utils._system import tail
from ...module_utils._types import Json
from .._cluster import nodes, operands, pods
from .._cluster.api import ApiError
from .._cluster.documents import get, variable
from .._cluster.node_client import NodeClient
from .._cluster.operands import STRATEGY
from .._errors import CollectionError
from .._waiting import NotYet, TimedOut
from .reading import live_policy

# The operands that explain each stage of the validator. The toolkit's pod has the stage `driver` too, and gets to run
# it where the validator's pod cannot start for want of the toolkit.
_CHECKS = {"driver": (operands.DRIVER, operands.TOOLKIT), "toolkit": (operands.TOOLKIT,), "plugin": (operands.PLUGIN,)}


def _is_ready(pod: Json) -> bool:
    conditions = get(pod, "status", "conditions") or []
    is_up = any(condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions)
    return is_up and "deletionTimestamp" not in pod["metadata"]


def stuck_container(pod: Json) -> Json:
    """The status of the first init container that has not succeeded, or else of the first container not ready."""
    first = [
        s for s in get(pod, "status", "initContainerStatuses") or [] if get(s, "state", "terminated", "exitCode") != 0
    ]
    return dict(next(iter([*first, *(s for s in get(pod, "status", "containerStatuses") or [] if not s["ready"])]), {}))


def _describe(pod: Json) -> str:
    status = stuck_container(pod)
    if not status:
        return f"{pod['metadata']['name']} is {pods.describe(pod)}"
    kind = next(iter(status["state"]), "waiting")
    state = status["state"].get(kind, {})
    reason = ": ".join(filter(None, (state.get("reason") or kind, state.get("message"))))
    owner = "the validator's stage" if operands.role(pod) == operands.VALIDATOR else f"in {pod['metadata']['name']},"
    return f"{owner} {status['name']} is not done ({reason})"


def _why_no_validator(node: Json, policy: Json | None) -> str:
    if not operands.has_gpu_feature(node):
        return "Node Feature Discovery has not labelled it as having a GPU."
    if nodes.labels(node).get(operands.DEPLOY + operands.VALIDATOR) != "true":
        return "the operator has not labelled it, so see whether the Deployment gpu-operator runs."
    messages = (condition.get("message") for condition in get(policy, "status", "conditions") or [])
    return " ".join(filter(None, ("its validator's pod is not there.", *messages)))


def _is_current(plugin: Json, policy: Json | None) -> bool:
    """Just after a change, the policy still says ready, and the old pods still are."""
    wanted = variable(get(policy, "spec", "devicePlugin"), STRATEGY)
    return any(variable(container, STRATEGY) == wanted for container in plugin["spec"]["containers"]) or not wanted


def _probe(k8s_node: NodeClient, namespace: str) -> None:
    here, policy = operands.among(pods.on_node(k8s_node.api, k8s_node.name)), live_policy(k8s_node.api)
    validators, plugins = (operands.among(here, role) for role in (operands.VALIDATOR, operands.PLUGIN))
    if not validators:
        raise NotYet(_why_no_validator(k8s_node.read(), policy))
    for pod in (*validators, *here):
        if not _is_ready(pod):
            raise NotYet(f"{_describe(pod)}.")
    if not plugins or not _is_current(plugins[0], policy):
        raise NotYet("its device plugin does not have the policy's settings yet.")
    state = get(policy, "status", "state")
    # The state is the whole cluster's, so another node's trouble must not fail this one.
    if state != "ready" and all(map(_is_ready, operands.among(list(k8s_node.api.items(pods.path(namespace)))))):
        raise NotYet(f"the ClusterPolicy is {state or 'without a state'}.")


def _evidence(k8s_node: NodeClient, pod: Json) -> str:
    status, log = stuck_container(pod), ""
    previous = "true" if get(status, "state", "waiting") and get(status, "lastState", "terminated") else None
    with suppress(ApiError):
        query = {"container": status.get("name"), "previous": previous, "tailLines": 40}
        log = tail(k8s_node.api.without_retries.text("GET", f"{pods.path_of(pod)}/log", None, "json", **query))
    heading = _describe(pod)
    return f"{heading[0].upper()}{heading[1:]}. " + (f"Its log:\n{log}" if log else "It has no log.")


def _suspects(k8s_node: NodeClient) -> list[Json]:
    """The validator with the operand that its stage waits for. Later operands only wait for the validator."""
    unready = [pod for pod in operands.among(pods.on_node(k8s_node.api, k8s_node.name)) if not _is_ready(pod)]
    for validator in operands.among(unready, operands.VALIDATOR):
        stage = str(stuck_container(validator).get("name")).removesuffix("-validation")
        return [validator, *operands.among(unready, *_CHECKS.get(stage, [stage]))]
    return unready


def restart_operands(k8s_node: NodeClient, everything: bool) -> None:
    """Operands read the driver only when they start. A restart of the driver, the toolkit or MPS ends GPU pods."""
    for pod in operands.among(pods.on_node(k8s_node.api, k8s_node.name)):
        is_crashing = get(stuck_container(pod), "state", "waiting", "reason") == "CrashLoopBackOff"
        is_mps = "nvidia.com/mps.capable" in pod["spec"].get("nodeSelector", {})
        if ((everything and not is_mps) or is_crashing) and operands.role(pod) not in (
            operands.DRIVER,
            operands.TOOLKIT,
        ):
            k8s_node.api.find(pods.path_of(pod), "DELETE")


def await_node(k8s_node: NodeClient, namespace: str, restart: bool) -> None:
    restart_operands(k8s_node, restart)
    try:
        what, timeout = f"the operator to make {k8s_node.name} ready", k8s_node.settings.operator_timeout
        k8s_node.wait_for(what, timeout, lambda: _probe(k8s_node, namespace))
    except TimedOut as timed_out:
        evidence = [_evidence(k8s_node, pod) for pod in _suspects(k8s_node)]
        fix = f"See `kubectl -n {namespace} get pods -o wide`. For a slow pull or build, raise gpu_operator_timeout."
        raise CollectionError("\n".join([timed_out.cause, *evidence]), fix) from None
