"""Clusters with a GPU Operator, for the planner's tests."""

import copy

import yaml
from samples import fcos, k8s_node, observe, pod

from ansible_collections.gpuready.k8s.plugins.plugin_utils._offering.cluster_state import ClusterState
from ansible_collections.gpuready.k8s.plugins.plugin_utils._operator.model import Chart, Installation, OperatorState
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan.run import plan_node, plan_run

VERSIONS = ("1.11.1", "23.9.2", "26.7.0")
OPERANDS = "nvidia.com/gpu.deploy."


def by_helm(shared_data, version, **more):
    values = yaml.safe_load((shared_data / f"operator/values-v{version}.yaml").read_text())
    wanted = Installation("helm", "gpuready", version)
    return OperatorState("v1.34.0", target=wanted, chart=Chart("chart.tgz", values), **more)


def mig_for(version):
    return {} if version == "1.11.1" else {"gpu_mig_layout": "1g.10gb"}


def adopted(policy):
    theirs = Installation("adopt", "theirs", "26.7.0")
    return OperatorState("v1.34.0", policy, installed=theirs, target=theirs)


def rhcos():
    facts = fcos(containerd="2.0.0")
    facts["os"] = {"id": "rhcos", "version": "4.18", "variant": "coreos", "immutable": True, "name": "RHCOS"}
    return facts


def gpu_member(number, runtime="containerd://1.6.20", **more):
    identity = {"bootID": f"boot-{number}", "machineID": f"machine-{number}", "systemUUID": f"uuid-{number}"}
    return k8s_node(f"worker-{number}", containerRuntimeVersion=runtime, **identity, **more)


def operand(role):
    found = pod(f"nvidia-{role}", "DaemonSet", nodeSelector={OPERANDS + role: "true"})
    found["spec"]["containers"][0]["name"] = f"nvidia-{role}"
    return found


def plan_with(operator, *hosts, others=(), pods=(), labels=None, offered=0, **variables):
    """A host is its facts, or its facts and its own variables."""
    observed, members = {}, []
    for number, host in enumerate(hosts):
        facts, own = host if isinstance(host, tuple) else (host, {})
        facts = {**copy.deepcopy(facts), "boot_id": f"boot-{number}"}
        name = f"gpu-{number}"
        observed[name] = observe(facts, host=name, **{"gpu_cluster_mode": "operator", **variables, **own})
        runtime = f"containerd://{facts['runtime']['version']}"
        members.append(gpu_member(number, runtime, labels=labels, offered=offered))
    cluster = ClusterState("https://api", [*members, *others], {"worker-0": list(pods)}, operator=operator)
    return plan_run(observed, {host: plan_node(node) for host, node in observed.items()}, cluster)


def _operation(run, step_id):
    assert not run.blocked, [str(one) for plan in (run, *run.nodes.values()) for one in plan.blockers]
    return next(step for step in run.steps if step.id == step_id).operation


def given_values(run):
    return _operation(run, "cluster.operator").values


def spec_of(run):
    return _operation(run, "cluster.policy").spec


def run_blocker(run):
    (refusal,) = run.blockers
    assert refusal.fix
    return str(refusal)
