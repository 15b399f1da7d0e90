"""Installing the operator through the Operator Lifecycle Manager."""

from __future__ import annotations

import json

from ...module_utils._types import Json
from ...module_utils._versions import version_key
from .._cluster.api import Api
from .._cluster.documents import get
from .._cluster.manifests import MANAGED
from .._data import operator as releases
from .._errors import CollectionError
from .._waiting import NotYet
from .model import Catalog, Installation

_GROUP = "operators.coreos.com"
_CSV_PREFIX = f"{releases.PACKAGE}.v"


def _path(namespace: str, resource: str, name: str) -> str:
    return f"/apis/{_GROUP}/v1alpha1/namespaces/{namespace}/{resource}/{name}"


def csv_name(version: str) -> str:
    return _CSV_PREFIX + version


def catalog(api: Api) -> Catalog | None:
    scope = f"namespaces/{releases.CATALOG_NAMESPACE}"
    status = get(api.find(f"/apis/packages.{_GROUP}/v1/{scope}/packagemanifests/{releases.PACKAGE}"), "status")
    if not get(status, "channels"):
        return None
    # The channel of a major release wins over `stable`, which goes on to the next.
    ordered = sorted(status["channels"], key=lambda channel: channel["name"] != "stable")
    heads = {channel["currentCSV"].removeprefix(_CSV_PREFIX): channel["name"] for channel in ordered}
    entries = {
        entry["name"].removeprefix(_CSV_PREFIX): channel["name"]
        for channel in ordered
        for entry in channel.get("entries") or []
    }
    superseded = frozenset(entries.keys() - heads.keys())
    return Catalog(status["catalogSource"], status["catalogSourceNamespace"], entries | heads, superseded)


def is_ours(api: Api, namespace: str) -> bool:
    labels = get(api.find(_path(namespace, "subscriptions", releases.PACKAGE)), "metadata", "labels") or {}
    return MANAGED.items() <= labels.items()


def manifests(target: Installation, source: Catalog, tolerations: list[Json]) -> list[Json]:
    """Approval is manual, so that the operator starts only once the nodes are held, and never upgrades by itself."""
    metadata = {"name": releases.PACKAGE, "namespace": target.namespace, "labels": MANAGED}
    subscription = {
        "name": releases.PACKAGE,
        "source": source.name,
        "sourceNamespace": source.namespace,
        "channel": source.channels[target.version],
        "startingCSV": csv_name(target.version),
        "installPlanApproval": "Manual",
        "config": {"tolerations": tolerations},
    }
    group = {"targetNamespaces": [target.namespace]}
    return [
        {"apiVersion": f"{_GROUP}/v1", "kind": "OperatorGroup", "metadata": metadata, "spec": group},
        {"apiVersion": f"{_GROUP}/v1alpha1", "kind": "Subscription", "metadata": metadata, "spec": subscription},
    ]


def _conditions(status: Json | None) -> str:
    return " ".join(filter(None, (condition.get("message") for condition in get(status, "conditions") or [])))


def advance(api: Api, namespace: str, version: str) -> None:
    """Approve each install plan on the way to the version, and none beyond it. Raises NotYet until it runs."""
    csv = api.find(_path(namespace, "clusterserviceversions", csv_name(version)))
    if get(csv, "status", "phase") == "Succeeded":
        return
    if csv:
        raise NotYet(f"{csv_name(version)} is {get(csv, 'status', 'phase')}: {get(csv, 'status', 'message')}")
    status = api.call("GET", _path(namespace, "subscriptions", releases.PACKAGE)).get("status")
    name = get(status, "installPlanRef", "name")
    plan = name and api.find(_path(namespace, "installplans", name))
    if not plan:
        raise NotYet(f"the Subscription has no install plan. {_conditions(status)}")
    offered = plan["spec"]["clusterServiceVersionNames"]
    if get(plan, "status", "phase") == "Failed":
        raise CollectionError(
            f"The install plan {name} has failed: {_conditions(plan['status'])}",
            f"Delete it and the Subscription in {namespace}, and run again.",
        )
    if not all(one.startswith(_CSV_PREFIX) and version_key(one) <= version_key(version) for one in offered):
        raise NotYet(f"its install plan {name} is for {', '.join(offered)}, and is not approved.")
    if not plan["spec"].get("approved"):
        api.merge(_path(namespace, "installplans", name), {"spec": {"approved": True}})
    raise NotYet(f"the install plan {name} is {get(plan, 'status', 'phase')}. {_conditions(plan.get('status'))}")


def example_policy(api: Api, namespace: str, csv: str) -> Json:
    """OLM creates no ClusterPolicy, but each release carries one to start from."""
    annotations = api.call("GET", _path(namespace, "clusterserviceversions", csv))["metadata"].get("annotations", {})
    for example in json.loads(annotations.get("alm-examples", "[]")):
        if example["kind"] == "ClusterPolicy":
            return dict(example)
    raise CollectionError(f"{csv} carries no example of a ClusterPolicy.", "Create one yourself, and run again.")


def uninstall(api: Api, namespace: str, csv: str) -> None:
    """Remove the operator. As is usual with OLM, the CRDs stay."""
    api.find(_path(namespace, "subscriptions", releases.PACKAGE), "DELETE")
    api.find(_path(namespace, "clusterserviceversions", csv), "DELETE")
    api.find(f"/apis/{_GROUP}/v1/namespaces/{namespace}/operatorgroups/{releases.PACKAGE}", "DELETE")
