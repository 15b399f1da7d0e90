"""Reads the cluster, assesses the nodes that status.yml has read, and reports."""

from __future__ import annotations

from ..module_utils._types import Json
from ..plugin_utils._errors import CollectionError
from ..plugin_utils._run.base import RunAction, display
from ..plugin_utils._settings.load import disagreements
from ..plugin_utils._status import cluster, files, text
from ..plugin_utils._status.assess import assess


class ActionModule(RunAction):
    _requires_connection = False

    def perform(self, options: Json) -> Json:
        records, (settings, _) = self.play_records(), self.settings()
        valid = {name: record.host.settings for name, record in records.items() if not record.host.problems}
        settings = next(iter(valid.values()), settings)
        blockers: list[CollectionError] = disagreements(valid)
        found = cluster.Cluster(problem=blockers[0]) if blockers else cluster.read(settings)

        nodes, failures = [], {}
        for name, record in records.items():
            nodes.append(node := assess(record.host, found))
            node["notices"] += record.outcome.notices
            if failing := [concern for concern in node["concerns"] if concern in record.host.settings.status_fail_on]:
                failures[name] = ", ".join(failing)
        of_run = blockers or list(filter(None, [found.problem])), list(filter(None, [found.notice]))
        report = files.build(nodes, bool(self._task.check_mode), *of_run)
        display.display(text.summary(report))
        display.display("".join(f"\n{what}: {path}" for what, path in files.write(report, settings.report_dir).items()))
        return {"failures": failures, "work": {"fail": list(records)} if failures else {}}
