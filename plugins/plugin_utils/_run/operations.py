"""Carrying out a step's operation."""

from __future__ import annotations

from ...module_utils._types import Json
from .._errors import CollectionError
from .._model.driver import Driver
from .._model.host_operations import HostOperation
from .._model.module_calls import ModuleCall
from .._model.node_operations import NodeOperation
from .._model.step import FillBundle, RunTasks, Step, WriteBuildFolder
from . import on_cluster, on_host, on_node
from .context import Context


def _check_build(planned: Driver, module: Json) -> None:
    built = f"{module.get('version')} {module.get('flavor')}"
    if built != str(planned):
        raise CollectionError(
            f"The staged deployment has driver {built}, but the plan was for {planned}. It has not been booted.",
            "To accept that driver, set gpu_driver_version to it and unset gpu_driver_flavor.",
        )


def take(context: Context, step: Step) -> None:
    operation = step.operation
    if isinstance(operation, ModuleCall):
        result = context.remote.call(operation)
        if step.builds:
            _check_build(step.builds, result["module"])
    elif isinstance(operation, HostOperation):
        on_host.take(context, operation)
    elif isinstance(operation, NodeOperation):
        on_node.take(context, operation)
    elif isinstance(operation, FillBundle | WriteBuildFolder | RunTasks):
        raise TypeError(f"no executor takes {step.id}")
    else:
        on_cluster.take(context, operation)
