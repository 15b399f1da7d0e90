"""The program of the runner's pod.

It is not a playbook, since Ansible ends one whose hosts have all failed, and that failure is what must be noted.
"""

from __future__ import annotations

import hashlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import cast

import yaml

from ...module_utils._types import Json
from .._cluster.api import Api
from .._errors import CollectionError
from .._inventory import GPU_NODES, POD_CONNECTION
from .._model.report import Report
from .._settings.load import load
from .._settings.options import checked
from . import cache, manifest, variables
from .visit import Visit

_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_WORK = Path(manifest.WORK)


def _say(message: str) -> None:
    sys.stdout.write(f"{message}\n")


def _write(name: str, content: Json) -> str:
    (_WORK / name).write_text(json.dumps(content))
    return str(_WORK / name)


def _kubeconfig() -> str:
    """It names the token's file, which kubelet renews."""
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "own",
        "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
        "clusters": [{"name": "own", "cluster": {"server": server, "certificate-authority": f"{_ACCOUNT}/ca.crt"}}],
        "users": [{"name": "own", "user": {"tokenFile": f"{_ACCOUNT}/token"}}],
    }
    return _write("kubeconfig", config)


def _given() -> Json:
    try:
        return dict(yaml.safe_load(Path(manifest.VARIABLES).read_text()) or {})
    except (OSError, yaml.YAMLError, ValueError, TypeError) as error:
        raise CollectionError(f"The ConfigMap holds no dictionary of variables: {error}.", "Render it again.") from None


def _run_site(values: Json, by_host: dict[str, Json]) -> Report | None:
    hosts = {name: {"ansible_connection": POD_CONNECTION, **own} for name, own in by_host.items()}
    inventory, extra = _write("inventory.json", {GPU_NODES: {"hosts": hosts}}), _write("variables.json", values)
    argv = ["ansible-playbook", "gpuready.k8s.site", f"--inventory={inventory}", f"--extra-vars=@{extra}", "--forks=10"]
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL) as process:
        signal.signal(signal.SIGTERM, lambda *_: process.send_signal(signal.SIGINT))
    report = _WORK / "report.json"
    return cast(Report, json.loads(report.read_text())) if report.exists() else None


def main() -> bool:
    # A container's first process gets no signal that it does not handle.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    given = _given()
    values = variables.for_the_run(given, _kubeconfig(), str(_WORK), (_ACCOUNT / "namespace").read_text().strip())
    settings = checked(*load(values, values.__getitem__))
    variables.check(settings)
    config = hashlib.sha256(json.dumps([given, os.environ["RUNNER_IMAGE"]], sort_keys=True).encode()).hexdigest()[:12]
    api, own_node = Api(settings, settings.api_timeout, _say), os.environ["NODE_NAME"]

    def prepare(by_host: dict[str, Json]) -> Report | None:
        # Where a policy forbids hostPath, the cluster's owner takes the volume out.
        is_kept = os.path.isdir(cache.IN_POD) and cache.take_up(api, settings, own_node, _say)
        return _run_site({**values, "gpu_cache_dir": cache.IN_POD} if is_kept else values, by_host)

    return Visit(api, settings, config, own_node, _say).make(prepare)


if __name__ == "__main__":
    try:
        sys.exit(0 if main() else 1)
    except CollectionError as error:
        sys.exit(str(error))
