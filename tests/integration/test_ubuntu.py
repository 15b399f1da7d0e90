"""Ubuntu has the branch in each package's name, so a change of branch replaces them all."""

import pytest
from playbook import Site, boots, loaded_driver, sh, state_of

pytestmark = [pytest.mark.slow, pytest.mark.lab]
LAB_NODES = ("ubuntu",)
OLD, NEW = "535.288.01", "580.126.20"


@pytest.fixture(scope="module")
def site(lab, tmp_path_factory):
    return Site(lab, tmp_path_factory.mktemp("controller"))


@pytest.fixture(scope="module")
def original(lab):
    return state_of(lab, "ubuntu")


def test_an_older_branch_with_persistence_and_no_new_kernel(lab, site, original):
    site.run(gpu_driver_branch=535).expect(ubuntu="proved")
    assert (loaded_driver(lab, "ubuntu"), boots(lab, "ubuntu")) == (OLD, 2)
    assert "--persistence-mode" in sh(lab, "ubuntu", "systemctl show --property=ExecStart nvidia-persistenced")
    assert "Inst linux-image" not in sh(lab, "ubuntu", "apt-get update -qq; apt-get --simulate dist-upgrade")


def test_a_branch_that_does_not_load_is_rolled_back(lab, site):
    sh(lab, "ubuntu", f"echo {NEW} >/etc/lab/bad-driver")
    run = site.run(gpu_driver_branch=580, gpu_drain=True)
    sh(lab, "ubuntu", "rm /etc/lab/bad-driver")
    assert run.expect(ubuntu="failed").nodes["ubuntu"]["rollback"]["result"] == "proved"
    assert loaded_driver(lab, "ubuntu") == OLD


def test_another_branch_and_flavor(lab, site):
    site.run(gpu_driver_branch=580, gpu_drain=True).expect(ubuntu="proved")
    assert loaded_driver(lab, "ubuntu") == NEW
    assert "535" not in sh(lab, "ubuntu", "apt-mark showhold")


def test_the_uninstall_leaves_it_as_it_was(lab, site, original):
    site.uninstall(gpu_drain=True).expect(ubuntu="uninstalled")
    assert state_of(lab, "ubuntu") ^ original == set()
