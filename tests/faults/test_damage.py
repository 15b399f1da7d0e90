"""Files of a proved node go missing, and then its journal."""

import pytest
from doctoring import diagnose
from playbook import Site, boots, deployments, loaded_driver, run_pod, sh

pytestmark = pytest.mark.lab
LAB_NODES = ("fcos39", "rhel7", "el9", "debian")
PROVED = dict.fromkeys(LAB_NODES, "proved")
CUDA = "$(realpath $(ls /usr/lib64/libcuda.so.1 /usr/lib/x86_64-linux-gnu/libcuda.so.1 2>/dev/null | head -n 1))"


@pytest.fixture(scope="module")
def site(lab, tmp_path_factory):
    site = Site(lab, tmp_path_factory.mktemp("controller"))
    site.run().expect(**PROVED)
    return site


def remove(lab, node, path):
    """On CoreOS from the deployment itself, so that a reboot alone does not bring it back."""
    if node != "fcos39":
        sh(lab, node, f"rm {path}")
        return
    booted = deployments(lab, node)[0]
    sh(lab, node, f"rm /ostree/deploy/fedora-coreos/deploy/{booted['checksum']}.{booted['serial']}{path}")
    lab.reboot(node)


@pytest.mark.parametrize(
    ("path", "cause", "link"),
    [(CUDA, "driver-libraries-missing", "libraries"), ("/usr/bin/nvidia-ctk", "toolkit-broken", "toolkit")],
    ids=["libcuda", "nvidia-ctk"],
)
def test_a_file_is_missed_named_and_brought_back(lab, site, path, cause, link):
    versions = [loaded_driver(lab, node) for node in LAB_NODES]
    for node in LAB_NODES:
        remove(lab, node, path)
    diagnose(lab, site, "rhel7", cause, link)
    before = [boots(lab, node) for node in LAB_NODES]
    run = site.run(gpu_max_unavailable=4).expect(**PROVED)
    assert all({"driver.repair", "toolkit.repair"} & set(run.steps(node)) for node in LAB_NODES)
    assert [boots(lab, node) for node in LAB_NODES] == [before[0] + 1, *before[1:]]
    assert [loaded_driver(lab, node) for node in LAB_NODES] == versions
    assert "gpuready" not in sh(lab, "fcos39", "cat /proc/cmdline")
    assert "nvidia" in sh(lab, "debian", "apt-mark showhold")
    assert "Test PASSED" in run_pod(lab, "rhel7", gpus=1)
    assert site.run().expect(**PROVED).changed == 0


def test_an_uninstall_without_the_journal_leaves_no_driver(lab, site):
    for node in LAB_NODES:
        sh(lab, node, "mv /var/lib/gpuready/journal.json /var/tmp")
    assert "whether we installed" in site.uninstall("--limit=debian").expect(debian="blocked").output
    run = site.uninstall("--limit=!debian", gpu_max_unavailable=3)
    run.expect(fcos39="uninstalled", rhel7="uninstalled", el9="uninstalled")
    for node, report in run.nodes.items():
        assert report["installed"] == {"driver": None, "toolkit": None}
        traces = "rpm -qa '*nvidia*'; find /etc /usr/local/ -name '*gpuready*'; lsmod | grep nvidia"
        assert sh(lab, node, traces, check=False) == ""
