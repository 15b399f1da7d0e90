"""Reaching a node from an action plugin.

Every failure becomes a CollectionError, a lost connection too. Ansible would drop an unreachable host without running
`rescue`, and end the playbook before the node is uncordoned and the report is written.
"""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ...module_utils._system import tail
from ...module_utils._types import Json
from .._errors import CollectionError
from .._model.module_calls import ModuleCall
from .._model.observation import Observation
from .base import RunAction, plain

COLLECTION = "gpuready.k8s"


class Unreachable(CollectionError):
    pass


class Remote:
    def __init__(self, action: RunAction, host: Observation) -> None:
        self._action = action
        self._host = host

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
            self._action._remove_tmp_path(self._action._connection._shell.tmpdir)
        except AnsibleConnectionFailure as error:
            fix = "Check its address and SSH key." if "ssh" in self._action._connection.transport else ""
            raise Unreachable(f"It cannot be reached: {str(error).strip()}", fix) from error
        except AnsibleError as error:
            raise CollectionError(
                str(error), "The remote user needs sudo; give its password with --ask-become-pass."
            ) from error

    def _with_interpreter(self, variables: Json) -> Json:
        facts = {**variables.get("ansible_facts", {}), "discovered_interpreter_python": self._host.interpreter}
        return {**variables, "ansible_facts": facts}

    def _variables(self) -> Json:
        """A task that is delegated, even to its own host, looks for the interpreter among the delegate's variables."""
        variables, host = self._with_interpreter(self._action.variables), self._host.name
        if own := variables.get("ansible_delegated_vars", {}).get(host):
            variables["ansible_delegated_vars"] = {host: self._with_interpreter(own)}
        return variables

    def shell(self, script: str, *arguments: str, stdin: Path | None = None) -> str:
        """Run a script with sh, for the few things that must work before there is a Python."""
        action, command, data = self._action, shlex.join(["sh", "-c", script, "sh", *arguments]), None
        with self._connected():
            if stdin and action._is_pipelining_enabled("new"):
                data = stdin.read_bytes()
            elif stdin:
                copy = action._connection._shell.join_path(action._make_tmp_path(), "stdin")
                action._transfer_file(str(stdin), copy)
                command += f" < {shlex.quote(copy)}"
            result = action._low_level_execute_command(command, in_data=data)
        return _output(result)

    def exchange(self, script: str, *arguments: str, send: Path, receive: Path | None = None) -> str:
        """Run a script on a large file.

        In it, $1 is the path of a copy of `send`, and $2 is where `receive` must go.
        """
        action = self._action
        with self._connected():
            folder = action._make_tmp_path()
            paths = [action._connection._shell.join_path(folder, name) for name in ("in", "out")]
            action._transfer_file(str(send), paths[0])
            result = action._low_level_execute_command(shlex.join(["sh", "-c", script, "sh", *paths, *arguments]))
            if receive and not result["rc"]:
                action._connection.fetch_file(paths[1], str(receive))
        return _output(result)

    def module(self, name: str, args: Json) -> Json:
        with self._connected():
            result = self._action._execute_module(f"{COLLECTION}.{name}", dict(args), task_vars=self._variables())
        return _checked(name, result)

    def call(self, operation: ModuleCall) -> Json:
        return self.module(operation.module, operation.arguments)

    def action(self, name: str, args: Json) -> Json:
        parent = self._action
        task = parent._task.copy()
        task.action, task.args = f"{COLLECTION}.{name}", dict(args)
        plugin = parent._shared_loader_obj.action_loader.get(
            task.action,
            task=task,
            connection=parent._connection,
            play_context=parent._play_context,
            loader=parent._loader,
            templar=parent._templar,
            shared_loader_obj=parent._shared_loader_obj,
        )
        with self._connected():
            result = plugin.run(task_vars=self._variables())
        return _checked(name, result)

    def reconnect(self) -> None:
        with suppress(AnsibleError):
            self._action._connection.reset()

    def observe(self) -> None:
        options = {"image": True} if self._host.is_image else {}
        self._host.facts = self.module("gpu_facts", options)["ansible_facts"]["gpu_node"]
        self._host.is_stale = False


def _output(result: Json) -> str:
    if result["rc"]:
        raise CollectionError(
            f"A command failed on it with status {result['rc']}: {tail(result['stdout'] + result['stderr'])}"
        )
    return str(plain(result["stdout"]))


def _checked(name: str, result: Json) -> Json:
    if result.get("failed"):
        noise = tail(f"{result.get('module_stdout', '')}\n{result.get('module_stderr', '')}")
        if "must have a tty" in noise:
            raise CollectionError(
                "Its sudoers has requiretty.", "Remove that, or set ansible_pipelining: false for the host."
            )
        raise CollectionError(plain(f"{result.get('msg', f'{name} failed.')}\n{noise}".strip()))
    return dict(plain(result))
