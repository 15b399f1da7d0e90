"""Nodes with the same finding, for the terminal and the page."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._model.diagnosis import Diagnosis, FindingEntry
from ..chain import LINKS

TITLES = {link.id: link.title for link in LINKS}


@dataclass
class Group:
    # The first node's. The others' differ in their evidence.
    finding: FindingEntry
    nodes: list[Diagnosis] = field(default_factory=list)

    @property
    def hosts(self) -> list[str]:
        return [node["host"] for node in self.nodes]

    @property
    def also(self) -> dict[str, list[str]]:
        """The other errors of these nodes, by what they are to the cause."""
        found: dict[str, dict[str, None]] = {}
        for each in (each for node in self.nodes for each in node["findings"][1:] if each["severity"] == "error"):
            relation = "Also" if each["link"] == self.finding["link"] else "Consequences"
            label = "Or" if each["is_candidate"] else relation
            found.setdefault(label, {})[each["id"]] = None
        return {label: list(ids) for label, ids in found.items()}


def _grouped(pairs: list[tuple[Diagnosis, FindingEntry]]) -> list[Group]:
    found: dict[tuple[object, ...], Group] = {}
    for node, finding in pairs:
        key = (finding["id"], finding["link"], finding["severity"], finding["fix"], finding["is_candidate"])
        found.setdefault(key, Group(finding)).nodes.append(node)
    return sorted(found.values(), key=lambda group: -len(group.nodes))


def causes(nodes: list[Diagnosis]) -> list[Group]:
    return _grouped([(node, node["findings"][0]) for node in nodes if node["cause"]])


def warnings(nodes: list[Diagnosis]) -> list[Group]:
    return _grouped([(node, each) for node in nodes for each in node["findings"] if each["severity"] == "warning"])


def doubts(nodes: list[Diagnosis]) -> dict[str, list[str]]:
    """What was not read, with the hosts for which that holds."""
    found: dict[str, list[str]] = {}
    for node in (node for node in nodes if node["result"] in ("incomplete", "unreadable")):
        for reason in dict.fromkeys(node["unknown"].values()):
            links = ", ".join(link for link, why in node["unknown"].items() if why == reason)
            found.setdefault(f"{links}: {reason}", []).append(node["host"])
    return found
