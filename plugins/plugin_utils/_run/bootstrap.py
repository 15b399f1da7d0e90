"""A run's first and last contact with a host: its variables, and a Python to read it with."""

from __future__ import annotations

from dataclasses import replace

from ansible import constants
from ansible.release import __version__ as ansible_version

from .._errors import CollectionError
from .._model.observation import Observation
from .._settings.load import ignored
from . import python
from .base import RunAction, plain
from .remote import Remote
from .store import Outcome, Record

UNSEEN_PATTERN = ("gpu_hosts is set in the inventory, where a play cannot see it.", "Pass it with -e.")


def begin(action: RunAction, even_without_gpu: bool = False, from_bundle: bool = True) -> Record:
    """What goes wrong is left in the node's problems, for the report."""
    settings, problems = action.settings()
    host = Observation(action.host, settings if from_bundle else replace(settings, bundle=None), problems)
    configured = constants.config.get_config_value("INTERPRETER_PYTHON", variables=action.variables)
    chosen = plain(action._templar.template(configured))
    try:
        if not problems:
            chosen = None if not chosen or chosen.startswith("auto") else chosen
            python.ensure_python(Remote(action, host), host, chosen, ansible_version, even_without_gpu)
    except CollectionError as error:
        host.problems.append(error)
    return Record(host, outcome=Outcome(notices=[] if problems else ignored(action.variables, settings)))


def unseen_pattern(action: RunAction, host: Observation) -> list[CollectionError]:
    if host.settings.hosts == "gpu_nodes" or action._task.get_play().hosts != ["gpu_nodes"]:
        return []
    return [CollectionError(*UNSEEN_PATTERN)]


def end(action: RunAction, record: Record) -> None:
    try:
        python.remove_temporary(Remote(action, record.host), record.host)
    except CollectionError as error:
        record.outcome.notices.append(f"Remove {record.host.temporary_python} from it. {error.cause}")
