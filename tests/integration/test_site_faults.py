"""Runs that must stop: before any change where that is possible, and otherwise with the node still serving."""

import socket

import pytest
from playbook import Site, boots, create, fingerprint, is_cordoned, kill, run_pod, sh

from lab.nodes import NODES

pytestmark = [pytest.mark.slow, pytest.mark.lab]
LAB_NODES = ("fcos44", "rhel7")
STAGE_UPDATE = "rpm-ostree deploy --bypass-driver --lock-finalization $(cat /etc/lab/os-update)"


@pytest.fixture
def unchanged(lab):
    before = [fingerprint(lab, node) for node in LAB_NODES]
    yield
    assert [fingerprint(lab, node) for node in LAB_NODES] == before
    assert "gpuready" not in lab.kubectl("get", "namespaces")


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def has_pending(lab):
    return lab.exec("fcos44", "rpm-ostree", "status", "--pending-exit-77", check=False).returncode == 77


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"gpu_driver_flavour": "open"}, "Did you mean gpu_driver_flavor?"),
        ({"gpu_python_sha256": "0" * 64}, "has the SHA-256"),
        ({"gpu_key_fingerprints": {}}, "has the fingerprint"),
        ({"gpu_kubeconfig": "/nowhere/config"}, "does not exist on the controller"),
        ({"gpu_kubeconfig": ""}, "a host-only run cannot drain it"),
        ({"ansible_python_interpreter": "/usr/bin/python"}, "ansible_python_interpreter is /usr/bin/python"),
    ],
)
def test_wrong_input(site, unchanged, variables, words):
    assert words in site.run(**variables).expect(fcos44="blocked", rhel7="blocked").output


def test_one_nodes_blocker_stops_all(site, unchanged):
    run = site.run(gpu_driver_branch=580).expect(fcos44="not-run", rhel7="blocked")
    assert "T4 (Turing, 10de:1eb8) on RHEL 7.9" in run.output


def test_an_unreachable_node(site, unchanged, closed_port):
    (site.folder / "more.ini").write_text(f"[gpu_nodes]\ngone ansible_host=127.0.0.1 ansible_port={closed_port}\n")
    run = site.run("-i", "more.ini").expect(fcos44="not-run", rhel7="not-run", gone="blocked")
    assert "It cannot be reached" in run.output


def test_an_unreachable_api(lab, site, unchanged, closed_port):
    server = lab.kubectl("config", "view", "--output=jsonpath={.clusters[0].cluster.server}")
    kubeconfig = lab.layout.kubeconfig.read_text().replace(server, f"https://127.0.0.1:{closed_port}")
    (site.folder / "config").write_text(kubeconfig)
    assert "does not answer" in site.run(gpu_kubeconfig="config").expect(fcos44="blocked", rhel7="blocked").output


def test_a_user_without_the_rights(lab, site, unchanged):
    lab.kubectl("create", "serviceaccount", "viewer")
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "viewer"}}
    create(lab, {**role, "rules": rules})
    lab.kubectl("create", "clusterrolebinding", "viewer", "--clusterrole=viewer", "--serviceaccount=default:viewer")
    token = lab.kubectl("create", "token", "viewer").strip()
    admin = lab.kubectl("config", "view", "--raw", "--output=jsonpath={.users[0].user.token}")
    (site.folder / "config").write_text(lab.layout.kubeconfig.read_text().replace(admin, token))
    run = site.run("-vvvv", gpu_kubeconfig="config").expect(fcos44="blocked", rhel7="blocked")
    assert "may not patch nodes" in run.output
    assert token not in run.output


def test_someone_elses_deployment(lab, site):
    sh(lab, "fcos44", STAGE_UPDATE)
    assert "a change of the OS" in site.run().expect(fcos44="blocked", rhel7="not-run").output
    assert has_pending(lab)


def test_a_build_that_fails_silently_is_never_booted(lab, site):
    sh(lab, "fcos44", "touch /etc/lab/build-fails-silently")
    run = site.run(gpu_pending_deployment="discard").expect(fcos44="failed", rhel7="not-run")
    sh(lab, "fcos44", "rm /etc/lab/build-fails-silently")
    assert "has no nvidia module" in run.output
    assert not has_pending(lab)
    assert (boots(lab, "fcos44"), boots(lab, "rhel7")) == (1, 1)
    assert sh(lab, "fcos44", "systemctl is-active zincati") == "active"


def test_a_failed_dkms_build_leaves_the_node_serving(lab, site):
    sh(lab, "rhel7", "touch /etc/lab/build-fails")
    run = site.run("--limit=rhel7").expect(rhel7="failed")
    sh(lab, "rhel7", "rm /etc/lab/build-fails")
    assert "make.log:\nnvidia/nv-pci.c:237:9: error: too few arguments" in run.nodes["rhel7"]["failure"]["cause"]
    assert not is_cordoned(lab, "rhel7")
    assert "null" in run_pod(lab, "rhel7", ["ls", "/dev"])


def test_the_next_run_finishes_a_killed_one(lab, site):
    process = site.start("--limit=fcos44")
    lab.wait(lambda: is_cordoned(lab, "fcos44"), "the cordon", 180)
    kill(process)
    site.run("--limit=fcos44").expect(fcos44="proved")
    assert not is_cordoned(lab, "fcos44")
    assert boots(lab, "fcos44") == 2


def test_host_only_with_a_waiver_and_then_the_rest(lab, site):
    lab.kubectl("cordon", NODES["rhel7"].hostname)
    run = site.run("--limit=rhel7", gpu_kubeconfig="", gpu_skip_drain=True).expect(rhel7="host-only")
    assert "Left out: draining, the device plugin" in run.output
    assert "T4" in sh(lab, "rhel7", "nvidia-smi -L")

    site.run().expect(fcos44="proved", rhel7="proved")
    assert is_cordoned(lab, "rhel7"), "the cordon is not ours"
    assert boots(lab, "rhel7") == 2


def test_a_host_that_is_not_in_this_cluster(lab, site):
    sh(lab, "rhel7", "systemctl stop kubelet")
    lab.kubectl("delete", "node", NODES["rhel7"].hostname)
    create(lab, {"apiVersion": "v1", "kind": "Node", "metadata": {"name": NODES["rhel7"].hostname}})
    assert "another cluster" in site.run().expect(fcos44="proved", rhel7="blocked").output


@pytest.mark.parametrize("arguments", [[], ["--limit=web"]])
def test_no_gpu_nodes(tmp_path, arguments):
    (tmp_path / "hosts.ini").write_text("web ansible_connection=local\n[gpu_nodes]\n")
    run = Site(None, tmp_path).run("-i", "hosts.ini", *arguments)
    assert run.status != 0
    assert "no hosts in the group gpu_nodes" in run.output
