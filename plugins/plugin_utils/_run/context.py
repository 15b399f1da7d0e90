"""What a host's operations work with."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from .._cluster.api import Api
from .._cluster.node_client import NodeClient
from .._waiting import Progress
from .remote import Remote
from .store import Record


@dataclass
class Context:
    remote: Remote
    record: Record
    progress: Progress

    @cached_property
    def api(self) -> Api:
        settings = self.record.host.settings
        return Api(settings, settings.api_timeout, self.progress)

    @property
    def k8s_node(self) -> NodeClient:
        return NodeClient(self.api, str(self.record.plan.node_name), self.record.host.settings, self.progress)
