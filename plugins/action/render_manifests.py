"""Writes the cluster objects that the nodes need to a folder."""

from __future__ import annotations

from pathlib import Path

from ..module_utils._system import write_atomic
from ..module_utils._types import Json
from ..plugin_utils._errors import CollectionError
from ..plugin_utils._run import brief_report, rendering
from ..plugin_utils._run.base import RunAction, display
from ..plugin_utils._settings.load import disagreements
from ..plugin_utils._settings.options import checked


class ActionModule(RunAction):
    _requires_connection = False

    def perform(self, options: Json) -> Json:
        (settings, problems), check_mode = self.settings(), bool(self._task.check_mode)
        records = list(self.play_records().values())
        with brief_report.on_error("manifests", settings, check_mode):
            checked(settings, problems or disagreements({one.host.name: one.host.settings for one in records}))
            for record in records:
                record.plan = rendering.placed(record.host)
            if blocked := [f"{one.host.name}: {error}" for one in records for error in one.plan.blockers]:
                raise CollectionError("\n".join(blocked), "Fix that, or leave those hosts out with --limit.")
            wanted = rendering.texts(settings, [(record.host, record.plan) for record in records])
            if not wanted:
                raise CollectionError("None of these hosts has an NVIDIA GPU.")
            try:
                diffs = self._write(wanted, check_mode)
                notices = rendering.notices(settings, wanted)
            except OSError as error:
                raise CollectionError(f"The manifests cannot be written: {error}.", "Set gpu_manifests_dir.") from None
        brief_report.write("manifests", settings, check_mode, notices, records=records)
        display.display("\n".join([*dict.fromkeys(one for r in records for one in r.outcome.notices), *notices]))
        return {"changed": bool(diffs), **({"diff": diffs} if self._task.diff else {})}

    def _write(self, wanted: dict[Path, str], check_mode: bool) -> list[Json]:
        diffs = []
        for path, text in wanted.items():
            before = path.read_text(errors="replace") if path.exists() else ""
            if before != text:
                diffs.append({"before_header": str(path), "after_header": str(path), "before": before, "after": text})
                if not check_mode:
                    write_atomic(str(path), text.encode())
        return diffs
