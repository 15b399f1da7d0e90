"""Plans many copies of one saved node, in a process of its own: python -m bench.planning FILE COUNT."""

import json
import sys
import time
from copy import deepcopy
from pathlib import Path

from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.observation import Observation
from ansible_collections.gpuready.k8s.plugins.plugin_utils._offering.cluster_state import ClusterState
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan.run import plan_node, plan_run
from ansible_collections.gpuready.k8s.plugins.plugin_utils._settings.options import settings_from

from .fleet import twin

CASES = {"no_change": {}, "upgrade": {"toolkit_version": "1.20.1", "drain": True, "max_unavailable": "10%"}}


def copies(saved, count):
    """Their facts, and their Nodes."""
    identities = [{key: f"{key}-{n}" for key in ("boot_id", "system_uuid", "machine_id")} for n in range(count)]
    members = [twin(saved["node"], f"worker-{n}", **identity) for n, identity in enumerate(identities)]
    return [deepcopy(saved["facts"]) | identity for identity in identities], members


def observations(facts, variables):
    return {f"gpu-{n}": Observation(f"gpu-{n}", settings_from(variables), facts=one) for n, one in enumerate(facts)}


def peak_mib():
    """getrusage would count the parent's peak."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def measure(saved, count):
    (facts, members), found = copies(saved, count), {}
    for case, variables in CASES.items():
        began = time.process_time()
        observed = observations(facts, variables)
        plans = {host: plan_node(node) for host, node in observed.items()}
        run = plan_run(observed, plans, ClusterState("https://api", members))
        found[f"{case}_seconds"] = time.process_time() - began
        if run.blocked or sum(map(len, run.batches)) != (count if variables else 0):
            raise RuntimeError(f"the plan for {case} is not the expected one: {run.nodes['gpu-0']}")
    return found | {"peak_mib": peak_mib()}


if __name__ == "__main__":
    print(json.dumps(measure(json.loads(Path(sys.argv[1]).read_text()), int(sys.argv[2]))))
