"""The four tasks of bundle.yml."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

from ..module_utils._types import Json
from ..plugin_utils._errors import CollectionError
from ..plugin_utils._run import bootstrap, bundling, plan_text, report
from ..plugin_utils._run.base import RunAction, display
from ..plugin_utils._run.remote import Remote
from ..plugin_utils._run.store import Record
from ..plugin_utils._settings.options import checked
from ..plugin_utils._settings.schema import Settings
from ..plugin_utils._supply import bundle


class ActionModule(RunAction):
    OPTIONS: ClassVar[Json] = {"phase": {"choices": ["observe", "plan", "fill", "report"], "required": True}}

    def perform(self, options: Json) -> Json:
        settings, problems = self.settings()
        checked(settings, problems if settings.bundle_facts else [])
        if not settings.bundle and not self._task.check_mode:
            raise CollectionError("No folder is named for the bundle.", "Pass it with -e gpu_bundle=DIR.")
        phases = {"observe": self._observe, "plan": self._plan, "fill": self._fill, "report": self._report}
        return phases[options["phase"]](settings)

    def _observe(self, settings: Settings) -> Json:
        record = bootstrap.begin(self, from_bundle=False)
        try:
            if record.host.has_gpu and not record.host.problems:
                Remote(self, record.host).observe()
        except CollectionError as error:
            record.host.problems.append(error)
        bootstrap.end(self, record)
        self.store.save(record)
        return {}

    def _read(self, settings: Settings) -> list[Record]:
        if settings.bundle_facts:
            return bundling.from_saved_facts(settings.bundle_facts, self.given())
        records = list(self.play_records().values())
        bundling.save_facts(settings, records)
        return records

    def _plan(self, settings: Settings) -> Json:
        records = self._read(settings)
        for record in records:
            bundling.plan(record, settings.bundle or settings.report_dir, self.inventory_hosts)
            self.store.save(record)
        run = bundling.as_run(settings, records)
        self.store.begin(run)
        display.display(plan_text.plan(run, {record.host.name: record.host.facts for record in records}))
        return {}

    def _fill(self, settings: Settings) -> Json:
        run = self.store.run()
        if run.blocked or self._task.check_mode:
            return {"skipped": True}
        for record in map(self.store.record, run.nodes if settings.bundle_facts else [self.host]):
            bundling.fill(record, str(settings.bundle), partial(Remote, self), self.progress)
            self.store.save(record)
        return {"changed": True}

    def _report(self, settings: Settings) -> Json:
        run = self.store.run()
        results = report.publish(run, list(map(self.store.record, run.nodes)), bool(self._task.check_mode))
        if failed := [node["host"] for node in results["nodes"] if node["result"] in ("blocked", "failed")]:
            raise CollectionError(f"The bundle does not serve {', '.join(failed)}: see the report above")
        if any(node["result"] == "bundled" for node in results["nodes"]):
            display.display(f"Bundle: {settings.bundle}\nImages to mirror: {settings.bundle}/{bundle.IMAGES}")
        return {}
