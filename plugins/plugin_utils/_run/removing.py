"""The actions that only an uninstall takes."""

from __future__ import annotations

from ...module_utils._paths import STATE_DIR
from .._operator import leftovers
from . import mig, supplying
from .actions import Actions


class Removing(Actions):
    def _notice(self, text: str | None) -> None:
        self.record.outcome.notices += [text] if text else []

    def do_end_mig(self) -> None:
        mig.turn_off(self.remote)

    def do_restore_original(self, **unrecorded: list[str]) -> None:
        args = {"action": "uninstall", "timeout": self.record.node.settings.install_timeout, **unrecorded}
        self.note_kept(self.remote.module("node_journal", args)["kept"])

    def do_drop_images(self) -> None:
        supplying.drop_images(self.remote)

    def do_unmark(self, keep: list[str]) -> None:
        self.member.unmark(keep)

    def do_forget(self) -> None:
        """The journal is what lets a later run finish an uninstall. The lock and the Python go with it."""
        outcome = self.record.outcome
        if all(step.id in outcome.done for step in self.record.plan.steps if step.id != "journal.forget"):
            self.remote.shell('rm -rf "$1" && sync', STATE_DIR)
            outcome.locked_at = None

    def do_remove_operator(self, source: str, csv: str | None) -> None:
        leftovers.remove_operator(self.api, self.record.node.settings, source, csv)

    def do_remove_operator_labels(self, names: list[str]) -> None:
        for name in names:
            leftovers.remove_operator_labels(self.api, name)

    def do_remove_features(self, names: list[str]) -> None:
        for name in names:
            leftovers.remove_features(self.api, name)

    def do_remove_definition(self, name: str) -> None:
        self._notice(leftovers.remove_definition(self.api, self.record.node.settings, name))

    def do_remove_namespace(self, delete: bool) -> None:
        self._notice(leftovers.remove_namespace(self.api, self.record.node.settings.namespace, delete))
