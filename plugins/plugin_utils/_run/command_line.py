"""The command that the user has typed, and others that work in the same place."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection
from pathlib import Path

from ansible import constants, context

from .._settings.load import known_among
from .remote import COLLECTION

_PLAYBOOKS = Path(__file__).resolve().parents[3] / "playbooks"
# The options by which a run gets in, by their keys in Ansible's CLIARGS.
_ACCESS = {
    "remote_user": "--user", "private_key_file": "--private-key", "ask_pass": "--ask-pass",
    "become_ask_pass": "--ask-become-pass", "ask_vault_pass": "--ask-vault-pass", "vault_ids": "--vault-id",
    "vault_password_files": "--vault-password-file",
}  # fmt: skip


def _playbooks() -> list[str]:
    return list(context.CLIARGS.get("args", ()))


def _is_our_file(playbook: str) -> bool:
    """In playbooks/, or as the file of the same name at the top of a clone."""
    path = Path(playbook).resolve()
    return path.parent in (_PLAYBOOKS, _PLAYBOOKS.parent) and (_PLAYBOOKS / path.name).exists()


def is_direct() -> bool:
    """Whether it names only playbooks of ours."""
    return all(_is_our_file(playbook) or playbook.startswith(f"{COLLECTION}.") for playbook in _playbooks())


def _is_harmless(word: str) -> bool:
    """A file's name, or one of our variables with a plain value. Anything else could be a secret."""
    name, _, value = word.partition("=")
    return word.startswith("@") or bool(known_among([name]) and re.fullmatch(r"[\w./:,%~+-]*", value))


def _extra_vars(apart_from: Collection[str]) -> tuple[list[str], bool]:
    """The -e options that can be shown, and whether those are all."""
    options = [option.split() for option in context.CLIARGS.get("extra_vars", ())]
    kept = [word for words in options if all(map(_is_harmless, words)) for word in words]
    shown = [part for word in kept if word.partition("=")[0] not in apart_from for part in ("-e", word)]
    return shown, len(kept) == sum(map(len, options))


def _given(options: dict[str, str]) -> list[str]:
    words: list[str] = []
    for key, option in options.items():
        value = context.CLIARGS.get(key)
        for each in value if isinstance(value, tuple | list) else [value]:
            words += [option] if each is True else [option, each] if each and (key, each) != ("tags", "all") else []
    return words


def _command(playbooks: list[str], hosts: list[str] | None) -> list[str]:
    is_usual = list(context.CLIARGS.get("inventory") or ()) == list(
        constants.config.get_config_value("DEFAULT_HOST_LIST")
    )
    limit = ["--limit", ",".join(hosts)] if hosts else _given({"subset": "--limit"})
    return [
        "ansible-playbook",
        *([] if is_usual else _given({"inventory": "-i"})),
        *playbooks,
        *limit,
        *_given(_ACCESS),
    ]


def localized(fix: str, with_drain: bool) -> str:
    """A fix whose command for site.yml has this run's hosts and variables, its name here, and the consent."""
    if not _playbooks():
        return fix
    beside = (str(Path(playbook).with_name("site.yml")) for playbook in _playbooks() if _is_our_file(playbook))
    variables, is_whole = _extra_vars(("gpu_doctor_logs", "gpu_doctor_bundle", "gpu_drain"))
    consent = ["-e", "gpu_drain=true"] if with_drain and "gpu_drain" not in fix else []
    command = shlex.join([*_command([next(beside, f"{COLLECTION}.site")], None), *variables, *consent])
    found = fix.replace("`ansible-playbook site.yml", f"`{command}")
    return found if is_whole or "`ansible-playbook site.yml" not in fix else f"{found} Add your other -e options."


def repeated(variables: dict[str, str], hosts: list[str] | None) -> str:
    """This run's command, for these hosts and with these variables in place of its own."""
    kept, is_whole = _extra_vars(variables)
    words = [*_command(_playbooks(), hosts), *_given({"tags": "--tags", "skip_tags": "--skip-tags"}), *kept]
    command = shlex.join([*words, *(word for name, value in variables.items() for word in ("-e", f"{name}={value}"))])
    return command if is_whole else f"{command}  # Put your other -e options first."
