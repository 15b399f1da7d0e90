"""What a change on a host does to the operator's pods there."""

from types import SimpleNamespace

from operator_samples import operand

from ansible_collections.gpuready.k8s.plugins.plugin_utils._operator import readiness


def test_the_mps_daemon_is_not_restarted_with_the_plugin():
    plugin, mps, deleted = operand("device-plugin"), operand("device-plugin"), []
    mps["metadata"]["name"] = "mps-control-daemon"
    mps["spec"]["nodeSelector"]["nvidia.com/mps.capable"] = "true"
    for pod in (plugin, mps):
        pod.setdefault("status", {})
    api = SimpleNamespace(items=lambda *_, **__: [plugin, mps], find=lambda path, method: deleted.append(path))
    readiness.restart_operands(SimpleNamespace(api=api, name="worker-1"), everything=True)
    assert [path.rpartition("/")[2] for path in deleted] == [plugin["metadata"]["name"]]
