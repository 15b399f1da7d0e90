from samples import blocker, el7, fcos, ids, journal, observe, plan_packages, step, with_driver

from ansible_collections.gpuready.k8s.plugins.module_utils import _paths
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.module_calls import ChangeFiles
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan.removal import plan_removal
from ansible_collections.gpuready.k8s.plugins.plugin_utils._runtime.containerd import plan_edit

REQUESTS = [
    "akmod-nvidia",
    "xorg-x11-drv-nvidia-cuda",
    "kernel-devel-matched",
    "nvidia-container-toolkit-1.20.0",
    "nvidia-container-toolkit-base-1.20.0",
    "libnvidia-container-tools-1.20.0",
    "libnvidia-container1-1.20.0",
]


def prepared(journaled=REQUESTS):
    """A node as our own plan leaves it, with one layer of the user's."""
    facts = with_driver(fcos())
    for done in plan_packages(fcos()).steps:
        if done.does(ChangeFiles):
            facts["files"] |= {entry["path"]: entry for entry in done.operation.files}
    facts["runtime"]["files"] |= plan_edit(facts["runtime"]).files
    facts["ostree"]["booted"]["packages"] = [*REQUESTS, "tmux"]
    facts["journal"] = journaled and journal(requests=journaled, files=list(facts["files"]))
    return facts


def removal(facts, **variables):
    return plan_removal(observe(facts, **variables))


def deleted(result, step_id):
    return [entry["path"] for entry in step(result, step_id).operation.files if list(entry) == ["path"]]


def test_our_layer_goes_and_the_kernel_arguments_stay():
    result = removal(prepared())
    order = ["driver.unlayer", "driver.repositories", "runtime.config", "boot.files", "boot.reboot", "driver.tidy"]
    assert ids(result) == order
    args = step(result, "driver.unlayer").operation
    assert (args.state, args.packages, args.kernel_arguments) == ("absent", REQUESTS, [])
    assert sorted(deleted(result, "driver.repositories")) == [
        "/etc/pki/rpm-gpg/RPM-GPG-KEY-gpuready-rpmfusion",
        "/etc/pki/rpm-gpg/RPM-GPG-KEY-gpuready-toolkit",
        "/etc/yum.repos.d/gpuready-rpmfusion-updates.repo",
        "/etc/yum.repos.d/gpuready-rpmfusion.repo",
        "/etc/yum.repos.d/gpuready-toolkit.repo",
    ]
    assert deleted(result, "boot.files") == [_paths.BOOT_UNIT_LINK, _paths.PERSISTENCE_LINK]
    assert step(result, "runtime.config").operation.state == "absent"
    assert (result.result, result.driver, result.profile) == ("removed", None, None)
    assert result.notices == ["These layers are not ours and stay, and can stall an upgrade too: tmux."]


def test_a_driver_that_the_user_layered_stays():
    assert step(removal(prepared(REQUESTS[3:])), "driver.unlayer").operation.packages == REQUESTS[3:]


def test_without_a_journal_our_repositories_tell():
    facts = prepared(journaled=None)
    assert step(removal(facts), "driver.unlayer").operation.packages == REQUESTS
    facts["files"] = {}
    assert ids(removal(facts)) == []


def test_the_journal_gets_a_runs_requests():
    recorded = step(plan_packages(fcos()), "journal.record").operation.requests
    assert sorted(recorded) == sorted([*REQUESTS, "gpuready-kernel-check-1.0-1.noarch"])


def test_a_second_run_is_empty():
    facts = fcos()
    facts["journal"] = journal(requests=REQUESTS)
    assert (ids(removal(facts)), removal(facts).result) == ([], "removed")


def test_someone_elses_pending_deployment_blocks():
    facts = prepared()
    facts["ostree"].update(pending=facts["ostree"]["booted"], foreign_changes=["package htop"])
    assert "package htop" in blocker(removal(facts))


def test_a_yum_node_gets_only_a_notice():
    result = removal(with_driver(el7()))
    assert (ids(result), result.takes_part, result.result) == ([], False, "host-only")
    assert result.notices == ["RHEL 7.9 has no host layer to remove, so it is left as it is."]
