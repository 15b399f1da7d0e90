"""etcd, the API server, the controller manager and the scheduler, as children of the supervisor."""

import json
import socket
import subprocess
import time

from lab import credentials, faults, network
from lab.shell import LabError, write

AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["ResponseStarted", "ResponseComplete"],
    "rules": [{"level": "Metadata", "users": [credentials.AUDITED]}],
}


def _wait_for_port(host, port, process):
    while process.poll() is None:
        try:
            socket.create_connection((host, port), 1).close()
            return
        except OSError:
            time.sleep(0.1)


def _wait_until_ready(layout, programs, api_server):
    """The controller manager gives it only ten seconds, which is too little while many nodes boot."""
    ask = [programs / "kubectl", f"--kubeconfig={layout.pki / 'kubeconfig'}", "get", "--raw=/readyz"]
    while api_server.poll() is None and subprocess.run(ask, capture_output=True, check=False).returncode:
        time.sleep(0.2)


def run(layout, programs, *, openshift, has_kubelets):
    """Returns only by raising, when a component has ended."""
    children = {}

    def start(name, *arguments):
        with open(layout.logs / f"{name}.log", "a") as log:
            children[name] = subprocess.Popen([programs / name, *arguments], stdout=log, stderr=log, cwd=layout.pki)
        return children[name]

    write(layout.pki / "kubeconfig", credentials.kubeconfig(layout, "admin"), 0o600)
    write(layout.pki / "audit-policy.json", json.dumps(AUDIT_POLICY))
    _wait_for_port("127.0.0.1", 2379, start("etcd", "--data-dir=../etcd"))
    api_server = start(
        "kube-apiserver",
        "--etcd-servers=http://127.0.0.1:2379",
        f"--advertise-address={network.GATEWAY}",
        f"--bind-address={network.GATEWAY}",
        f"--secure-port={network.API_PORT}",
        "--tls-cert-file=server.crt",
        "--tls-private-key-file=server.key",
        "--client-ca-file=ca.crt",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=Node,RBAC",
        "--enable-admission-plugins=NodeRestriction",
        "--allow-privileged",
        "--audit-policy-file=audit-policy.json",
        f"--audit-log-path={layout.audit_log}",
        "--service-cluster-ip-range=10.96.0.0/24",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=service-accounts.key",
        "--service-account-signing-key-file=service-accounts.key",
        "--kubelet-preferred-address-types=InternalIP",
    )
    _wait_for_port(network.GATEWAY, network.API_PORT, api_server)
    _wait_until_ready(layout, programs, api_server)
    common = ("--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0")
    start("kube-scheduler", *common)
    start(
        "kube-controller-manager",
        *common,
        "--root-ca-file=ca.crt",
        "--service-account-private-key-file=service-accounts.key",
        # SCC admission asks who creates a pod, and a controller must not pass for the administrator.
        f"--use-service-account-credentials={openshift}",
        "--node-monitor-period=1s",
        *([] if has_kubelets else ["--node-monitor-grace-period=24h"]),
        "--kube-api-qps=200",
        "--flex-volume-plugin-dir=../etcd/volume-plugins",
    )
    api_down = faults.switch(layout, faults.API_DOWN)
    while True:
        if api_down.exists():
            api_server.kill()
            api_server.wait()
            while api_down.exists():
                time.sleep(0.1)
            api_server = start("kube-apiserver", *api_server.args[1:])
        for name, child in children.items():
            if child.poll() is not None:
                raise LabError(f"{name} exited with {child.returncode}; see {layout.logs / name}.log")
        time.sleep(0.2)
