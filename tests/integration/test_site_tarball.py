"""The main job on the oldest ansible-core, from the built tarball."""

import os
import re
import signal
import tarfile

import pytest
from doctoring import diagnose
from playbook import (
    OLDEST,
    ROOT,
    Site,
    boots,
    deploy,
    fingerprint,
    is_cordoned,
    node_object,
    pods_of,
    read_until,
    run_pod,
    sh,
)

from ansible_collections.gpuready.k8s.plugins.module_utils._paths import BOOT_UNIT

pytestmark = pytest.mark.lab
AKMODS = "fcos39-akmods"
LAB_NODES = (AKMODS, "rhel7", "cpu")
GPU_NODES = (AKMODS, "rhel7")
PROVED = {AKMODS: "proved", "rhel7": "proved", "cpu": "no-gpu"}


@pytest.fixture(scope="module")
def site(lab, tmp_path_factory):
    site = Site(lab, tmp_path_factory.mktemp("user"), OLDEST, "gpuready.k8s.site")
    site.galaxy("build", ROOT)
    site.galaxy("install", *site.folder.glob("gpuready-k8s-*.tar.gz"))
    return site


def test_the_tarball_holds_only_what_users_need(site):
    with tarfile.open(*site.folder.glob("gpuready-k8s-*.tar.gz")) as tarball:
        folders = {name.partition("/")[0] for name in tarball.getnames() if "/" in name}
        assert [name for name in tarball.getnames() if "__pycache__" in name] == []
    assert folders == {"docs", "inventories", "meta", "playbooks", "plugins", "roles"}


def test_check_mode_shows_the_whole_plan_and_changes_nothing(lab, site):
    deploy(lab, "web", AKMODS)
    deploy(lab, "comes-back", "rhel7", tolerations=[{"operator": "Exists"}])
    before = [fingerprint(lab, node) for node in LAB_NODES]
    run = site.run("--check", "--diff").expect(**{AKMODS: "planned"}, rhel7="planned", cpu="no-gpu")
    assert run.output.count("[REBOOT]") == 2
    for shown in (
        "evict its pods: default/web-",
        "+akmod-nvidia",
        'default_runtime_name = "nvidia"',
        "+kind: DaemonSet",
    ):
        assert shown in run.output
    assert [fingerprint(lab, node) for node in LAB_NODES] == before
    assert "gpuready" not in lab.kubectl("get", "namespaces")


def test_one_run_and_one_reboot_give_a_pod_its_gpu(lab, site):
    untouched, web = fingerprint(lab, "cpu"), pods_of(lab, "web")
    run = site.run().expect(**PROVED)
    row = rf"{AKMODS} +Fedora CoreOS 39 +1 x T4 +560.35.03 proprietary +1.20.0 +containerd 1.6.20"
    assert re.search(rf"{row} +yes, 1 reboot, \d+ (s|min) out +proved", run.output)
    site.run(playbook="gpuready.k8s.doctor").expect(**{AKMODS: "healthy"}, rhel7="healthy", cpu="no-gpu")
    assert "holds back OS updates" in run.nodes[AKMODS]["notices"][0]
    for node in GPU_NODES:
        assert boots(lab, node) == 2
        assert not is_cordoned(lab, node)
        assert "Test PASSED" in run_pod(lab, node, gpus=1)
        assert "T4" in node_object(lab, node)["metadata"]["labels"]["nvidia.com/gpu.product"]
    assert not set(pods_of(lab, "web")) & set(web), "the pod was evicted"
    assert fingerprint(lab, "cpu") == untouched
    assert sh(lab, AKMODS, "systemctl is-active zincati") == "active"
    assert sh(lab, "rhel7", "rpm -q kernel") == "kernel-3.10.0-1160.el7.x86_64"
    assert sh(lab, "rhel7", "ls -d /var/lib/gpuready*") == "/var/lib/gpuready"


@pytest.mark.parametrize("installed", [True, False], ids=["oldest, installed", "newest, from the checkout"])
def test_a_second_run_changes_nothing_in_two_commands(lab, site, tmp_path, installed):
    before = [fingerprint(lab, node) for node in LAB_NODES], lab.layout.access_log.read_text()
    run = (site if installed else Site(lab, tmp_path)).run("-vvv").expect(**PROVED)
    assert run.changed == 0
    assert len(re.findall(r"SSH: EXEC (?:ssh|sftp|scp) ", run.output)) == 2 + 2 + 1
    assert ([fingerprint(lab, node) for node in LAB_NODES], lab.layout.access_log.read_text()) == before


def test_it_fits_on_a_screen_and_asks_the_api_the_same_for_one_node_as_for_all(lab, site):
    def asking(*arguments):
        before = len(lab.audited_requests())
        run = site.run(*arguments, gpu_kubeconfig=str(lab.layout.audited_kubeconfig))
        return run, len(lab.audited_requests()) - before

    (run, for_all), (_, for_one) = asking(), asking(f"--limit={AKMODS}")
    assert (for_all, run.expect(**PROVED).changed) == (for_one, 0)
    assert (run.output.count("\n") <= 50, "skipping: [" in run.output) == (True, False), run


def test_the_doctor_names_a_planted_fault(lab, site):
    sh(lab, "rhel7", "rm /dev/nvidia-uvm*")
    assert "nvidia-uvm" in diagnose(lab, site, "rhel7", "device-nodes-missing", "devices")["evidence"]
    sh(lab, "rhel7", f"systemctl restart {BOOT_UNIT}")


def test_yum_update_leaves_driver_and_toolkit(lab):
    before = sh(lab, "rhel7", "rpm -qa '*nvidia*' | sort")
    sh(lab, "rhel7", "yum -y --enablerepo=gpuready-cuda --enablerepo=gpuready-toolkit --exclude='kernel*' update")
    assert sh(lab, "rhel7", "rpm -qa '*nvidia*' | sort") == before


def test_the_other_flavor(lab, site):
    site.run(f"--limit={AKMODS}", gpu_driver_flavor="open", gpu_drain=True).expect(**{AKMODS: "proved"})
    assert "Open Kernel Module" in sh(lab, AKMODS, "cat /proc/driver/nvidia/version")


def test_a_pin_changes_the_driver_only_with_consent_to_drain(lab, site):
    deploy(lab, "training", "rhel7", gpus=1)
    deploy(lab, "inference", AKMODS, gpus=1)
    run = site.run(gpu_driver_branch=470).expect(**{AKMODS: "blocked"}, rhel7="blocked", cpu="no-gpu")
    assert "gpu_drain: true" in run.output
    site.run(gpu_driver_branch=470, gpu_drain="yes", gpu_max_unavailable=2).expect(**PROVED)
    for node in GPU_NODES:
        assert " 470." in sh(lab, node, "cat /proc/driver/nvidia/version")
    assert site.run(gpu_driver_branch=470).expect(**PROVED).changed == 0


def test_busy_gpus_are_no_failure(lab, site):
    lab.kubectl("rollout", "status", "deployment/training", "--timeout=90s")
    run = site.run("--limit=rhel7", gpu_prove_again=True).expect(rhel7="inconclusive")
    assert "in use, by default/training-" in run.output
    assert "gpuready.k8s/proof" in node_object(lab, "rhel7")["metadata"]["annotations"]


def test_a_library_that_has_gone_is_brought_back_by_a_run_that_ctrl_c_interrupts_once(lab, site):
    sh(lab, "rhel7", "rm $(realpath /usr/lib64/libcuda.so.1)")
    variables = {"gpu_drain": True}
    process = site.start("--limit=rhel7", **variables)
    read_until(process, "rhel7: Note the running kernel")
    os.killpg(process.pid, signal.SIGINT)
    assert "It stays cordoned: the run was interrupted" in site.finish(process).expect(rhel7="failed").output
    assert is_cordoned(lab, "rhel7")
    lab.kubectl("delete", "deployment/training")
    assert "driver.repair" in site.run("--limit=rhel7", **variables).expect(rhel7="proved").steps("rhel7")
    assert not is_cordoned(lab, "rhel7")
