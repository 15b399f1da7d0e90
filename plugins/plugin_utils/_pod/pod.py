"""The privileged pod through which a node is reached."""

from __future__ import annotations

import secrets

from ...module_utils._types import Json
from .._cluster import daemon_sets, nodes, pods
from .._cluster.api import Api, ApiError
from .._errors import CollectionError
from .._settings.schema import Settings
from .._waiting import NotYet
from .stream import Broken, Stream

_IDLE_SECONDS = 120
_IN_USE = "/dev/shm/in-use"
# It ends by itself if the controller dies.
_MAIN = f"""
trap 'exit 0' TERM
idle=0
while [ $idle -lt {_IDLE_SECONDS} ]; do
    sleep 10 & wait $!
    if rm {_IN_USE} 2>/dev/null; then idle=0; else idle=$((idle + 10)); fi
done
"""
# The loop marks the pod as in use for as long as the script runs.
_ENTER = f"""
(while kill -0 $$; do : >{_IN_USE}; sleep 10; done) </dev/null >/dev/null 2>&1 &
exec nsenter -t 1 -m -u -i -n -- /bin/sh -c "$@"
"""
_LABELS = {pods.NAME_LABEL: pods.CONNECTION}
_ENDED = ("Succeeded", "Failed")


def manifest(settings: Settings, node_name: str, name: str) -> Json:
    container = {
        "name": "connection",
        "image": settings.pod_image,
        "command": ["sh", "-c", _MAIN],
        "securityContext": {"privileged": True, "runAsUser": 0},
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": _LABELS},
        "spec": {
            **daemon_sets.pod_basics(settings),
            "serviceAccountName": "default",
            "nodeName": node_name,
            "tolerations": [{"operator": "Exists"}],
            "hostPID": True,
            # So that it starts before the network plugin does, as after a reboot.
            "hostNetwork": True,
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "containers": [container],
        },
    }


class Pod:
    """It is created when it is needed, and again if it has ended or gone."""

    def __init__(self, api: Api, settings: Settings, node_name: str) -> None:
        self._api, self._settings, self._node_name = api, settings, node_name
        self._path: str | None = None
        self._is_running = False

    def _delete(self, path: str) -> None:
        # At once, since a node that is down would never confirm it.
        self._api.find(path, "DELETE", {"gracePeriodSeconds": 0})

    def _create(self) -> None:
        scope = pods.path(self._settings.pod_namespace)
        if not self._api.find(nodes.path(self._node_name)):
            raise CollectionError(
                f"The cluster at {self._api.server} has no Node {self._node_name}.",
                "Name the host after its Node, or set k8s_node_name for it.",
            )
        for left in self._api.items(scope, labelSelector=f"{pods.NAME_LABEL}={pods.CONNECTION}"):
            if left["status"]["phase"] in _ENDED:
                self._delete(pods.path_of(left))
        # We choose the name, so that we can remove the pod even if the server's answer is lost.
        name = f"{pods.CONNECTION}-{secrets.token_hex(5)}"
        self._path = f"{scope}/{name}"
        try:
            self._api.call("POST", scope, manifest(self._settings, self._node_name, name))
        except ApiError as error:
            if error.status in (403, 404):
                fix = "Set gpu_pod_namespace to one that admits privileged pods; docs/without-ssh.md lists the rights."
                raise CollectionError(error.cause, fix) from None
            raise

    def _require_running(self) -> None:
        found = self._api.find(self._path) if self._path else None
        if not found:
            self._create()
            raise NotYet("it has just been created.")
        if found["status"]["phase"] in _ENDED or "deletionTimestamp" in found["metadata"]:
            self.remove()
            raise NotYet(f"it has ended: {pods.describe(found)}.")
        if not pods.container_state(found, "running"):
            is_seen = found["status"].get("containerStatuses")
            raise NotYet(f"it is in {pods.describe(found)}." if is_seen else "kubelet has not taken it up.")

    def run(self, script: str, *arguments: str) -> tuple[Stream, str]:
        """Start a script of scripts.py in the host's namespaces. Returns its stream and the boot id. Raises NotYet."""
        stream = None
        try:
            if not self._is_running:
                self._require_running()
            self._is_running = False
            stream = Stream(self._api, str(self._path), ["sh", "-c", _ENTER, "sh", script, "sh", *arguments])
            boot_id = stream.line().removeprefix("ready ")
        except Broken as error:
            if stream:
                stream.close()
            raise NotYet(f"it does not answer: {error}") from None
        except ApiError as error:
            if error.is_passing or error.status in (400, 404):
                raise NotYet(error.cause) from None
            raise
        self._is_running = True
        return stream, boot_id

    def remove(self) -> None:
        self._is_running = False
        if self._path:
            self._delete(self._path)
            self._path = None
