"""Fake hosts in a fake cluster, and runs of the playbooks on them."""

import json
import os
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
import samples
from ansible import constants

from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster.api import Api
from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.supply import Inputs
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan import runtime
from ansible_collections.gpuready.k8s.plugins.plugin_utils._run import interruption, operations, supplying
from ansible_collections.gpuready.k8s.plugins.plugin_utils._run.base import display
from ansible_collections.gpuready.k8s.plugins.plugin_utils._run.remote import Remote
from ansible_collections.gpuready.k8s.plugins.plugin_utils._run.store import Store
from ansible_collections.gpuready.k8s.plugins.plugin_utils._runtime import providers
from ansible_collections.gpuready.k8s.plugins.plugin_utils._supply import inputs
from in_process import copied
from in_process.cluster import Cluster
from in_process.host import Host
from in_process.plays import Plays


def _remembered(function):
    """Editing TOML is a pure function, and would take most of the time."""
    cached = cache(lambda arguments: function(*json.loads(arguments)[0], **json.loads(arguments)[1]))
    return lambda *arguments, **options: cached(json.dumps([arguments, options]))


_EDIT, _PROGRAMS = _remembered(providers.PROVIDERS["containerd"]), _remembered(providers.programs)
_TOOLKIT = _remembered(runtime.edit_toolkit_config)
# The store and the report are written to no disk.
_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


class Killed(BaseException):
    """The controller has ended."""


def fail(take):
    raise CollectionError("A planted fault.")


def kill(take):
    take()
    raise Killed


@dataclass
class Run:
    # Each step that was begun, as its host or `cluster`, and its id.
    taken: list = field(default_factory=list)
    lines: list = field(default_factory=list)
    report: dict | None = None
    # The texts of status.yml's other files, by name.
    files: dict = field(default_factory=dict)
    status: int | None = None
    is_changed: bool = False

    @property
    def output(self):
        return "\n".join(self.lines)

    @property
    def results(self):
        return [node["result"] for node in self.report["nodes"]]

    def node(self, host="gpu-0"):
        return next(node for node in self.report["nodes"] if node["host"] == host)

    def steps(self, host="gpu-0"):
        return [step_id for owner, step_id in self.taken if owner == host]

    def expect(self, *results, status=None):
        assert self.results == list(results), self.output
        is_bad = bool({"failed", "blocked"} & set(results))
        assert self.status == ((2 if is_bad else 0) if status is None else status), self.output
        return self


class World:
    def __init__(self, *facts, published=None, **variables):
        self.hosts = {f"gpu-{n}": Host(f"gpu-{n}", one, published) for n, one in enumerate(facts)}
        self.cluster, self.variables = Cluster(self.hosts), variables
        # The controller's cache, and the hosts on which a driver was compiled.
        self.cache, self.compilers = set(), []

    @property
    def host(self):
        return self.hosts["gpu-0"]

    def copy(self):
        return copied(self)

    def _supplier(self, builder, settings, progress):
        def file(package_file):
            if package_file.build and package_file.filename not in self.cache:
                source.prepare()
                self.compilers.append(builder._action.connected_to)
            self.cache.add(package_file.filename)
            return Path(__file__)

        source = SimpleNamespace(file=file, prepare=lambda: None)
        return source

    def _connect(self, patch):
        def host(remote):
            return self.hosts[remote._action.connected_to]

        def open_api(api, settings, retry_seconds=5, progress=lambda _: None):
            api._retry_seconds, api._progress, api.server = retry_seconds, progress, "https://api"

        patch.setattr(Remote, "shell", lambda remote, *words: host(remote).shell(*words))
        patch.setattr(Remote, "exchange", lambda remote, script, path, *_, send: host(remote).holds.add(path))
        patch.setattr(Remote, "module", lambda remote, name, args: host(remote).module(name, args))
        patch.setattr(Remote, "action", lambda remote, name, args: host(remote).module(name, args))
        patch.setattr(Remote, "reconnect", lambda remote: None)
        patch.setattr(Api, "__init__", open_api)
        patch.setattr(Api, "_send", lambda api, *request: self.cluster.send(*request))
        patch.setitem(providers.PROVIDERS, "containerd", _EDIT)
        patch.setattr(providers, "programs", _PROGRAMS)
        patch.setattr(runtime, "edit_toolkit_config", _TOOLKIT)
        patch.setattr(supplying, "supplier", self._supplier)
        patch.setattr(inputs, "read", lambda *_: Inputs(frozenset(self.cache)))

    def _watch(self, patch, run, faults):
        real, clock = operations.take, SimpleNamespace(now=1.0)

        def take(context, step):
            owner = "cluster" if step.phase == "cluster" else context.record.host.name
            run.taken.append((owner, step.id))
            self.hosts[context.record.host.name].builds = step.builds
            fault = faults.pop((owner, step.id), None) or faults.pop(step.id, lambda take: take())
            fault(lambda: real(context, step))

        patch.setattr(operations, "take", take)
        patch.setattr(time, "monotonic", lambda: clock.now)
        patch.setattr(time, "sleep", lambda seconds: setattr(clock, "now", clock.now + 10 * seconds))
        for name in ("display", "warning", "vvv"):
            patch.setattr(display, name, lambda text, **_: run.lines.append(text))

    @contextmanager
    def _wired(self, run, faults):
        with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(dir=_MEMORY) as folder:
            patch.setattr(constants, "DEFAULT_LOCAL_TMP", folder)
            self._connect(patch)
            self._watch(patch, run, faults)
            yield Path(folder)

    def run(self, playbook="site", faults=None, check=False, by_host=None, serial=100, strategy="linear", **variables):
        """A list in place of a playbook names the roles of a user's play, which has `serial` and `strategy`.

        A fault stands in for one try at a step, and is given a function that takes it. Its key is the step's id.
        """
        run, faults = Run(), dict(faults or {})
        with self._wired(run, faults) as folder:
            usual = {"gpu_kubeconfig": __file__, "gpu_report_dir": str(folder), **samples.USUAL, **self.variables}
            given = {host: usual | variables | (by_host or {}).get(host, {}) for host in self.hosts}
            plays = Plays(given, Store(str(folder)), check)
            try:
                if isinstance(playbook, list):
                    plays.strategy = strategy
                    plays.run_roles(playbook, serial)
                    run.report = {"nodes": list(plays.results.values())}
                else:
                    plays.run(playbook)
                run.status, run.is_changed = 2 if plays.failed else 0, bool(plays.changed)
                run.lines += plays.failed.values()
            except Killed:
                run.lines.append("Killed.")
            except KeyboardInterrupt:
                interruption.tell(str(folder))
            for host in self.hosts.values():
                host.lose_controller()
            run.files = {path.name: path.read_text() for path in folder.iterdir() if path.suffix in (".html", ".prom")}
            if (folder / "report.json").exists():
                run.report = json.loads((folder / "report.json").read_text())
        assert "has a bug" not in run.output, run.output
        assert not faults, f"the run never came to {list(faults)}:\n{run.output}"
        self.cluster.settle()
        return run
