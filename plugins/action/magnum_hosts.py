"""Waits for a Magnum cluster, and finds the hosts for the main job."""

from __future__ import annotations

from ..module_utils._types import Json
from ..plugin_utils._errors import CollectionError
from ..plugin_utils._inventory import GPU_NODES
from ..plugin_utils._magnum import hook
from ..plugin_utils._run import brief_report, text
from ..plugin_utils._run.base import RunAction, display, plain
from ..plugin_utils._settings.options import checked


class ActionModule(RunAction):
    _requires_connection = False

    def perform(self, options: Json) -> Json:
        (settings, problems), check_mode = self.settings(), bool(self._task.check_mode)
        with brief_report.on_error("magnum", settings, check_mode):
            if listed := plain(list(self.variables["groups"].get(GPU_NODES, []))):
                raise CollectionError(
                    f"The inventory already has hosts in {GPU_NODES}, such as {listed[0]}.",
                    "magnum.yml finds the hosts itself. Leave those out, or run site.yml on them.",
                )
            found = hook.find_hosts(checked(settings, problems), check_mode, display.display)
        said = "\n".join(found.notices)
        if not found.hosts:
            results = brief_report.write("magnum", settings, check_mode, found.notices, records=found.proofs)
            said = text.summary(results) if found.proofs else said
        if said:
            display.display(said)
        if failed := [record.host.name for record in found.proofs if record.outcome.failure]:
            raise CollectionError(f"The proof has failed on {', '.join(failed)}.", "See the report above.")
        return {"hosts": found.hosts, "uuid": found.uuid, "sizes": found.sizes}
