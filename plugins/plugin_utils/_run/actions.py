"""Carrying out a step. An action that is not a method here is a module of the collection."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from ...module_utils._paths import GPU_FEATURES
from ...module_utils._types import Json
from .._cluster import applying, drain, exporter, manifests, nodes, shield
from .._cluster.api import Api
from .._cluster.member import Member
from .._cluster.proof import Busy, Inconclusive, Proof, admit_pods, fetch_image
from .._errors import Refusal
from .._model.driver import Driver
from .._model.step import Step
from .._model.supply import Parcel
from .._operator import changing, readiness
from .._plan import journal
from .._waiting import NotYet, Progress, heartbeat, wait_for
from . import lease, mig, python, release, supplying
from .reboot import reboot
from .remote import Remote
from .store import Record

_FEATURES_SECONDS = 30


class Actions:
    def __init__(self, remote: Remote, record: Record, progress: Progress) -> None:
        self.remote = remote
        self.record = record
        self.progress = progress

    def note_kept(self, kept: list[str]) -> None:
        """The files and packages that a restore point could not take back."""
        if kept:
            self.record.outcome.notices.append(f"Others have changed or need {', '.join(kept)}, which stay.")

    def take(self, step: Step) -> None:
        action: Callable[..., None] | None = getattr(self, f"do_{step.call.action}", None)
        if action:
            action(**step.call.args)
            return
        with heartbeat(step.id, self.progress):
            result = self.remote.module(step.call.action, step.call.args)
        if step.builds:
            _check_build(step.builds, result["module"])

    @cached_property
    def api(self) -> Api:
        settings = self.record.node.settings
        return Api(settings, settings.api_timeout, self.progress)

    @property
    def member(self) -> Member:
        return Member(self.api, str(self.record.plan.node_name), self.record.node.settings, self.progress)

    def do_unlock(self) -> None:
        lease.release(self.remote, self.record)

    def do_keep_python(self) -> None:
        python.keep(self.remote, self.record.node)

    def do_obtain(self, parcels: list[Parcel], tools: Json | None) -> None:
        with heartbeat("the build", self.progress):
            supplying.obtain(self.remote, self.record.node.settings, self.progress, parcels, tools)

    def do_deliver(self, parcels: list[Parcel]) -> None:
        with heartbeat("the copying", self.progress):
            supplying.deliver(self.remote, self.record.node.settings, self.progress, parcels)

    def do_put_license(self, path: str) -> None:
        supplying.put_license(self.remote, path)

    def do_pull(self, image: str) -> None:
        with heartbeat("the pull", self.progress):
            supplying.pull(self.remote, self.record.node.settings, image)

    def do_runtime_config(self, **args: object) -> None:
        self.remote.action("runtime_config", args)

    def do_reboot(self, into_deployment: bool, into: str | None = None) -> None:
        reboot(self.remote, self.record.node, self.progress, into_deployment, into)

    def do_switch_mig(self, instances: list[str]) -> None:
        mig.switch(self.remote, self.record.node, self.progress, instances, self.record.before.facts)

    def do_apply(self, manifest: Json) -> None:
        applying.apply(self.api, manifest)

    def do_delete(self, manifest: Json) -> None:
        self.api.find(manifests.path(manifest), "DELETE")

    def do_await_machine_config(self, needs_room: bool = False) -> None:
        member = self.member
        member.await_machine_config(needs_room)
        if nodes.info(member.read(), "bootID") != self.record.node.facts["boot_id"]:
            raise Refusal("The machine-config-operator has updated it since it was read.", "Run again.")

    def do_hold(self, names: list[str]) -> None:
        for name in names:
            replace(self.member, name=name).hold()

    def do_install_chart(self, chart: str, values: Json) -> None:
        changing.install_chart(self.api, self.record.node.settings, self.progress, chart, values)

    def do_install_bundle(self, version: str) -> None:
        changing.install_bundle(self.api, self.record.node.settings, self.progress, version)

    def do_set_policy(self, spec: Json, namespace: str, csv: str | None) -> None:
        changing.set_policy(self.api, spec, namespace, csv)

    def do_stop_plugin(self, has_operator: bool) -> None:
        self.member.stop_plugin(has_operator)

    def do_taint(self, present: bool) -> None:
        self.member.taint(present)

    def do_drain(self, only_gpu_pods: bool) -> None:
        drain.drain(self.member, only_gpu_pods)

    def do_label(self, labels: dict[str, str]) -> None:
        self.member.label(labels, "labels")

    def do_label_for_operator(self, labels: Json) -> None:
        self.member.set_labels(labels)

    def do_await_operator(self, namespace: str, restart: bool) -> None:
        if self.record.plan.reboots:
            self.remote.observe()
        self.member.await_ready(self.record.node.facts["boot_id"])
        admit_pods(self.member)
        readiness.await_node(self.member, namespace, restart)

    def do_uncordon(self) -> None:
        release.uncordon(self.member, self.remote, self.record)

    def do_shield(self, healers: list[Json]) -> None:
        shield.put_up(self.member, healers)

    def do_unshield(self) -> None:
        release.unshield(self.member, self.record)

    def do_resume_healer(self, healer: Json, token: str) -> None:
        shield.set_paused(self.api, token, healer, False)

    def do_close_journal(self) -> None:
        """Without a proof, the way back stays."""
        outcome = self.record.outcome
        if not outcome.failure and (outcome.result != "inconclusive" or outcome.keeps_proof):
            self.remote.module("node_journal", {"action": "close"})

    def do_fetch_images(self, images: list[str]) -> None:
        for image in images:
            fetch_image(self.member, image)

    def do_prove(self, image: str, restart_plugin: bool, is_change: bool, holds: bool) -> None:
        """A change that cannot be proved goes no further, unless it has left its node's GPU pods running."""
        record, outcome = self.record, self.record.outcome
        if record.plan.has("activate") or record.plan.delegated:
            self.remote.observe()
        try:
            outcome.output = Proof(self.member, record.node.facts, image).run(restart_plugin, holds)
            outcome.result = "proved"
        except Inconclusive as reason:
            outcome.result = "inconclusive"
            is_owed = journal.has_unproved_software(record.before) and not record.node.settings.skip_drain
            was_drained = "drain.node" in outcome.done or record.plan.standing.cordoned_by_us or is_owed
            if is_change and (was_drained or not isinstance(reason, Busy)):
                raise Inconclusive(f"It has changed, and is not proved. {reason.cause}", reason.fix) from None
            outcome.keeps_proof = holds
            outcome.notices.append(f"{reason} Its earlier proof still holds." if holds else str(reason))

    def do_await_exporter(self) -> None:
        try:
            exporter.await_ready(self.member)
        except Refusal as refusal:
            self.record.outcome.notices.append(str(refusal))

    def do_publish_features(self) -> None:
        """Node Feature Discovery would do this. GPUs work without the labels, so their absence is only a notice."""

        def probe() -> dict[str, str]:
            labels = nodes.parse_features(self.remote.shell('cat "$1" 2>/dev/null; true', GPU_FEATURES))
            if not labels:
                raise NotYet(f"{GPU_FEATURES} has none.")
            return labels

        try:
            labels = wait_for("GPU feature discovery's labels", _FEATURES_SECONDS, probe, self.progress)
            self.member.label(labels, "features")
        except Refusal as refusal:
            self.record.outcome.notices.append(f"{refusal} The next run tries again.")


def _check_build(planned: Driver, module: Json) -> None:
    built = f"{module.get('version')} {module.get('flavor')}"
    if built != str(planned):
        raise Refusal(
            f"The staged deployment has driver {built}, but the plan was for {planned}. It has not been booted.",
            "To accept that driver, set gpu_driver_version to it and unset gpu_driver_flavor.",
        )
