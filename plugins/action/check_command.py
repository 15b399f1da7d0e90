"""Stops a command that would pass without having done anything."""

from __future__ import annotations

from pathlib import Path
from typing import ClassVar

from ansible import context

from ..module_utils._types import Json
from ..plugin_utils._errors import CollectionError
from ..plugin_utils._run import brief_report
from ..plugin_utils._run.base import RunAction, plain
from ..plugin_utils._run.remote import COLLECTION

_PLAYBOOKS = Path(__file__).resolve().parents[2] / "playbooks"


def _is_ours(playbook: str) -> bool:
    """Whether it is one of ours: by its full name, in playbooks/, or as the file of the same name at the top of a
    clone.
    """
    path = Path(playbook).resolve()
    is_shipped = path.parent in (_PLAYBOOKS, _PLAYBOOKS.parent) and (_PLAYBOOKS / path.name).exists()
    return is_shipped or playbook.startswith(f"{COLLECTION}.")


class ActionModule(RunAction):
    OPTIONS: ClassVar[Json] = {
        "needs_nodes": {"type": "bool", "default": True},
        "advice": {"default": ""},
        "playbook": {"required": True},
    }
    _requires_connection = False

    def perform(self, options: Json) -> Json:
        with brief_report.on_error(options["playbook"], self.settings()[0], bool(self._task.check_mode)):
            return self._check(options)

    def _check(self, options: Json) -> Json:
        asked, inherited = plain(list(self.variables["ansible_run_tags"])), set(self._task.tags) - {"always"}
        is_selected = {"all", "tagged" if inherited else "untagged", *inherited}.intersection(asked)
        # A playbook that imports ours may be cut by --tags or --limit for the sake of its other plays.
        is_direct = all(map(_is_ours, context.CLIARGS.get("args", ())))
        if not is_selected and is_direct:
            raise CollectionError(
                f"--tags {','.join(asked)} selects nothing. A run is one plan of only the steps that the nodes need, "
                "and a part of it could leave a node drained or half changed.",
                "To do less, use --limit, --check, -e gpu_reboot=never or -e gpu_cluster_mode=host-only. To prove "
                "nodes that need nothing else, use -e gpu_prove_again=true.",
            )
        if not (is_selected and options["needs_nodes"]):
            return {}
        if not (nodes := self.variables["groups"].get("gpu_nodes")):
            raise CollectionError(
                "The inventory has no hosts in the group gpu_nodes.",
                f"List the GPU nodes there, and pass it with -i. {options['advice']}".strip(),
            )
        if is_direct and set(self.play_hosts).isdisjoint(nodes):
            raise CollectionError(f"--limit {self.variables['ansible_limit']} selects no host of the group gpu_nodes.")
        return {}
