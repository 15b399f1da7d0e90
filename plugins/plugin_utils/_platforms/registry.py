"""Which life cycle a host has."""

from __future__ import annotations

from ...module_utils._facts.types import Facts
from .._data import platforms
from .bootc.life_cycle import Bootc
from .debian.distribution import Debian
from .el.distribution import EnterpriseLinux
from .el7.distribution import EnterpriseLinux7
from .flatcar.life_cycle import Flatcar
from .life_cycle import LifeCycle
from .mutable.life_cycle import Mutable
from .ostree.life_cycle import Ostree

_BY_MANAGER: dict[str, LifeCycle] = {
    "rpm-ostree": Ostree(),
    "bootc": Bootc(EnterpriseLinux()),
    "sysext": Flatcar(),
    "yum": Mutable(EnterpriseLinux7()),
    "dnf": Mutable(EnterpriseLinux()),
    "apt": Mutable(Debian()),
}


def life_cycle_of(facts: Facts) -> LifeCycle:
    """A system without a row, such as RHCOS under the operator, is still drained, rebooted and uninstalled."""
    if platform := platforms.find(facts):
        return _BY_MANAGER[platform.provider]
    if facts["os"].get("immutable"):
        return _BY_MANAGER["rpm-ostree"]
    return _BY_MANAGER[facts["mutable"]["manager"] if facts["mutable"] else "dnf"]
