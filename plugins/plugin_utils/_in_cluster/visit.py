"""One visit of the runner: find the new GPU nodes, have them prepared, and note how it went."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from ...module_utils._types import Json
from .._cluster import nodes, remediation
from .._cluster.api import Api
from .._cluster.node_client import NodeClient
from .._data import gpus
from .._errors import CollectionError
from .._model.report import Report
from .._pod.session import Session
from .._settings.schema import Settings
from .._waiting import Progress
from . import marks
from .rights import NAME

_AT_ONCE = 8


@dataclass(frozen=True)
class Visit:
    api: Api
    settings: Settings
    # Changes with the variables and the image.
    config: str
    own_node: str
    say: Progress

    def _note(self, node: Json, result: str, reason: str = "") -> None:
        self.say(f"{nodes.name(node)}: {result}. {reason}".strip())
        path = nodes.path(nodes.name(node))
        if live := self.api.find(path):
            self.api.merge(path, marks.patch(live, result, self.config, time.time(), reason))

    def _has_gpu(self, node: Json) -> bool:
        name = nodes.name(node)
        try:
            with closing(Session(self.settings, name, self.say)) as session:
                has_gpu = b"gpu" in session.run(gpus.PROBE.encode())[1]
            self.api.merge(nodes.path(name), {"metadata": {"labels": {marks.HAS_GPU: str(has_gpu).lower()}}})
        except CollectionError as error:
            self._note(node, "blocked", str(error))
            return False
        if not has_gpu:
            self._note(node, "no-gpu")
        elif name == self.own_node:
            self.say(f"{name}: this pod runs there, so the next one will prepare it from another node.")
        return has_gpu and name != self.own_node

    def _hosts(self, due: list[Json]) -> dict[str, Json]:
        """Each one's own variables. Deploying the runner is no consent to draining the workers from before it."""
        own = self.api.call("GET", f"/api/v1/namespaces/{self.settings.pod_namespace}/configmaps/{NAME}")

        def is_older(node: Json) -> bool:
            is_before: bool = node["metadata"]["creationTimestamp"] < own["metadata"]["creationTimestamp"]
            return is_before and not marks.is_rebuilt(node)

        return {nodes.name(node): {"gpu_protect_pods": is_older(node)} for node in due}

    def _new_gpu_nodes(self) -> list[Json]:
        due = []
        for node in list(self.api.items("/api/v1/nodes", labelSelector=self.settings.runner_selector)):
            verdict = marks.verdict(node, self.config, time.time())
            if verdict == "note-served":
                self._note(node, "served")
            elif verdict == "give-up":
                self._note(node, "failed", "The runs on it keep ending without a report. See their pods' logs.")
                remediation.resume_unless_cordoned(NodeClient(self.api, nodes.name(node), self.settings, self.say))
            elif verdict == "prepare":
                due.append(node)
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return [node for node, has_gpu in zip(due, pool.map(self._has_gpu, due), strict=True) if has_gpu]

    def _tend_healers(self) -> bool:
        """Resume those that were paused for a Node that has gone. Returns whether a node that is away pauses none."""
        k8s_nodes = list(self.api.items("/api/v1/nodes"))
        for healer, token in remediation.forgotten(self.api, k8s_nodes):
            self.say(f"Resuming {healer['title']}, which was paused for a Node that has gone.")
            remediation.set_paused(self.api, token, healer, False)
        away = [
            node for node in k8s_nodes if remediation.paused(node) and marks.mark_of(node) and not nodes.is_ready(node)
        ]
        for node in away:
            titles = " and ".join(healer["title"] for healer in remediation.paused(node))
            self.say(f"{nodes.name(node)} has not come back, and keeps {titles} paused. Repair it, or delete its Node.")
        return not away

    def make(self, prepare: Callable[[dict[str, Json]], Report | None]) -> bool:
        """`prepare` returns report.json, if the run got that far. Returns whether all went well."""
        is_well = self._tend_healers()
        due = {nodes.name(node): node for node in self._new_gpu_nodes()}
        if not due:
            self.say("There is no new GPU node.")
            return is_well
        hosts = self._hosts(list(due.values()))
        for node in due.values():
            self._note(node, "started")
        report = prepare(hosts)
        if not report:
            return False
        for entry in report["nodes"]:
            self._note(due[entry["host"]], *marks.outcome(report, entry))
        return is_well and not any(
            entry.get("failure") or entry["result"] in ("failed", "blocked") for entry in report["nodes"]
        )
