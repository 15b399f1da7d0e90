"""bundle.yml: what each node needs, getting that, and putting it in the bundle."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from pathlib import Path

from ...module_utils._types import Json
from .._driver import delivery
from .._errors import CollectionError
from .._model.facts import unread
from .._model.observation import Observation
from .._model.plan import NodePlan, RunPlan
from .._model.step import FillBundle, Step
from .._operator import helm
from .._operator.chart_images import chart_images
from .._plan import bundling
from .._settings.load import load
from .._settings.schema import Settings
from .._supply import bundle, inputs, saved_facts
from .._waiting import Progress, heartbeat
from . import python_archive, supplying
from .base import display
from .remote import Remote
from .store import Record


def from_saved_facts(path: str, given: Json) -> list[Record]:
    """The variables of this run come before the saved ones."""
    records = []
    for host, saved in saved_facts.read(path).items():
        variables = {**saved["variables"], **given}
        records.append(Record(Observation(host, *load(variables, variables.get), facts=saved["facts"])))
    return records


def save_facts(settings: Settings, records: Iterable[Record]) -> None:
    hosts = [record.host for record in records if record.host.facts]
    if hosts:
        path = saved_facts.write(settings.report_dir, {host.name: saved_facts.entry(host) for host in hosts})
        display.display(f"Facts: {path}")


def _downloading(settings: Settings) -> Settings:
    return replace(settings, bundle=None)


def _plan(host: Observation, folder: str, hosts: Collection[str]) -> NodePlan:
    if host.problems or not host.has_gpu:
        return NodePlan(blockers=list(host.problems), result=None if host.problems else "no-gpu")
    if host.settings.uses_operator and not host.settings.operator_version:
        raise CollectionError(
            "A bundle holds one release of the operator, and none is named.", "Set gpu_operator_version."
        )
    host.settings, host.inputs = replace(host.settings, bundle=folder), inputs.read(_downloading(host.settings), hosts)
    share = bundling.share_of(host)
    host.settings = _downloading(host.settings)
    bundling.check(host, share, is_at_hand=not host.settings.bundle_facts)
    summary = f"Bundle {delivery.describe(share.package_files) or 'no package'}, and a Python"
    step = Step("build.bundle", "stage", summary, FillBundle(share.package_files, share.images))
    kept = f"Its driver came by the method {share.method}, and is not in the bundle. A fresh node would need its own."
    notices = [kept] if share.method in ("packages", "preinstalled") else []
    return NodePlan([step], notices=notices, driver=share.driver, method=share.method, result="bundled")


def plan(record: Record, folder: str, hosts: Collection[str]) -> None:
    try:
        record.plan = _plan(record.host, folder, hosts)
    except CollectionError as failure:
        record.plan = NodePlan(blockers=[failure])
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        if not record.host.settings.bundle_facts:
            raise
        damaged = CollectionError(
            f"Its saved facts are damaged: {error!r}.", "Write them anew with `bundle.yml --check`."
        )
        record.host.facts, record.plan = unread(), NodePlan(blockers=[damaged])


def _gather(
    record: Record, wanted: FillBundle, builder: Remote, progress: Progress
) -> tuple[dict[str, Path], list[str]]:
    settings, machine = record.host.settings, record.host.facts["architecture"]
    supplier, images = supplying.supplier(builder, settings, progress), list(wanted.images)
    files = {package_file.filename: supplier.file(package_file) for package_file in wanted.package_files}
    files[python_archive.name_for(machine)] = python_archive.obtain(settings, machine)
    if settings.uses_operator and settings.operator_version:
        chart = helm.chart(settings, settings.operator_version)
        files[helm.chart_name(settings.operator_version)] = Path(chart.path)
        images += chart_images(chart, settings.operator_version)
    return files, images


def fill(record: Record, folder: str, connect: Callable[[Observation], Remote], progress: Progress) -> None:
    step = next(iter(record.plan.steps), None)
    if not step or not isinstance(step.operation, FillBundle):
        return
    record.outcome.begun[step.id] = step
    try:
        with heartbeat("the bundling", progress):
            bundle.add(folder, *_gather(record, step.operation, connect(record.host), progress))
        record.outcome.done.append(step.id)
    except CollectionError as error:
        record.outcome.failed_step, record.outcome.failure = step.id, error


def as_run(settings: Settings, records: list[Record]) -> RunPlan:
    return RunPlan(settings, {record.host.name: record.plan for record in records}, playbook="bundle")
