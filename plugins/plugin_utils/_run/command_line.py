"""The command that the user has typed, and others that work in the same place."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

from ansible import constants, context

from .remote import COLLECTION

_PLAYBOOKS = Path(__file__).resolve().parents[3] / "playbooks"
# Nothing that could hold a secret: a file's name, or one of our variables with a plain word.
_HARMLESS = re.compile(r"@\S+|gpu_\w+=[\w./:,%~+-]*")


def _playbooks() -> list[str]:
    return list(context.CLIARGS.get("args", ()))


def _is_our_file(playbook: str) -> bool:
    """In playbooks/, or as the file of the same name at the top of a clone."""
    path = Path(playbook).resolve()
    return path.parent in (_PLAYBOOKS, _PLAYBOOKS.parent) and (_PLAYBOOKS / path.name).exists()


def is_direct() -> bool:
    """Whether it names only playbooks of ours."""
    return all(_is_our_file(playbook) or playbook.startswith(f"{COLLECTION}.") for playbook in _playbooks())


def _start() -> list[str]:
    given = list(context.CLIARGS.get("inventory") or ())
    sources = [] if given == list(constants.config.get_config_value("DEFAULT_HOST_LIST")) else given
    return ["ansible-playbook", *(word for source in sources for word in ("-i", source))]


def localized(fix: str, with_drain: bool) -> str:
    """A fix whose command for site.yml has this run's inventory, our playbook's name here, and the consent."""
    if not _playbooks():
        return fix
    beside = (str(Path(playbook).with_name("site.yml")) for playbook in _playbooks() if _is_our_file(playbook))
    command = shlex.join([*_start(), next(beside, f"{COLLECTION}.site")])
    consent = " -e gpu_drain=true" if with_drain and "gpu_drain" not in fix else ""
    return fix.replace("`ansible-playbook site.yml", f"`{command}{consent}")


def repeated(variables: dict[str, str], hosts: list[str] | None) -> str:
    """This run's command, for these hosts and with these variables in place of its own."""
    options = [option.split() for option in context.CLIARGS.get("extra_vars", ())]
    kept = [word for words in options if all(map(_HARMLESS.fullmatch, words)) for word in words]
    pairs = [word for word in kept if word.partition("=")[0] not in variables]
    pairs += (f"{name}={value}" for name, value in variables.items())
    limit = ",".join(hosts) if hosts else context.CLIARGS.get("subset")
    words = [*_start(), *_playbooks(), *(["--limit", limit] if limit else [])]
    command = shlex.join([*words, *(word for pair in pairs for word in ("-e", pair))])
    return command if len(kept) == sum(map(len, options)) else f"{command}  # Put your other -e options first."
