import json

from samples import member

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
    cluster = Cluster(member(ready=False, annotations={key: json.dumps(value) for key, value in notes.items()}))
    is_well, said = visit(cluster)
    assert (is_well, len(cluster.selector)) == (False, 1)
    assert "worker-1 has not come back, and keeps magnum-auto-healer paused" in said


def test_the_healer_runs_again_once_that_node_is_deleted():
    cluster = Cluster()
    assert (visit(cluster)[0], cluster.selector) == (True, {})
