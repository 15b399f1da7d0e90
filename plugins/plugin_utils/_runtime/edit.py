"""What every container runtime's provider gives back."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Protocol

from ...module_utils._runtime import toolkit
from ...module_utils._runtime.types import RuntimeFacts
from .._errors import CollectionError
from .document import ADDED, Document

Mode = Literal["handler", "cdi", "hook"]
Texts = dict[str, str | None]

HANDLER = "nvidia"
# The device plugin writes its CDI spec there.
SPEC_DIR = "/var/run/cdi"
_CREATED = "# gpuready.k8s created this file.\n"

_PROGRAMS = {"handler": [toolkit.RUNTIME], "cdi": [toolkit.CTK, toolkit.CDI_HOOK], "hook": [toolkit.HOOK, toolkit.CLI]}


@dataclass(frozen=True)
class Edit:
    """The changes that a runtime's config needs. None in `files` removes a file."""

    mode: Mode
    low_level_runtime: str
    files: Texts
    restart_needed: bool
    diffs: list[dict[str, str]]
    # Other people's OCI hooks that the result keeps from running.
    disarmed: tuple[str, ...] = ()
    # The handler that runs the launcher, if a RuntimeClass can name it.
    handler: str | None = None

    @property
    def changed(self) -> bool:
        return bool(self.files) or self.restart_needed

    @property
    def programs(self) -> list[str]:
        """The toolkit's programs that a GPU container's start runs in this mode."""
        return [*_PROGRAMS[self.mode], *([toolkit.RUNTIME] if self.handler and self.mode == "cdi" else [])]


class Provider(Protocol):
    def __call__(
        self, observed: RuntimeFacts, state: str = "present", always: bool = False, defined: bool = False
    ) -> Edit:
        """`always` makes `nvidia` the default handler even where the runtime has CDI. `defined` only adds it."""


def require_readable(observed: RuntimeFacts) -> None:
    for path in observed.get("unreadable", ()):
        raise CollectionError(f"{path} cannot be read.", "Run as root (become: true), and check that it is a file.")


def has_spec_dir(folders: Iterable[object]) -> bool:
    return any(str(folder).rstrip("/") in (SPEC_DIR, "/run/cdi") for folder in folders)


def text_to_write(document: Document, before: str | None, removable: bool = True) -> str | None:
    """A file that we have created says so, and goes when nothing is left in it."""
    text = document.text()
    if before is None:
        return _CREATED + text if text else None
    if _CREATED in text and ADDED not in text:
        return text.replace(_CREATED, "", 1) or (None if removable else "")
    return text


def launcher_change(observed: RuntimeFacts, script: str | None) -> Texts:
    """What it takes to have this launcher, or none. One that containers still call stays."""
    path = observed["launcher"]
    old = observed["files"].get(path)
    if script is None:
        return {} if old is None or observed.get("launcher_in_use") else {path: None}
    return {} if old == script and observed.get("launcher_executable", True) else {path: script}


def diffs(observed: RuntimeFacts, files: Texts) -> list[dict[str, str]]:
    old = observed["files"]
    return [
        {
            "before_header": path if old.get(path) is not None else "/dev/null",
            "after_header": path if text is not None else "/dev/null",
            "before": old.get(path) or "",
            "after": text or "",
        }
        for path, text in files.items()
    ]
