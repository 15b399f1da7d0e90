import resource
import subprocess

import pytest

from ansible_collections.gpuready.k8s.plugins.module_utils._ostree import daemon, layer
from ansible_collections.gpuready.k8s.plugins.module_utils._system import Result

HARD = resource.getrlimit(resource.RLIMIT_NOFILE)[1]


@pytest.mark.skipif(HARD < 8192, reason="the hard limit of open files is too low here")
def test_the_running_daemon_has_enough_open_files_when_a_transaction_starts(monkeypatch):
    seen = []

    def rpm_ostree(argv, **_):
        seen.append(resource.prlimit(process.pid, resource.RLIMIT_NOFILE))
        return Result(0, "", "")

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (1024, 8192))
        monkeypatch.setattr(daemon, "run", lambda *_, **__: Result(0, f"MainPID={process.pid}\n", ""))
        monkeypatch.setattr(layer, "run", rpm_ostree)
        layer.Layer(layer.Request(), check_mode=False)._transact("install", "akmod-nvidia")
    assert seen == [(8192, 8192)]


@pytest.mark.parametrize("shown", ["MainPID=0\n", ""])
def test_a_daemon_that_has_ended_has_no_process(monkeypatch, shown):
    monkeypatch.setattr(daemon, "run", lambda *_, **__: Result(0, shown, ""))
    assert daemon.pid() is None
