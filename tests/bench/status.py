"""Reports on many copies of one saved node, in a process of its own: python -m bench.status FILE COUNT."""

import json
import sys
import tempfile
import time
from pathlib import Path

from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster.identity import Identities
from ansible_collections.gpuready.k8s.plugins.plugin_utils._status import files, text
from ansible_collections.gpuready.k8s.plugins.plugin_utils._status.assess import assess
from ansible_collections.gpuready.k8s.plugins.plugin_utils._status.cluster import Cluster

from .planning import copies, observations, peak_mib


def measure(saved, count):
    facts, members = copies(saved, count)
    began, cluster = time.process_time(), Cluster(Identities(members, "https://api"))
    report = files.build([assess(host, cluster) for host in observations(facts, {}).values()], check_mode=False)
    with tempfile.TemporaryDirectory() as folder:
        files.write(report, folder)
    if text.summary(report).count("\n") < count or any(node["drift"] for node in report["nodes"]):
        raise RuntimeError(f"the status is not the expected one: {report['nodes'][0]}")
    return {"status_seconds": time.process_time() - began, "status_peak_mib": peak_mib()}


if __name__ == "__main__":
    print(json.dumps(measure(json.loads(Path(sys.argv[1]).read_text()), int(sys.argv[2]))))
