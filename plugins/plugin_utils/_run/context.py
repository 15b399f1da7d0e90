"""What a host's operations work with."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from .._cluster.api import Api
from .._cluster.member import Member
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
        settings = self.record.node.settings
        return Api(settings, settings.api_timeout, self.progress)

    @property
    def member(self) -> Member:
        return Member(self.api, str(self.record.plan.node_name), self.record.node.settings, self.progress)
