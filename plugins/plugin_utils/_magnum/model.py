"""A Magnum cluster, as its API describes it."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils._types import Json
from .._errors import CollectionError
from .._waiting import NotYet

# As oslo.utils reads a label.
_FALSE = ("0", "f", "false", "off", "n", "no")


@dataclass(frozen=True)
class Cluster:
    record: Json
    groups: list[Json]
    # The template's `cluster_distro`. Empty if the template is not ours to read.
    distro: str
    template_labels: Json = field(default_factory=dict)

    @property
    def uuid(self) -> str:
        return str(self.record["uuid"])

    @property
    def title(self) -> str:
        return f"the cluster {self.record['name'] or self.uuid}"

    @property
    def is_cluster_api(self) -> bool:
        """The API does not name the driver, but only the Heat driver reports addresses."""
        return not (self.record.get("master_addresses") or any(group["node_addresses"] for group in self.groups))

    def has_healing_off(self, reads_template: bool) -> bool:
        """Under Cluster API it is on unless a label turns it off. Only magnum-capi-helm looks at the template too."""
        labels = {**(self.template_labels if reads_template else {}), **(self.record.get("labels") or {})}
        return str(labels.get("auto_healing_enabled")).strip().lower() in _FALSE

    def workers(self, chosen: tuple[str, ...]) -> list[Json]:
        """The node groups of these names, or else all that are not masters. A role is free text."""
        names = [group["name"] for group in self.groups]
        if unknown := [name for name in chosen if name not in names]:
            raise CollectionError(
                f"There is no node group {unknown[0]} in {self.title}.", f"It has {', '.join(names)}."
            )
        return [group for group in self.groups if (group["name"] in chosen if chosen else group["role"] != "master")]


def _reasons(cluster: Cluster) -> str:
    failed = [group for group in cluster.groups if str(group["status"]).endswith("_FAILED")]
    reasons = [cluster.record.get("status_reason")]
    reasons += [f"{resource}: {fault}" for resource, fault in (cluster.record.get("faults") or {}).items()]
    reasons += [f"{group['name']}: {group['status_reason']}" for group in failed if group.get("status_reason")]
    return "\n".join(dict.fromkeys(filter(None, reasons))) or "Magnum gives no reason."


def require_complete(cluster: Cluster) -> None:
    """Raises NotYet while Magnum is at work, and CollectionError if no waiting will help."""
    status, show = str(cluster.record["status"]), f"See `openstack coe cluster show {cluster.uuid}`."
    if status.startswith("DELETE_"):
        raise CollectionError(f"Magnum reports {status} for {cluster.title}.", "Name a cluster that is to stay.")
    if status.startswith("ROLLBACK_") or status.endswith("_FAILED"):
        raise CollectionError(f"Magnum reports {status} for {cluster.title}:\n{_reasons(cluster)}", show)
    busy = [f"{group['name']} is {group['status']}" for group in cluster.groups if "PROGRESS" in str(group["status"])]
    if busy or not status.endswith("_COMPLETE"):
        raise NotYet(f"{', '.join([f'it is {status}', *busy])}.")


def no_gpus(title: str, detail: str) -> CollectionError:
    return CollectionError(
        f"There are no GPU nodes in {title}: {detail}",
        "Add a node group of a GPU flavor with `openstack coe nodegroup create`, or resize one, and run again.",
    )
