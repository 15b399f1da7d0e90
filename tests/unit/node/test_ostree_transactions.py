"""What the module rpm_ostree asks of rpm-ostree."""

import json

import pytest

from ansible_collections.gpuready.k8s.plugins.module_utils._errors import NodeError
from ansible_collections.gpuready.k8s.plugins.module_utils._ostree import layer, staged, status
from ansible_collections.gpuready.k8s.plugins.module_utils._system import Result

QUOTED = 'dyndbg="file secret.c +p"'


def deployments(*booted):
    entries = [{"osname": "os", "checksum": "c", "serial": n, "booted": one} for n, one in enumerate(booted)]
    return status.parse(json.dumps({"deployments": entries}))


@pytest.mark.parametrize(
    ("words", "state", "append", "delete"),
    [
        ([QUOTED], "present", [], []),
        ([QUOTED], "absent", [], [QUOTED]),
        (["rw quiet"], "present", ["quiet"], []),
        (["secret.c"], "absent", [], []),
    ],
)
def test_an_argument_ends_at_a_space_outside_quotes(monkeypatch, words, state, append, delete):
    monkeypatch.setattr(status, "run", lambda argv: Result(0, f"rw {QUOTED}\n", ""))
    base = deployments(True).booted
    change = layer.plan_change(layer.Request([], words, state), {}, base, status.kernel_arguments(base))
    assert (change.append, change.delete) == (append, delete)


def test_no_part_of_a_quoted_value_is_named(monkeypatch):
    monkeypatch.setattr(status, "run", lambda argv: Result(0, QUOTED if argv[-1].endswith("0") else "", ""))
    monkeypatch.setattr(staged, "_recorded", set)
    assert staged.foreign_changes(deployments(False, True)) == ["kernel argument dyndbg"]


def test_an_open_quote_never_reaches_the_daemon():
    with pytest.raises(NodeError, match="not closed"):
        layer.Layer(layer.Request([], ['a="b']), check_mode=False)


@pytest.mark.parametrize(("code", "commands"), [(124, ["install", "cancel"]), (1, ["install"])])
def test_a_transaction_that_outlasts_its_deadline_is_cancelled(monkeypatch, code, commands):
    asked = []

    def run(argv, **_):
        asked.append(argv[1])
        return Result(code if argv[1] == "install" else 0, "", "why")

    monkeypatch.setattr(layer, "run", run)
    monkeypatch.setattr(layer.daemon, "allow_open_files", lambda: None)
    with pytest.raises(NodeError, match="why"):
        layer.Layer(layer.Request(), check_mode=False)._transact("install", "tmux")
    assert asked == commands
