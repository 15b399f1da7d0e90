"""A cluster's own add-ons, and the emptyDir volumes in which they keep nothing of worth."""

from __future__ import annotations

from ...module_utils._types import Json

_NAMESPACE = "kube-system"
# By Deployment. They hold sockets, temporary files, and certificates that are made anew at each start.
_SCRATCH = {
    "coredns": ("tmp",),
    "kubernetes-dashboard": ("tmp-volume",),
    "dashboard-metrics-scraper": ("tmp-volume",),
    "csi-cinder-controllerplugin": ("socket-dir",),
    # Magnum's Heat driver installs the chart as part of the release `magnum`, and used to give it one of its own.
    "magnum-metrics-server": ("tmp",),
    "metrics-server": ("tmp", "tmp-dir"),
}


def is_of_cluster(pod: Json) -> bool:
    namespace: str = pod["metadata"]["namespace"]
    return namespace == _NAMESPACE or namespace.startswith("openshift-")


def has_local_data(pod: Json) -> bool:
    metadata = pod["metadata"]
    # A Deployment's pod is named DEPLOYMENT-HASH-SUFFIX.
    scratch = _SCRATCH.get(metadata["name"].rsplit("-", 2)[0], ()) if metadata["namespace"] == _NAMESPACE else ()
    return any("emptyDir" in volume and volume["name"] not in scratch for volume in pod["spec"].get("volumes", []))
