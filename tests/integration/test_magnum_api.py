"""The inventory plugins and magnum.yml, against the real Keystone, Magnum API and Kubernetes API server.

No node is behind them: a run that gets as far as the hosts finds their SSH port closed.
"""

import json
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
import yaml
from playbook import NEWEST, OLDEST, ROOT, Site, read_until

from lab import credentials
from lab.layout import Layout
from lab.magnum.bare_api import BareApi
from lab.magnum.cloud import CLUSTER, Cloud, group

MASTER = group("default-master", ["127.0.0.10"], "master")
LABELS = {"kube_tag": "v1.28.9", "grafana_admin_passwd": "hunter2", "note": "{{ 6 * 7 }}"}
HEAT = [
    MASTER,
    group("default-worker", ["127.0.0.11"]),
    group("empty"),
    group("t4-pool", ["127.0.0.12", "127.0.0.13"], "gpu", flavor_id="g1.t4", labels=LABELS),
]
CAPI = [group("default-master", role="master", node_count=1), group("GPU_Pool", node_count=2)]
OPERATOR = "--namespace=gpu-operator"
NODES = {
    "control": ("127.0.0.10", {"node-role.kubernetes.io/control-plane": ""}),
    "helm-0": ("127.0.0.12", {"capi.stackhpc.com/node-group": "gpu-pool", "flavor": "t4"}),
    "vexx-0": ("127.0.0.13", {"node.cluster.x-k8s.io/nodegroup": "GPU_Pool"}),
}


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    cloud = Cloud(tmp_path_factory.mktemp("cloud"))
    cloud.up()
    try:
        for name in ("alpha", "beta", "gamma"):
            cloud.store(name, [MASTER, group("default-worker")])
        cloud.store("heat", HEAT)
        yield cloud
    finally:
        cloud.down()


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with BareApi(tmp_path_factory.mktemp("api")).running() as api:
        for name, (address, labels) in NODES.items():
            status = {"addresses": [{"type": "InternalIP", "address": address}]}
            status["nodeInfo"] = {"operatingSystem": "linux", "systemUUID": f"uuid-of-{name}"}
            node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status}
            api.kubectl("create", "--filename=-", input=json.dumps(node))
        yield api


class User(Site):
    def __init__(self, cloud, folder, closed_port):
        super().__init__(None, folder, playbook=ROOT / "magnum.yml")
        self.environment |= {"OS_CLIENT_CONFIG_FILE": str(cloud.clouds_yaml), "OS_CLOUD": "lab"}
        self.environment |= {"TMPDIR": str(folder), "ANSIBLE_SSH_ARGS": f"-F /dev/null -p {closed_port}"}

    def inventory(self, plugin="magnum", **options):
        """The hosts' variables, the groups, and what went wrong."""
        source = self.folder / f"{plugin}.yml"
        source.write_text(yaml.safe_dump({"plugin": f"gpuready.k8s.{plugin}", **options}))
        done = self.program("ansible-inventory", "--list", "-i", source)
        found = json.loads(done.stdout, object_hook=lambda value: value.get("__ansible_unsafe", value))
        groups = {name: sorted(entry["hosts"]) for name, entry in found.items() if "hosts" in entry}
        return found["_meta"]["hostvars"], groups, " ".join(done.stderr.split())

    def program(self, name, *arguments):
        environment = self.environment | {"ANSIBLE_COLLECTIONS_PATH": str(ROOT / "collections")}
        options = {"cwd": self.folder, "env": environment, "stdin": subprocess.DEVNULL, "text": True}
        return subprocess.run([self.ansible / name, *arguments], capture_output=True, check=True, **options)

    def refusal(self, cluster, **variables):
        run = self.run(gpu_magnum_cluster=cluster, **variables)
        assert run.status and "Observe and plan" not in run.output, run
        (blocker,) = run.report["blockers"]
        return f"{blocker['cause']} {blocker['fix']}"


@pytest.fixture
def user(cloud, tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield User(cloud, tmp_path, unheard.getsockname()[1])


def store(cloud, api, groups, key, **fields):
    return cloud.store(CLUSTER, groups, key=key, pki=api.layout.pki, **{"api_address": api.url} | fields)


@pytest.mark.parametrize("ansible", [NEWEST, OLDEST], ids=["newest", "oldest"])
def test_a_heat_cluster_is_listed_for_a_mere_reader(user, ansible):
    user.ansible = ansible
    more = {"compose": {"gpu_time_slices": "4 if magnum_role == 'gpu' else 1"}}
    more["keyed_groups"] = [{"key": "magnum_flavor | replace('.', '_')", "prefix": "flavor"}]
    hosts, groups, _ = user.inventory(cluster="heat", cloud="auditor", jump_host="me@127.0.0.1:2222", **more)
    assert groups["gpu_nodes"] == ["127.0.0.11", "127.0.0.12", "127.0.0.13"]
    assert groups["magnum_role_master"] == groups["magnum_group_default_master"] == ["127.0.0.10"]
    assert (
        groups["magnum_role_gpu"] == groups["magnum_group_t4_pool"] == groups["flavor_g1_t4"] == groups["gpu_nodes"][1:]
    )
    host = hosts["127.0.0.12"]
    assert (host["ansible_user"], int(host["gpu_time_slices"])) == ("core", 4)
    assert host["ansible_ssh_common_args"] == "-o ProxyJump=me@127.0.0.1:2222"
    assert sorted(host["magnum_labels"]) == ["kube_tag", "note"]
    shown = user.program(
        "ansible", "-i", "magnum.yml", "127.0.0.12", "-m", "debug", "-a", "msg={{ magnum_labels.note }}"
    )
    assert "{{ 6 * 7 }}" in shown.stdout


def test_the_variables_of_an_openrc_file_serve_too_and_a_cache_spares_the_api(user, cloud):
    del user.environment["OS_CLIENT_CONFIG_FILE"], user.environment["OS_CLOUD"]
    user.environment |= {f"OS_{name.upper()}": value for name, value in cloud.auth().items()}
    options = {"cluster": "heat", "gpu_node_groups": ["t4-pool"], "cache": True, "cache_plugin": "jsonfile"}
    first = user.inventory(**options, cache_connection="cache")
    requests = cloud.requests("GET /v1/clusters")
    assert first[1]["gpu_nodes"] == ["127.0.0.12", "127.0.0.13"]
    assert user.inventory(**options, cache_connection="cache")[:2] == first[:2]
    assert cloud.requests("GET /v1/clusters") == requests > 0


def test_a_cluster_api_driver_s_hosts_come_from_the_nodes(user, cloud, api):
    uuid = store(cloud, api, CAPI, "capi", distro="ubuntu")
    hosts, groups, _ = user.inventory(cluster=uuid, jump_host="me@127.0.0.1:2222")
    assert (groups["gpu_nodes"], groups["magnum_role_master"]) == (["helm-0", "vexx-0"], ["control"])
    assert (hosts["helm-0"]["ansible_host"], hosts["helm-0"]["ansible_user"]) == ("127.0.0.12", "ubuntu")
    assert "gpu_ignore_healers" not in hosts["helm-0"]
    store(cloud, api, CAPI, "capi", distro="ubuntu", labels={"auto_healing_enabled": "False"})
    host = user.inventory(cluster=uuid)[0]["helm-0"]
    assert (host["ansible_connection"], host["gpu_ignore_healers"]) == ("gpuready.k8s.node_pod", True)


def test_check_mode_leaves_no_administrator_s_certificate(user, cloud, api):
    def kept():
        return [one for one in user.folder.rglob("*") if one.is_file() and b"client-key-data" in one.read_bytes()]

    uuid = store(cloud, api, HEAT, "check")
    run = user.run("--check", gpu_magnum_cluster=uuid, gpu_magnum_node_groups="t4-pool")
    assert (list(run.nodes), kept()) == (["helm-0", "vexx-0"], []), run

    source = {"plugin": "gpuready.k8s.magnum", "cluster": uuid, "request_kubeconfig": True}
    source |= {"cache": True, "cache_plugin": "jsonfile", "cache_connection": "cache"}
    (user.folder / "magnum.yml").write_text(yaml.safe_dump(source))
    show = ("ansible", "-i", "magnum.yml", "helm-0", "-m", "debug", "-a", "msg={{ gpu_kubeconfig is file }}")
    assert ("true" in user.program(*show, "--check").stdout.lower(), kept()) == (True, [])
    assert ("true" in user.program(*show).stdout.lower(), len(kept())) == (True, 1)


def test_another_cluster_s_kubeconfig_gives_no_hosts(user, cloud, api):
    other = Layout(user.folder)
    credentials.create_certificates(other, [])
    uuid = cloud.store("other", CAPI, pki=other.pki, api_address="https://127.0.0.1:1")
    hosts, _, errors = user.inventory(cluster=uuid, kubeconfig=str(api.layout.kubeconfig))
    assert not hosts and "has neither the address nor the CA of the cluster other" in errors
    tunnelled = store(cloud, api, CAPI, "tunnelled", api_address="https://127.0.0.1:1")
    assert len(user.inventory(cluster=tunnelled, kubeconfig=str(api.layout.kubeconfig))[0]) == 3


def test_any_cluster_s_nodes_are_listed_for_the_pod_connection(user, api):
    shutil.copy(api.layout.kubeconfig, user.folder / "config")
    hosts, groups, _ = user.inventory("nodes", kubeconfig="config")
    assert (groups["gpu_nodes"], groups["k8s_role_control_plane"]) == (["helm-0", "vexx-0"], ["control"])
    assert hosts["helm-0"]["ansible_connection"] == "gpuready.k8s.node_pod"
    assert hosts["helm-0"]["gpu_kubeconfig"] == str(user.folder / "config")
    assert user.inventory("nodes", kubeconfig="config", gpu_selector="flavor=t4")[1]["gpu_nodes"] == ["helm-0"]


def test_the_hook_waits_and_gets_one_kubeconfig_that_no_output_shows(user, cloud, api):
    uuid = store(cloud, api, HEAT, "hook", status="CREATE_IN_PROGRESS", api_address=None)
    signed = cloud.requests("POST /v1/certificates")
    process = user.start("-vvvv", gpu_magnum_cluster=uuid)
    read_until(process, "waiting for Magnum: it is CREATE_IN_PROGRESS")
    store(cloud, api, HEAT, "hook")
    first = user.finish(process).expect(**dict.fromkeys(["127.0.0.11", "helm-0", "vexx-0"], "blocked"))
    assert "Connection refused" in first.nodes["helm-0"]["blockers"][0]["cause"]
    assert f"HostKeyAlias=uuid-of-helm-0.{uuid}" in first.output

    path = user.folder / f".cache/gpuready/magnum/{uuid}.kubeconfig"
    assert path.stat().st_mode & 0o777 == 0o600
    key = json.loads(path.read_text())["users"][0]["user"]["client-key-data"]
    assert not any(
        secret in first.output for secret in (key[80:120], "PRIVATE KEY", cloud.auth()["password"], "hunter2")
    )
    assert not [one for one in user.folder.rglob("*") if one.is_file() and b"PRIVATE KEY" in one.read_bytes()]

    user.ansible = OLDEST
    user.run(gpu_magnum_cluster=uuid, gpu_magnum_node_groups="t4-pool").expect(
        **{"helm-0": "blocked", "vexx-0": "blocked"}
    )
    assert cloud.requests("POST /v1/certificates") == signed + 1
    store(cloud, api, HEAT, "hook", api_address=f"{api.url}/")
    user.inventory(cluster=uuid, request_kubeconfig=True)
    assert cloud.requests("POST /v1/certificates") == signed + 2


@pytest.mark.parametrize("status", ["CREATE_FAILED", "ROLLBACK_COMPLETE"])
def test_a_failed_cluster_ends_the_hook_with_magnum_s_reason(user, cloud, status):
    failed = group("gpu", status="CREATE_FAILED", status_reason="No valid host was found.")
    cloud.store(status, [MASTER, failed], status=status, status_reason="Resource CREATE failed")
    said = user.refusal(status)
    assert f"Magnum reports {status}" in said and "Resource CREATE failed\ngpu: No valid host was found." in said


def test_names_that_fit_no_cluster_or_several(user, cloud):
    assert "is named gama. Did you mean gamma?" in user.refusal("gama")
    uuids = [cloud.store("twin", [MASTER], key=key) for key in ("one", "two")]
    said = user.refusal("twin")
    assert "2 clusters are named twin" in said and all(uuid in said for uuid in uuids)


def test_a_limit_is_refused_and_not_a_silent_success(user):
    run = user.run("--limit=127.0.0.11", gpu_magnum_cluster="heat")
    assert run.status and "--limit cannot be used here" in run.output, run


def test_a_cluster_without_workers(user):
    assert "There are no GPU nodes in the cluster alpha: its node groups are empty" in user.refusal("alpha")


def test_an_api_without_node_groups(user, cloud):
    cloud.limit_version("1.8")
    try:
        assert "too old for node groups: they need version 1.9, and it has 1.8." in user.refusal("heat")
    finally:
        cloud.limit_version(None)


def test_credentials_that_are_wrong_missing_or_too_weak(user, cloud, api):
    assert "does not let this user have a certificate" in user.refusal(
        store(cloud, api, HEAT, "weak"), gpu_magnum_cloud="colleague"
    )
    own = Path(user.folder, "clouds.yaml")
    user.environment["OS_CLIENT_CONFIG_FILE"] = str(own)
    own.write_text(yaml.safe_dump({"clouds": {"lab": {"auth": cloud.auth() | {"password": "hunter2"}}}}))
    assert "Keystone has rejected the OpenStack credentials" in user.refusal("heat")
    own.write_text("clouds:\n  lab: {password: hunter2\n")
    errors = user.inventory(cluster="heat")[2]
    assert "no usable OpenStack credentials" in errors and "hunter2" not in errors
    own.write_text("clouds: {}\n")
    del user.environment["OS_CLOUD"]
    assert "source an openrc file" in user.refusal("heat")


@pytest.fixture
def chart(cloud, api):
    """The UUID of a cluster with the operator of magnum-capi-helm's chart, which has seen a GPU in helm-0."""
    operator = ("deployment", "gpu-operator", OPERATOR)
    if "gpu-operator" not in api.kubectl("get", "namespaces"):
        api.kubectl("create", "namespace", "gpu-operator")
        api.kubectl("create", "serviceaccount", "default", OPERATOR)
        api.kubectl("label", "node", "helm-0", "nvidia.com/gpu.present=true")
    api.kubectl("create", *operator, "--image=nvcr.io/nvidia/gpu-operator:v26.3.1")
    offer(api, 2)
    yield store(cloud, api, CAPI, "chart", distro="ubuntu")
    api.kubectl("delete", *operator)


def offer(api, count):
    status = {"status": {"allocatable": {"nvidia.com/gpu": str(count)}}}
    api.kubectl("patch", "node", "helm-0", "--subresource=status", "--patch", json.dumps(status))


def prove(user, api, uuid, phase):
    """The run and its pod, which ends as a kubelet would report it."""
    process, found = user.start(gpu_magnum_cluster=uuid), []
    while not found:
        assert process.poll() is None, user.finish(process)
        found = json.loads(api.kubectl("get", "pods", OPERATOR, "--output=json"))["items"]
    ended = json.dumps({"status": {"phase": phase}})
    api.kubectl("patch", "pod", found[0]["metadata"]["name"], OPERATOR, "--subresource=status", "--patch", ended)
    return user.finish(process), found[0]["spec"]


def test_the_operator_of_the_driver_s_chart_keeps_its_nodes_and_they_are_proved(user, api, chart):
    def everything():
        return api.kubectl("get", "nodes,namespaces,deployments,pods,serviceaccounts", "-A", "--output=json")

    before = everything()
    assert user.run("--check", gpu_magnum_cluster=chart).results == {"helm-0": "planned"}
    run, pod = prove(user, api, chart, "Succeeded")
    assert (run.status, run.changed, run.results, everything()) == (0, 0, {"helm-0": "proved"}, before), run
    assert (pod["nodeName"], pod["containers"][0]["resources"]["limits"]) == ("helm-0", {"nvidia.com/gpu": "1"})
    assert run.report["notices"][:2] == [
        "The cluster already has GPU Operator 26.3.1, in gpu-operator.",
        "helm-0 offers 2 nvidia.com/gpu.",
    ]


def test_that_operator_s_node_fails_the_run_if_it_offers_no_gpu_or_a_broken_one(user, api, chart):
    run, _ = prove(user, api, chart, "Failed")
    assert (run.status, run.results) == (2, {"helm-0": "failed"}), run
    assert "The CUDA pod" in run.nodes["helm-0"]["failure"]["cause"]
    offer(api, 0)
    assert "no GPU on offer on helm-0" in user.refusal(chart, gpu_operator_timeout=1)


def test_the_runner_s_manifest_applies_to_an_empty_cluster_and_grants_little(user, api):
    variables = {"gpu_runner_image": "registry.example.org/gpuready:1", "gpu_time_slices": 4, "gpu_kubeconfig": "x"}
    assert user.run(playbook=ROOT / "runner.yml", **variables).status == 0
    api.kubectl("apply", "--filename", user.folder / "gpu-report/gpuready-runner.yaml")
    found = api.kubectl("get", "--namespace=gpuready-runner", "configmap/gpuready-runner", "--output=json")
    given = yaml.safe_load(json.loads(found)["data"]["variables.yml"])
    assert given["gpu_time_slices"] == 4 and "gpu_kubeconfig" not in given

    def may(verb, resource, namespace, **more):
        spec = {"user": "system:serviceaccount:gpuready-runner:gpuready-runner"}
        spec["resourceAttributes"] = {"verb": verb, "resource": resource, "namespace": namespace, **more}
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec}
        return json.loads(api.kubectl("create", "-f-", "-ojson", input=json.dumps(review)))["status"]["allowed"]

    assert may("create", "pods", "gpuready-runner", subresource="exec")
    assert may("list", "configmaps", "", name="cluster-autoscaler-status") and not may("list", "configmaps", "")
    assert may("get", "configmaps", "gpuready-runner", name="gpuready-runner")
    assert not may("create", "pods", "kube-system") and not may("create", "pods", "gpuready", subresource="exec")
    assert not may("get", "secrets", "gpuready-runner") and not may("delete", "nodes", "")
    assert not may("patch", "daemonsets", "kube-system", group="apps", name="kube-proxy")
