"""The case of a running node."""

from __future__ import annotations

from .._doctor.case import Case
from .._errors import CollectionError
from .._model.observation import Observation
from .remote import Remote


def examine(remote: Remote, host: Observation) -> Case:
    """A node that cannot be read gives a case too."""
    try:
        if host.problems:
            raise CollectionError(" ".join(map(str, host.problems)))
        return Case(host.name, **remote.module("gpu_evidence", {})["evidence"])
    except CollectionError as error:
        reasons = {"host": str(error), "cluster": "its Node is known only by what the host tells"}
        return Case(host.name, unread=reasons, is_unreadable=True)
