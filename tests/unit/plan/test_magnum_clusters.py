"""What sets a cluster of Magnum's Heat driver apart."""

import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml
from samples import blocker, fcos, k8s_node, plan_in, pod, step

from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster import admission, manifests, pods
from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster.api import Api
from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster.profiles import Variant
from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._offering.cluster_state import ClusterState
from ansible_collections.gpuready.k8s.plugins.plugin_utils._settings.schema import Settings

ADD_ONS = Path(__file__).parents[3] / "molecule/magnum/add-ons.yml"


class Version(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")


@pytest.fixture
def api_with(tmp_path):
    """A server whose certificate has no key identifiers, as Magnum signs it."""
    new = ["openssl", "req", "-config", "/dev/null", "-x509", "-newkey", "rsa:2048", "-nodes"]
    authority = ["-addext", "basicConstraints=CA:TRUE"]
    plain = ["subjectAltName=IP:127.0.0.1", "authorityKeyIdentifier=none", "subjectKeyIdentifier=none"]
    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", *(word for line in plain for word in ("-addext", line))]
    for name, options in (("ca", authority), ("other", authority), ("server", signed)):
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt"]
        subprocess.run([*new, *files, *options], cwd=tmp_path, check=True, capture_output=True)
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), HTTPServer(("127.0.0.1", 0), Version)
    context.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def connect(ca, **more):
        cluster = {"server": f"https://127.0.0.1:{server.server_port}", "certificate-authority": f"{ca}.crt", **more}
        config = {"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}]}
        config |= {"clusters": [{"name": "c", "cluster": cluster}], "users": [{"name": "u", "user": {"token": "t"}}]}
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        return Api(Settings(kubeconfig=str(tmp_path / "kubeconfig")), retry_seconds=0)

    yield connect
    server.shutdown()
    server.server_close()


def test_its_certificate_is_taken_and_still_checked(api_with):
    assert api_with("ca").call("GET", "/version") == {}
    for wrong in (api_with("other"), api_with("ca", **{"tls-server-name": "other.invalid"})):
        with pytest.raises(CollectionError, match="CERTIFICATE_VERIFY_FAILED"):
            wrong.call("GET", "/version")


def test_its_pod_security_policy_is_granted_only_where_it_exists():
    ours = [k8s_node(labels={"magnum.openstack.org/role": "worker"})]
    cases = (("v1.23.3-rancher1", ours), ("v1.26.8", ours), ("v1.23.3", [k8s_node()]))
    assert [admission.has_magnums_policy(*case) for case in cases] == [True, False, False]
    found = manifests.components(Settings(), [Variant("handler")], on_openshift=False, has_policy=True)
    assert [one["rules"][0]["resourceNames"] for one in found if one["kind"] == "Role"] == [["magnum.privileged"]]


def add_on(name, *empty_dirs, namespace="kube-system", kind="Deployment"):
    suffix, owner = ("6f5c8d7b9-x2x7k", "ReplicaSet") if kind == "Deployment" else ("x2x7k", kind)
    found = pod(f"{name}-{suffix}", owner, volumes=[{"name": volume, "emptyDir": {}} for volume in empty_dirs])
    found["metadata"]["namespace"] = namespace
    return found


def first_run_beside(*running):
    return plan_in(ClusterState("https://api", [k8s_node()], {"worker-1": list(running)}), fcos())


def test_its_default_add_ons_do_not_block_the_first_run():
    defaults = yaml.safe_load(ADD_ONS.read_text())["magnum_add_ons"]
    running = [add_on(one["name"], *one.get("empty_dirs", []), kind=one["kind"]) for one in defaults]
    assert "kube-system/magnum-metrics-server-" in step(first_run_beside(*running), "drain.node").summary


@pytest.mark.parametrize(
    "theirs",
    [
        add_on("coredns", "tmp", namespace="work"),
        add_on("coredns-exporter", "tmp"),
        add_on("magnum-metrics-server", "tmp", "data"),
        add_on("monitoring-influxdb", "influxdb-storage"),
    ],
    ids=pods.title,
)
def test_other_data_still_does(theirs):
    assert f"emptyDir data of {pods.title(theirs)}" in blocker(first_run_beside(theirs))


@pytest.mark.parametrize(("is_blind", "kind"), [(True, ""), (False, "File")])
def test_its_kubelet_is_not_asked_to_check_libraries_that_it_cannot_see(is_blind, kind):
    found = manifests.components(Settings(), [Variant("cdi", is_kubelet_blind=is_blind)], False, False)
    volumes = [v for one in found if one["kind"] == "DaemonSet" for v in one["spec"]["template"]["spec"]["volumes"]]
    assert {volume["hostPath"].get("type", "") for volume in volumes if volume["name"] in ("nvml", "cuda")} == {kind}
