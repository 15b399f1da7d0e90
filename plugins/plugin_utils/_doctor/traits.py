"""Choosing and wording the fix for one node."""

from __future__ import annotations

from ...module_utils._paths import TOOLKIT_CONFIG
from .._data import pins, platforms
from .case import Case
from .model import Rule

TRAITS = {
    "operator-driver": "The GPU Operator runs the driver",
    "operator-toolkit": "The GPU Operator installs the toolkit",
    "operator": "The GPU Operator is installed",
    "driver-container": "A driver container",
    "flatcar": "Flatcar",
    "managed": "`site.yml` has prepared the node",
    "supported": "An OS that `site.yml` supports",
    "ostree": "rpm-ostree",
    "el7": "RHEL or CentOS 7",
    "dnf": "dnf",
    "apt": "Debian or Ubuntu",
    "openshift": "OKD or OpenShift",
    "rancher": "k3s or RKE2",
    "containerd": "containerd",
    "crio": "CRI-O",
    "docker": "Docker",
}
# What a fix says in each place where the node is not known.
PLACES = {
    "kernel": "$(uname -r)",
    "unit": "RUNTIME",
    "config": "the runtime's config",
    "toolkit_config": TOOLKIT_CONFIG,
    "toolkit": pins.TOOLKIT_VERSION,
}
_RPM_SYSTEMS = ("rhel", "centos", "fedora", "rocky", "almalinux", "ol", "amzn")


def _packaging(case: Case) -> str | None:
    system = case.facts.get("os") or {}
    if system.get("immutable"):
        return "ostree"
    if system.get("id") == "flatcar":
        return "flatcar"
    if system.get("id") in _RPM_SYSTEMS:
        return "el7" if platforms.release_of(case.known) == 7 else "dnf"
    return "apt" if system.get("id") in ("debian", "ubuntu") else None


def _traits(case: Case) -> set[str | None]:
    holds = {
        "operator-driver": case.pods("driver"),
        "operator-toolkit": case.pods("toolkit"),
        "operator": case.cluster.get("has_operator"),
        "driver-container": case.has_driver_container,
        "managed": case.facts.get("journal"),
        "supported": case.facts and platforms.is_ours(case.known),
        "openshift": case.node.get("is_openshift"),
        "rancher": case.runtime.get("distribution"),
    }
    return {*(trait for trait, value in holds.items() if value), _packaging(case), case.runtime.get("name")}


def fix_for(rule: Rule, case: Case) -> str:
    traits = _traits(case)
    known = {
        "kernel": case.facts.get("kernel"),
        "unit": (case.runtime.get("unit") or case.runtime.get("name") or "").removesuffix(".service"),
        "config": case.runtime.get("config_path"),
        "toolkit_config": case.toolkit.get("config_path"),
    }
    text = next((text for trait, text in rule.fixes.items() if trait in traits), rule.fix)
    return text.format_map(PLACES | {place: value for place, value in known.items() if value})
