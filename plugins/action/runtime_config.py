"""The controller's half of runtime_config: the node reports its files, this edits them, the node applies the edit."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._runtime.apply import OPTIONS
from ..module_utils._runtime.runtimes import RUNTIMES
from ..plugin_utils._errors import CollectionError
from ..plugin_utils._runtime import providers

_MODULE = "gpuready.k8s.runtime_config"


class ActionModule(ActionBase):
    _supports_check_mode = True

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = super().run(tmp, task_vars)
        try:
            return {**result, **self._configure(self._options(), task_vars)}
        except CollectionError as error:
            return {**result, "failed": True, "msg": str(error)}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def _options(self) -> dict[str, Any]:
        options: dict[str, Any] = self.validate_argument_spec(OPTIONS)[1]
        options["runtime"] = providers.runtime_name(options["runtime"])
        typed = options["runtime_version"]
        options["runtime_version"] = None if typed in (None, "") else providers.runtime_version(typed)
        if options["timeout"] < 1:
            raise CollectionError(f"timeout is {options['timeout']}.", "Give it in seconds, 1 or more.")
        return options

    def _configure(self, options: dict[str, Any], task_vars: dict[str, Any] | None) -> dict[str, Any]:
        result: dict[str, Any] = self._execute_module(_MODULE, options, task_vars=task_vars)
        if result.get("failed"):
            return result
        observed = result.pop("observed")
        provider, handler = providers.PROVIDERS[options["runtime"]], options["handler"]
        edit = provider(observed, options["state"], handler == "always", handler == "defined")
        result.update(
            mode=edit.mode,
            handler=edit.handler,
            low_level_runtime=edit.low_level_runtime,
            path=observed["config_path"],
            runtime_version=observed["version"],
            disarmed_hooks=list(edit.disarmed),
            files=[],
            checked=False,
            restarted=False,
            restart_required=edit.restart_needed,
        )
        if not (edit.files or (edit.restart_needed and options["restart"])):
            return result

        change = {
            "based_on": observed["files"],
            "files": edit.files,
            "restart_needed": edit.restart_needed,
            "programs": edit.programs if options["state"] == "present" else [],
        }
        result.update(self._execute_module(_MODULE, {**options, "edit": change}, task_vars=task_vars))
        result.pop("invocation", None)
        if result.get("not_checked"):
            title = RUNTIMES[options["runtime"]].TITLE
            result["msg"] = f"The config was not checked by {title}: {result['not_checked']}."
        else:
            result.pop("not_checked", None)
        if self._task.diff:
            diffs = dict(zip(edit.files, edit.diffs, strict=True))
            result["diff"] = [diffs[path] for path in result["files"]]
        return result
