"""A first install whose last parts fail. The tests share fresh nodes, since each failure is rolled back."""

import pytest
from playbook import kill, read_until, sh

pytestmark = pytest.mark.lab
LAB_NODES = ("fcos39", "rhel7")
CONFIG = "/etc/containerd/config.toml"
STATE = "rpm -qa | sort; find /etc /usr/local/ ! -path '/etc/lab*' -type f -exec cksum {} + | sort"
REFUSAL = "/etc/systemd/system/containerd.service.d/refuse.conf"


def is_rolled_back(scenario, node):
    before = sh(scenario.lab, node, STATE)
    report = scenario.fail(node)
    assert report["rollback"]["result"] == "ordinary-pods", report
    assert sh(scenario.lab, node, STATE).splitlines() == before.splitlines()
    scenario.check_ordinary_pods()
    return report["failure"]["cause"]


@pytest.mark.sample
def test_a_first_driver_that_does_not_load(scenario):
    with scenario.switched("fcos39", "refused-driver", "580.178.04"):
        assert "Exec format error" in is_rolled_back(scenario, "fcos39")


def test_a_toolkit_that_cannot_run(scenario):
    with scenario.switched("rhel7", "toolkit-needs-glibc"):
        assert "needs glibc 2.27" in is_rolled_back(scenario, "rhel7")


def test_a_runtime_that_rejects_the_new_config(lab, scenario):
    unit = f'[Service]\\nExecStartPre=/bin/sh -c "! grep -q nvidia {CONFIG}"\\n'
    sh(lab, "rhel7", f"mkdir -p $(dirname {REFUSAL}); printf '{unit}' >{REFUSAL}; systemctl daemon-reload")
    assert "The old config was put back" in is_rolled_back(scenario, "rhel7")
    sh(lab, "rhel7", f"rm {REFUSAL}; systemctl daemon-reload")


@pytest.mark.sample
def test_a_runtime_that_starts_no_container_recovers_without_the_controller(lab, scenario):
    def restarts():
        return sh(lab, "rhel7", "journalctl --unit=containerd").count("Stopping containerd")

    before, count = sh(lab, "rhel7", f"cat {CONFIG}"), restarts()
    sh(lab, "rhel7", "mount --bind -o noexec /etc/containerd /etc/containerd")
    process = scenario.start("rhel7")
    read_until(process, "rhel7: Make nvidia containerd's default handler")
    lab.wait(lambda: sh(lab, "rhel7", f"cat {CONFIG}") != before, "the new config")
    kill(process)
    lab.wait(lambda: restarts() == count + 2, "the restart with the old config")
    assert sh(lab, "rhel7", f"cat {CONFIG}") == before
    scenario.check_ordinary_pods()
    sh(lab, "rhel7", "umount /etc/containerd")
    scenario.recover("rhel7")


def test_the_next_run_converges(scenario):
    scenario.recover("fcos39")
