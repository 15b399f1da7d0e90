"""Debian's archive with all its components, through a private apt configuration. Nothing is installed from it."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from lab.distro.bookworm import COMPONENTS, MIRROR
from lab.shell import run, write

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

_SUITES = {
    "bookworm": ("Debian", MIRROR),
    "bookworm-security": ("Debian-Security", f"{MIRROR}-security"),
    "trixie": ("Debian", MIRROR),
    "sid": ("Debian", MIRROR),
}


def source(suite, components=COMPONENTS, kind="deb"):
    """A line for sources.list, with the host's own mirror if it has one."""
    label, public = _SUITES[suite]
    own = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", f"Label: {label}").split()
    url = own[0] if own else f"http://{public}"
    return f"{kind} [arch=amd64 signed-by={KEYRING} check-valid-until=no] {url} {suite} {' '.join(components)}"


@contextmanager
def private_apt(status="", line=None):
    """Yields the command, and the folder of the indexes that it has just fetched. `status` is dpkg's database."""
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        for folder in ("lists/partial", "archives/partial", "empty"):
            (work / folder).mkdir(parents=True)
        write(work / "status", status)
        write(work / "sources.list", (line or source("bookworm")) + "\n")
        settings = {
            "Dir::State": work,
            "Dir::State::lists": work / "lists",
            "Dir::State::status": work / "status",
            "Dir::Cache": work,
            "Dir::Etc::SourceList": work / "sources.list",
            "Dir::Etc::SourceParts": work / "empty",
            "Dir::Etc::PreferencesParts": work / "empty",
            "Acquire::GzipIndexes": "false",
            "Acquire::Languages": "none",
            "Acquire::Retries": 3,
            "APT::Install-Recommends": "false",
            "APT::Sandbox::User": "root",
        }
        lines = [f'{key} "{value}";' for key, value in settings.items()]
        write(work / "apt.conf", "\n".join([*lines, "#clear APT::Update::Post-Invoke;\n"]))
        apt = ("apt-get", "--config-file", work / "apt.conf", "--yes")
        run(*apt, "update", "--error-on=any")
        yield apt, work / "lists"
