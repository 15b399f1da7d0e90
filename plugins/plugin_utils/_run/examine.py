"""The case of a running node."""

from __future__ import annotations

from .._doctor.case import Case
from .._errors import Refusal
from .._model.observation import Observation
from .remote import Remote


def examine(remote: Remote, node: Observation) -> Case:
    """A node that cannot be read gives a case too."""
    try:
        if node.problems:
            raise Refusal(" ".join(map(str, node.problems)))
        return Case(node.host, **remote.module("gpu_evidence", {})["evidence"])
    except Refusal as refusal:
        reasons = {"host": str(refusal), "cluster": "its Node is known only by what the host tells"}
        return Case(node.host, unread=reasons, is_unreadable=True)
