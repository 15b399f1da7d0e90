"""The one task of image.yml for a bootable container image."""

from __future__ import annotations

import shlex

from ..module_utils._types import Json
from ..plugin_utils._errors import CollectionError
from ..plugin_utils._model.observation import Observation
from ..plugin_utils._model.plan import RunPlan
from ..plugin_utils._plan import image
from ..plugin_utils._run import base_image, bundling, plan_text, report
from ..plugin_utils._run.base import RunAction, display
from ..plugin_utils._run.remote import Remote
from ..plugin_utils._run.store import Outcome, Record
from ..plugin_utils._settings.load import ignored
from ..plugin_utils._settings.options import checked


class ActionModule(RunAction):
    def perform(self, options: Json) -> Json:
        settings, check_mode = checked(*self.settings()), bool(self._task.check_mode)
        host, notices = image.adopt(Observation(str(settings.base_image), settings))
        record, builder = (
            Record(host, outcome=Outcome(notices=[*ignored(self.variables, host.settings), *notices])),
            Remote(self, host),
        )
        base_image.plan(record, builder, self.inventory_hosts, self.progress)
        run = RunPlan(settings, {host.name: record.plan}, playbook="image")
        bundling.save_facts(settings, [record])
        display.display(plan_text.plan(run, {host.name: host.facts}))
        has_changed = not run.blocked and (check_mode or base_image.write(record, builder, self.progress))
        result = report.publish(run, [record], check_mode)["nodes"][0]["result"]
        if result in ("blocked", "failed"):
            raise CollectionError(f"{result}: see the report above")
        if not check_mode:
            display.display(f"Build it with: podman build --tag NAME {shlex.quote(settings.image_dir)}")
        return {"changed": has_changed}
