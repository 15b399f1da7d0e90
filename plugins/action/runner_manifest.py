"""Writes the manifest of the in-cluster runner."""

from __future__ import annotations

from pathlib import Path

from ..module_utils._system import write_atomic
from ..module_utils._types import Json
from ..plugin_utils._errors import CollectionError
from ..plugin_utils._in_cluster import manifest, variables
from ..plugin_utils._run import brief_report
from ..plugin_utils._run.base import RunAction, display
from ..plugin_utils._settings.options import checked


class ActionModule(RunAction):
    _requires_connection = False

    def perform(self, options: Json) -> Json:
        (settings, problems), check_mode = self.settings(), bool(self._task.check_mode)
        with brief_report.on_error("runner", settings, check_mode):
            variables.check(checked(settings, problems))
        text = manifest.render(
            settings, {name: self._value(name) for name in variables.NAMES if name in self.variables}
        )
        path = Path(settings.report_dir, f"{manifest.NAME}.yaml")
        try:
            before = path.read_text() if path.exists() else ""
            if text != before and not check_mode:
                write_atomic(str(path), text.encode())
        except OSError as error:
            raise CollectionError(f"{path} cannot be written: {error.strerror}.", "Set gpu_report_dir.") from None
        notice = f"Deploy the runner with: kubectl apply -f {path}"
        brief_report.write("runner", settings, check_mode, [notice])
        display.display(notice)
        diff = {"diff": {"before": before, "after": text}} if self._task.diff else {}
        return {"changed": text != before, "path": str(path), **diff}
