"""The doctor inside site.yml: why a node has failed, before the rollback takes the evidence away."""

from __future__ import annotations

from .._cluster.api import ApiError
from .._doctor import survey
from .._doctor.logs.reading import scan_text
from .._model.diagnosis import Diagnosis
from .._model.module_calls import AwaitUnits
from .._model.node_operations import Proving
from .._offering.proof import Inconclusive
from . import diagnosing
from .examine import examine
from .remote import Remote
from .store import Record


def is_due(record: Record) -> bool:
    """Whether the doctor should look: after a failure in the proof, or in loading and checking the driver."""
    outcome = record.outcome
    is_about_gpus = outcome.has_failed_in(Proving | AwaitUnits)
    is_anothers_fault = isinstance(outcome.failure, ApiError | Inconclusive)
    return is_about_gpus and not (outcome.is_gone or outcome.is_locked_out or is_anothers_fault)


def diagnosis(remote: Remote, record: Record) -> Diagnosis:
    case = examine(remote, record.host)
    # The proof's pod has been deleted, and what it said is in the failure.
    case.hits += scan_text(str(record.outcome.failure), "the failed step")
    if record.outcome.has_failed_in(Proving):
        survey.read([case], record.host.settings)
    else:
        case.unread["cluster"] = "the run had not come as far as the cluster"
    return diagnosing.verdict(case)
