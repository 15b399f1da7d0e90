"""Which package manager a node has. rpm-ostree's systems have RPM's database, and no more of this."""

from __future__ import annotations

from .._facts.system import os_release
from .._facts.tree import Tree
from .apt import Apt
from .base import Manager
from .dnf import Dnf
from .yum import Yum


def of(tree: Tree) -> Manager:
    """Its package manager, by the OS's name first, since Debian can have rpm and dnf too.

    EL7 can have dnf, but its own is yum.
    """
    fields = os_release(tree)
    if "debian" in f"{fields.get('ID')} {fields.get('ID_LIKE')}".split() or fields.get("ID") == "ubuntu":
        return Apt(fields["ID"], fields.get("VERSION_CODENAME", ""))
    return Yum() if fields.get("VERSION_ID", "").partition(".")[0] == "7" else Dnf()


def current() -> Manager:
    return of(Tree())
