"""rpm_ostree and yum_packages as a user's own tasks."""

import json
import subprocess

import pytest
from playbook import sh

pytestmark = [pytest.mark.lab, pytest.mark.slow]
LAB_NODES = ("fcos44", "rhel7")


def ostree(check_mode=False, **options):
    return {"gpuready.k8s.rpm_ostree": options, "check_mode": check_mode}


def yum(check_mode=False, **options):
    return {"gpuready.k8s.yum_packages": options, "check_mode": check_mode}


def test_a_layer_dry_for_real_and_both_again(lab, site):
    wanted = {"packages": ["gcc"], "kernel_arguments": ["modprobe.blacklist=a", "modprobe.blacklist=b"]}
    results = site.tasks("fcos44", *(ostree(check, **wanted) for check in (True, False, True, False)))
    assert [result["changed"] for result in results] == [True, True, False, False]
    assert all(result["reboot_required"] for result in results)
    assert "package gcc\nkernel argument modprobe.blacklist=a\n" in results[0]["diff"]["after"]
    assert sh(lab, "fcos44", "systemctl is-active zincati") == "active"

    lab.reboot("fcos44")
    assert "modprobe.blacklist=a modprobe.blacklist=b" in sh(lab, "fcos44", "cat /proc/cmdline")
    booted, removed, again = site.tasks("fcos44", ostree(**wanted), *[ostree(state="absent", **wanted)] * 2)
    assert (booted["changed"], booted["reboot_required"]) == (False, False)
    assert (removed["changed"], again["changed"]) == (True, False)
    lab.reboot("fcos44")
    assert "modprobe.blacklist" not in sh(lab, "fcos44", "cat /proc/cmdline")


def test_a_failure_leaves_no_half_deployment(lab, site):
    (result,) = site.tasks("fcos44", ostree(packages=["no-such-package"], kernel_arguments=["half=1"]))
    assert "Packages not found: no-such-package" in result["msg"]
    assert "half=1" not in sh(lab, "fcos44", "rpm-ostree kargs")


def test_it_waits_for_a_transaction_and_respects_what_that_staged(lab, site):
    sh(lab, "fcos44", "echo 12 >/etc/lab/transaction-seconds")
    with subprocess.Popen(lab.ssh_command("fcos44", "rpm-ostree", "kargs", "--append=theirs=1")):
        lab.wait(lambda: json.loads(sh(lab, "fcos44", "rpm-ostree status --json"))["transaction"], "the transaction")
        sh(lab, "fcos44", "rm /etc/lab/transaction-seconds")
        refused, kept = site.tasks("fcos44", ostree(packages=["gcc"]), ostree(packages=["gcc"], pending="keep"))
    assert "Someone else's deployment is pending, with kernel argument theirs" in refused["msg"]
    assert kept["changed"]
    assert "theirs=1" in sh(lab, "fcos44", "rpm-ostree kargs")


def test_yum_dry_for_real_and_both_again(lab, site):
    wanted = {"packages": ["make", "yum-plugin-versionlock"], "hold": ["make"]}
    results = site.tasks("rhel7", *(yum(check, **wanted) for check in (True, False, True, False)))
    assert [result["changed"] for result in results] == [True, True, False, False]
    assert "make-" in sh(lab, "rhel7", "yum versionlock list")


def test_yum_does_not_pass_over_an_unknown_name(site):
    (result,) = site.tasks("rhel7", yum(packages=["gcc", "no-such-package"]))
    assert "yum did not install no-such-package" in result["msg"]
