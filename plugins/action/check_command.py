"""Stops a command that would pass without having done anything."""

from __future__ import annotations

from typing import ClassVar

from ..module_utils._types import Json
from ..plugin_utils._errors import CollectionError
from ..plugin_utils._run import bootstrap, brief_report, command_line
from ..plugin_utils._run.base import RunAction, plain
from ..plugin_utils._settings.values import host_pattern


class ActionModule(RunAction):
    OPTIONS: ClassVar[Json] = {
        "needs_nodes": {"type": "bool", "default": True},
        "pattern": {"type": "raw", "required": True},
        "nodes": {"type": "list", "default": []},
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
        is_direct = command_line.is_direct()
        if not is_selected and is_direct:
            raise CollectionError(
                f"--tags {','.join(asked)} selects nothing. A run is one plan of only the steps that the nodes need, "
                "and a part of it could leave a node drained or half changed.",
                "To do less, use --limit, --check, -e gpu_reboot=never or -e gpu_cluster_mode=host-only. To prove "
                "nodes that need nothing else, use -e gpu_prove_again=true.",
            )
        if not (is_selected and options["needs_nodes"]):
            return {}
        pattern = host_pattern(options["pattern"])
        of_play = self._task.get_variable_manager().get_vars(play=self._task.get_play())
        if pattern != "gpu_nodes" and "gpu_hosts" not in of_play:
            raise CollectionError(*bootstrap.UNSEEN_PATTERN)
        hosts = f"the group {pattern}" if pattern.isidentifier() else f"the pattern {pattern}"
        if not options["nodes"]:
            fix = "List the GPU nodes there, and pass it with -i, or name other hosts with -e gpu_hosts=PATTERN."
            raise CollectionError(f"The inventory has no hosts in {hosts}.", f"{fix} {options['advice']}".strip())
        if is_direct and set(self.play_hosts).isdisjoint(options["nodes"]):
            raise CollectionError(f"--limit {self.variables['ansible_limit']} selects no host of {hosts}.")
        return {}
