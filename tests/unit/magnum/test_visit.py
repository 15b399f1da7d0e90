import json

from samples import k8s_node

from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster import remediation
from ansible_collections.gpuready.k8s.plugins.plugin_utils._in_cluster import marks
from ansible_collections.gpuready.k8s.plugins.plugin_utils._in_cluster.visit import Visit
from ansible_collections.gpuready.k8s.plugins.plugin_utils._settings.schema import Settings


class Cluster:
    """With an auto-healer that is paused for worker-1."""

    def __init__(self, *members):
        self.members, self.selector = members, {}
        remediation.set_paused(self, remediation._token("worker-1"), remediation._MAGNUM, True)

    def items(self, path, **_):
        return iter(self.members)

    def find(self, path):
        return {"spec": {"template": {"spec": {"nodeSelector": self.selector}}}}

    def merge(self, path, patch):
        wanted = self.selector | patch["spec"]["template"]["spec"]["nodeSelector"]
        self.selector = {key: value for key, value in wanted.items() if value}


def visit(cluster):
    said = []
    return Visit(cluster, Settings(), "config", "master", said.append).make(lambda _: None), " ".join(said)


def test_a_node_that_stays_away_fails_each_visit_by_name():
    notes = {
        remediation.ANNOTATION: {"healers": [remediation._MAGNUM]},
        marks.ANNOTATION: {"format": 1, "result": "failed"},
    }
    cluster = Cluster(k8s_node(ready=False, annotations={key: json.dumps(value) for key, value in notes.items()}))
    is_well, said = visit(cluster)
    assert (is_well, len(cluster.selector)) == (False, 1)
    assert "worker-1 has not come back, and keeps magnum-auto-healer paused" in said


def test_the_healer_runs_again_once_that_node_is_deleted():
    cluster = Cluster()
    assert (visit(cluster)[0], cluster.selector) == (True, {})


DEPLOYED, BEFORE, AFTER = "2026-06-01T12:00:00Z", "2026-01-01T00:00:00Z", "2026-06-01T12:00:01Z"


class WithWorker:
    """With the runner's ConfigMap, and one worker with a GPU."""

    def __init__(self, created):
        self.node = k8s_node(operatingSystem="linux")
        self.node["metadata"]["creationTimestamp"] = created

    def items(self, path, **_):
        return iter([self.node])

    def find(self, path):
        return self.node if path.startswith("/api/v1/nodes/") else None

    def call(self, method, path):
        assert path == "/api/v1/namespaces/own/configmaps/gpuready-runner"
        return {"metadata": {"creationTimestamp": DEPLOYED}}

    def merge(self, path, patch):
        self.node["metadata"]["annotations"] |= patch["metadata"]["annotations"]


def is_protected(cluster):
    hosts = {}
    Visit(cluster, Settings(pod_namespace="own"), "config", "master", print).make(hosts.update)
    return hosts["worker-1"]["gpu_protect_pods"]


def test_the_pods_of_a_worker_from_before_the_runner_are_protected_until_it_is_rebuilt(monkeypatch):
    monkeypatch.setattr(Visit, "_has_gpu", lambda *_: True)
    assert not is_protected(WithWorker(AFTER))
    old = WithWorker(BEFORE)
    assert is_protected(old)
    old.node["status"]["nodeInfo"]["machineID"] = "machine-2"
    assert [is_protected(old), is_protected(old)] == [False, False]
