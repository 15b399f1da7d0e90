"""What this collection's action plugins share."""

from __future__ import annotations

import json
from typing import Any, ClassVar

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ...module_utils._types import Json
from .._errors import CollectionError
from .._model.observation import Observation
from .._settings.load import known_among, load
from .._settings.schema import Settings
from .store import Record, Store

display = Display()


def plain(value: Any) -> Any:
    """The value without Ansible's own string and container types, which differ between releases."""
    return json.loads(json.dumps(value, default=str))


class RunAction(ActionBase):
    OPTIONS: ClassVar[Json] = {}
    _supports_check_mode = True

    def perform(self, options: Json) -> Json:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        self.variables: Json = task_vars or {}
        self.host = plain(self.variables["inventory_hostname"])
        self.store = Store(constants.DEFAULT_LOCAL_TMP)
        result: Json = {"changed": False, **super().run(tmp, task_vars)}
        try:
            return {**result, **self.perform(plain(self.validate_argument_spec(self.OPTIONS)[1]))}
        except CollectionError as error:
            return {**result, "failed": True, "msg": str(error)}

    def _value(self, name: str) -> Any:
        try:
            return plain(self._templar.template(self.variables[name]))
        except AnsibleError as error:
            raise ValueError(f"cannot be evaluated: {error}") from error

    def settings(self) -> tuple[Settings, list[CollectionError]]:
        return load(self.variables, self._value)

    def given(self) -> Json:
        """The values of our variables. Call `settings` first, which names those that cannot be evaluated."""
        return {name: self._value(name) for name in known_among(self.variables)}

    @property
    def inventory_hosts(self) -> list[str]:
        return list(self.variables["groups"]["all"])

    @property
    def play_hosts(self) -> list[str]:
        return list(plain(list(self.variables["ansible_play_hosts_all"])))

    @property
    def is_first_of_batch(self) -> bool:
        """Whether nobody has planned or judged for this host yet. That spares each later host reading all records."""
        return self.store.record(self.host).is_fresh

    def batch_records(self) -> dict[str, Record]:
        return self.store.fresh(plain(list(self.variables["ansible_play_batch"])))

    def play_records(self) -> dict[str, Record]:
        """Ansible runs no task for a host that has failed, even in a play that is not ours."""
        active = set(plain(list(self.variables["ansible_play_hosts"])))
        dropped = CollectionError("It has failed in an earlier task, above.", "Fix that, or leave it out with --limit.")
        return {
            host: self.store.record(host) if host in active else Record(Observation(host, Settings(), [dropped]))
            for host in self.play_hosts
        }

    def require_lockstep(self) -> None:
        """A task that plans for a whole batch needs all its hosts to have taken the task before it."""
        strategy = plain(self._task.get_play().strategy)
        if strategy.endswith(("free", "host_pinned")):
            raise CollectionError(
                f"The play has the strategy {strategy}, and this role plans for all hosts of a batch at once.",
                "Set `strategy: linear` in the play.",
            )

    def progress(self, message: str) -> None:
        display.display(f"{self.host}: {message}")
