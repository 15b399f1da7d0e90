"""Fails magnum.yml if the main job has found no GPU at all, or if the cluster has grown meanwhile."""

from __future__ import annotations

from typing import ClassVar

from ..module_utils._types import Json
from ..plugin_utils._magnum import hook
from ..plugin_utils._magnum.cloud import CloudError
from ..plugin_utils._magnum.model import no_gpus
from ..plugin_utils._run.base import RunAction, display


class ActionModule(RunAction):
    OPTIONS: ClassVar[Json] = {"uuid": {"type": "str", "required": True}, "sizes": {"type": "dict", "required": True}}
    _requires_connection = False

    def perform(self, options: Json) -> Json:
        run, settings = self.store.run(), self.settings()[0]
        try:
            hook.check_not_grown(settings, **options)
        except CloudError as error:
            display.warning(f"Nodes may have been added during this run. {error.cause}")
        if all(plan.result == "no-gpu" for plan in run.nodes.values()):
            detail = f"there is no NVIDIA device in {', '.join(run.nodes)}."
            raise no_gpus(f"the cluster {settings.magnum_cluster}", detail)
        return {}
