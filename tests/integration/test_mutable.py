"""dnf and apt, both real: upgrades, rollbacks and the uninstall, by the methods packages and prebuilt."""

import re

import pytest
from outages import outages
from playbook import Site, loaded_driver, sh, state_of

pytestmark = [pytest.mark.slow, pytest.mark.lab]
LAB_NODES = ("el9", "debian")
VERSIONS = {"el9": ("570.211.01", "580.173.02"), "debian": ("535.247.01", "535.261.03")}
NEWEST_SAMPLE = "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0"
VIDEO = ("libnvidia-encode1", "libnvcuvid1")
PROVED = dict.fromkeys(LAB_NODES, "proved")


@pytest.fixture(scope="module")
def site(lab, tmp_path_factory):
    return Site(lab, tmp_path_factory.mktemp("controller"))


@pytest.fixture(scope="module")
def original(lab):
    return state_of(lab, *LAB_NODES)


def at(which):
    return {"gpu_driver_version": f"{{{{ {VERSIONS}[inventory_hostname][{which}] }}}}", "gpu_drain": True}


def test_a_first_install_that_is_rolled_back_leaves_the_way_free(lab, site, original):
    sh(lab, "debian", f"echo {VERSIONS['debian'][1]} >/etc/lab/bad-driver")
    run = site.run("--limit=debian").expect(debian="failed")
    sh(lab, "debian", "rm /etc/lab/bad-driver")
    assert run.nodes["debian"]["rollback"]["result"] == "ordinary-pods"
    assert sh(lab, "debian", "dpkg-query --show '*nvidia*' | awk '$2'", check=False) == ""


def test_an_older_driver_and_no_new_kernel(lab, site, original):
    with outages(lab) as seen:
        site.run(**at(0)).expect(**PROVED)
    # Only el9 must reboot. Its compiler comes with the first install, which shows that a compile would be seen.
    assert {outage.node: outage.has_compiled(lab) for outage in seen} == {"el9": True}
    assert [loaded_driver(lab, node) for node in LAB_NODES] == [versions[0] for versions in VERSIONS.values()]
    assert [sh(lab, node, "ls /boot | grep -c vmlinuz") for node in LAB_NODES] == ["1", "1"]
    assert "stream=570-open" in sh(lab, "el9", "cat /etc/dnf/modules.d/nvidia-driver.module")
    assert "non-free" not in sh(lab, "debian", "apt-cache policy")
    assert {"nvidia-kernel-dkms", *VIDEO} <= set(sh(lab, "debian", "apt-mark showhold").split())
    upgrade = "apt-get update -qq; apt-get --simulate dist-upgrade"
    assert "Inst linux-image" not in sh(lab, "debian", upgrade)
    assert "Inst linux-image" in sh(lab, "debian", f"{upgrade} -oDir::Etc::PreferencesParts=/nonexistent")
    site.doctor().expect(**dict.fromkeys(LAB_NODES, "healthy"))


def test_only_its_cost_keeps_dnf_from_the_cuda_repositorys_copy_of_the_toolkit(lab):
    ask = "dnf --assumeno --disableplugin=versionlock --enablerepo='gpuready-*' install nvidia-container-toolkit-1.20.1"
    for option, repository in (("", "toolkit"), ("--setopt=gpuready-toolkit.cost=1000", "cuda")):
        output = sh(lab, "el9", f"{ask} {option}", check=False)
        assert set(re.findall(r"1\.20\.1-1\s+gpuready-(\w+)", output)) == {repository}, output


@pytest.mark.parametrize("node", LAB_NODES)
def test_an_upgrade_that_does_not_load_is_rolled_back(lab, site, node):
    if node == "debian":  # So that the upgrade adds packages, which the old driver cannot have beside it.
        sh(lab, node, f"dpkg --purge --force-hold {' '.join(VIDEO)}")
    sh(lab, node, f"echo {VERSIONS[node][1]} >/etc/lab/bad-driver")
    run = site.run(f"--limit={node}", **at(1)).expect(**{node: "failed"})
    sh(lab, node, "rm /etc/lab/bad-driver")
    assert run.nodes[node]["rollback"]["result"] == "proved", run
    assert loaded_driver(lab, node) == VERSIONS[node][0]


def test_an_upgrade_with_the_other_flavor_where_that_can_be(lab, site):
    run = site.run("--limit=debian", gpu_driver_flavor="open").expect(debian="blocked")
    assert "would be installed beside that" in run.output
    with outages(lab) as seen:
        site.run(**at(1), gpu_driver_flavor="proprietary").expect(**PROVED)
    assert {outage.node: outage.has_compiled(lab) for outage in seen} == dict.fromkeys(LAB_NODES, False)
    assert [loaded_driver(lab, node) for node in LAB_NODES] == [versions[1] for versions in VERSIONS.values()]
    assert "Open Kernel" not in sh(lab, "el9", "cat /proc/driver/nvidia/version")
    assert site.run().expect(**PROVED).changed == 0


def test_another_method_is_never_added_beside_it(site):
    run = site.run(gpu_driver_method="prebuilt").expect(**dict.fromkeys(LAB_NODES, "blocked"))
    assert all("Run uninstall.yml" in node["blockers"][0]["fix"] for node in run.nodes.values())


def test_the_uninstall_leaves_nothing(lab, site, original):
    site.uninstall(gpu_drain=True).expect(**dict.fromkeys(LAB_NODES, "uninstalled"))
    assert state_of(lab, *LAB_NODES) ^ original == set()


def test_prebuilt_is_compiled_on_the_node_and_rolled_back_from_its_file(lab, site, original):
    site.run(gpu_driver_method="prebuilt", gpu_driver_branch=570).expect(**PROVED)
    too_old_for_its_proof = {"gpu_driver_branch": 470, "gpu_proof_image": NEWEST_SAMPLE, "gpu_drain": True}
    for node in LAB_NODES:
        run = site.run(f"--limit={node}", **too_old_for_its_proof).expect(**{node: "failed"})
        assert (run.nodes[node]["rollback"]["result"], loaded_driver(lab, node)) == ("proved", "570.211.01"), run
    site.uninstall(gpu_drain=True).expect(**dict.fromkeys(LAB_NODES, "uninstalled"))
    assert state_of(lab, *LAB_NODES) ^ original == set()
