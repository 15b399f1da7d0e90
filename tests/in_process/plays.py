"""As much of Ansible as our playbooks use: it reads their YAML, and calls the real actions host by host."""

import importlib
import re
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import jinja2
import yaml

from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError

ROOT = Path(__file__).resolve().parents[2]
OURS = "gpuready.k8s."


@cache
def _read(path):
    return yaml.safe_load((ROOT / path).read_text())


@cache
def _condition(expression):
    return jinja2.Environment(autoescape=False).compile_expression(expression)


class Plays:
    def __init__(self, variables, store, check_mode):
        """`variables` are by host."""
        self.variables, self.store, self.check_mode = variables, store, check_mode
        self.work, self.registered, self.failed, self.changed = {}, {}, {}, set()
        self.goal, self.strategy, self.everyone, self.batch = None, "linear", None, None
        self.phase, self.noted = None, {}
        # What the last role has left in its variable, by host.
        self.results = {}

    def run(self, playbook):
        for play in _read(f"playbooks/{playbook}.yml"):
            # The play for a base image needs podman.
            if "hosts" not in play or "'localhost'" in play["hosts"]:
                continue
            aimed = re.search(r"__gpu_run_work\.(\w+)", play["hosts"])
            hosts = list(self.work.get(aimed[1], []) if aimed else self.variables)
            for size in self.work.get("batch_sizes", []) if "serial" in play else [len(hosts)]:
                batch, hosts = [host for host in hosts[:size] if host not in self.failed], hosts[size:]
                self.batch = batch
                self.failed |= self._tasks(play["tasks"], batch, None)
                if batch and all(host in self.failed for host in batch):
                    return

    def run_roles(self, roles, serial):
        """A user's play. Each role's last task ends it after a failure. The variable `when` is the roles' condition."""
        hosts = self.everyone = list(self.variables)
        tasks = [{"ansible.builtin.import_role": {"name": role}} for role in roles]
        for batch in (hosts[start : start + serial] for start in range(0, len(hosts), serial)):
            for task in tasks:
                self.batch = batch
                self.failed = self._tasks(
                    [task], [host for host in batch if self.variables[host].get("when", True)], None
                )
                if self.failed:
                    return

    def _tasks(self, tasks, hosts, role):
        """Returns the message of each host that has failed."""
        failed = {}
        for task in tasks:
            if active := [host for host in hosts if host not in failed and host not in self.failed]:
                failed |= self._task(task, active, role)
        return failed

    def _scope(self, host):
        return {**self.variables[host], "__gpu_run_plan": self.registered, "__gpu_run_tasks": self.noted.get(host)}

    def _users_tasks(self, hosts):
        """Each is a `fail` or a `ping`, whose host is lost."""
        failed = {}
        for host in hosts:
            for task in yaml.safe_load(Path(self.noted[host]["path"]).read_text()):
                if "fail" in task:
                    failed[host], self.variables[host]["ansible_failed_task"] = "failed", task
                elif "ping" in task:
                    self.failed[host] = "unreachable"
        return failed

    def _task(self, task, hosts, role):
        self.goal = task.get("vars", {}).get("__gpu_run_goal", self.goal)
        if "ansible.builtin.fail" in task:
            return {host: self.registered["failures"][host] for host in hosts if host in self.registered["failures"]}
        self.phase = task.get("vars", {}).get("__gpu_run_phase", self.phase)
        if "when" in task and not (hosts := [host for host in hosts if _condition(task["when"])(self._scope(host))]):
            return {}
        if "__gpu_run_tasks.path" in task.get("ansible.builtin.include_tasks", ""):
            return self._users_tasks(hosts)
        if "block" in task:
            failed = self._tasks(task["rescue"], list(self._tasks(task["block"], hosts, role)), role)
            return failed | self._tasks(task.get("always", []), hosts, role)
        if imported := task.get("ansible.builtin.import_role"):
            role = imported["name"].removeprefix(OURS)
            return self._tasks(_read(f"roles/{role}/tasks/{imported.get('tasks_from', 'main')}.yml"), hosts, role)
        if imported := task.get("ansible.builtin.import_tasks") or task.get("ansible.builtin.include_tasks"):
            return self._tasks(_read(f"roles/{role}/tasks/{imported}"), hosts, role)
        if "ansible.builtin.set_fact" in task:
            self.work = self.registered["work"]
        if not (name := next((key for key in task if key.startswith(OURS)), None)):
            return {}
        if task.get("run_once"):
            results = dict.fromkeys(hosts, self._perform(task, name, hosts[0], hosts))
            self.registered = results[hosts[0]] if "register" in task else self.registered
        else:
            results = {host: self._perform(task, name, host, hosts) for host in hosts}
            if task.get("register", "").endswith("_result"):
                self.results |= results
            elif task.get("register") == "__gpu_run_tasks":
                self.noted |= results
            elif "register" in task:
                self.registered = results[hosts[-1]]
        self.changed |= {host for host, result in results.items() if result.get("changed")}
        return {host: result["msg"] for host, result in results.items() if result.get("failed")}

    def _perform(self, task, name, host, hosts):
        module = f"ansible_collections.gpuready.k8s.plugins.action.{name.removeprefix(OURS)}"
        action = object.__new__(importlib.import_module(module).ActionModule)
        everyone = {
            "ansible_play_batch": self.batch,
            "ansible_play_hosts": self.everyone or hosts,
            "ansible_play_hosts_all": self.everyone or hosts,
            "groups": {"all": ["builder", *hosts]},
        }
        action.host, action.store, action.variables = host, self.store, self.variables[host] | everyone
        action.connected_to = action.variables.get("gpu_driver_builder", host) if "delegate_to" in task else host
        play = SimpleNamespace(strategy=self.strategy, hosts=["gpu_nodes"])
        action._task = SimpleNamespace(check_mode=self.check_mode, diff=False, get_play=lambda: play)
        given = {"{{ __gpu_run_goal }}": self.goal, "{{ __gpu_run_phase }}": self.phase}
        options = {key: given.get(value, value) for key, value in (task[name] or {}).items()}
        action._templar = SimpleNamespace(template=lambda value: value)
        try:
            return action.perform({key: one.get("default") for key, one in action.OPTIONS.items()} | options)
        except CollectionError as refusal:
            return {"failed": True, "msg": str(refusal)}
