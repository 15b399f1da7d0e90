"""The node loses its power or its network, stays away, or reboots unplanned."""

import pytest
from playbook import boots, is_cordoned, kill, loaded_driver, node_object, read_until, sh

pytestmark = pytest.mark.lab
LAB_NODES = ("fcos39", "rhel7")
STALL = "/run/lab/stall-transaction"


@pytest.mark.parametrize("node", LAB_NODES)
def test_power_cut_in_the_middle_of_a_transaction(lab, scenario, node):
    variables, before = scenario.other_driver(node), loaded_driver(lab, node)
    packages = sh(lab, node, f"echo {3 if node == 'fcos39' else 6} >{STALL}; rpm -qa | sort")
    process = scenario.start(node, **variables)
    lab.wait(lambda: not sh(lab, node, f"cat {STALL}"), "the stalled transaction")
    lab.faults.cut_power(node)
    report = scenario.ended(process, node)
    assert "It went down in the middle of this step" in report["failure"]["cause"]
    assert (sh(lab, node, "rpm -qa | sort"), loaded_driver(lab, node)) == (packages, before), report
    scenario.recover(node, **variables)


def test_what_others_install_after_a_cut_transaction_stays_theirs(lab, scenario):
    variables = scenario.other_driver("rhel7")
    sh(lab, "rhel7", f"echo 6 >{STALL}")
    process = scenario.start("rhel7", **variables)
    lab.wait(lambda: not sh(lab, "rhel7", f"cat {STALL}"), "the sixth package")
    kill(process)
    lab.faults.cut_power("rhel7")
    lab.await_ready("rhel7")
    sh(lab, "rhel7", "sleep 2; yum -y install strace")
    scenario.recover("rhel7", **variables)
    assert "strace" not in sh(lab, "rhel7", "cat /var/lib/gpuready/journal.json")
    assert len(sh(lab, "rhel7", "rpm -qa '*nvidia*dkms*' --queryformat '%{VERSION}\\n' | sort -u").split()) == 1


def test_ssh_lost_for_a_while(lab, scenario):
    variables = scenario.other_driver("rhel7")
    process = scenario.start("rhel7", **variables)
    read_until(process, "rhel7: Install and hold")
    with lab.faults.unplugged("rhel7"):
        read_until(process, "the connection is lost")
    scenario.ended(process, "rhel7", "proved")
    scenario.recover("rhel7", **variables)


def test_ssh_lost_for_good(lab, scenario):
    variables = scenario.other_driver("rhel7")
    process = scenario.start("rhel7", **variables, gpu_reboot_timeout=3)
    read_until(process, "rhel7: Install and hold")
    with lab.faults.unplugged("rhel7"):
        assert "waiting for its connection" in scenario.ended(process, "rhel7")["failure"]["cause"]
    scenario.recover("rhel7", **variables)


def test_a_node_that_never_returns_from_its_reboot(lab, scenario):
    variables = scenario.other_driver("fcos39")
    with lab.faults.stays_off("fcos39"):
        report = scenario.fail("fcos39", **variables, gpu_reboot_timeout=10)
        assert (report["failure"]["step"], is_cordoned(lab, "fcos39")) == ("boot.reboot", True)
        assert (
            "cluster-autoscaler.kubernetes.io/scale-down-disabled"
            in node_object(lab, "fcos39")["metadata"]["annotations"]
        )
    scenario.recover("fcos39", **variables)


@pytest.mark.parametrize("node", LAB_NODES)
def test_an_unplanned_reboot_of_a_staged_node(lab, scenario, node):
    variables, before, count = scenario.other_driver(node), loaded_driver(lab, node), boots(lab, node)
    assert "boot.reboot" in [
        step["id"] for step in scenario.fail(node, "staged", **variables, gpu_reboot="never")["owed"]
    ]
    assert scenario.site.run(f"--limit={node}", **variables, gpu_reboot="never").expect(**{node: "staged"}).changed == 0
    assert (boots(lab, node), is_cordoned(lab, node)) == (count, False)
    lab.reboot(node)
    assert loaded_driver(lab, node) == before
    scenario.recover(node, **variables)
