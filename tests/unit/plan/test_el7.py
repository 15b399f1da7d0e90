from samples import EL7_KERNEL, K80, blocker, el7, headers, ids, package, plan, step, with_driver, world

from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.module_calls import InstallPackages

OPTIONAL = "rhel-7-server-optional-rpms"


def repository_files(node_plan):
    return {file["path"]: file["content"] for file in step(node_plan, "driver.repositories").operation.files}


def test_rhel_gets_exact_headers_held_versions_and_no_kernel():
    node = plan(el7())
    args = step(node, "driver.packages").operation
    assert f"kernel-devel-{EL7_KERNEL}" in args.packages
    assert "kmod-nvidia-latest-dkms-550.163.01" in args.packages
    assert "kmod-nvidia-latest-dkms" in args.hold
    assert (args.exclude, args.disablerepo) == (["kernel"], [])
    assert args.enablerepo == ["gpuready-cuda", "gpuready-epel", "gpuready-toolkit", OPTIONAL]
    epel = repository_files(node)["/etc/yum.repos.d/gpuready-epel.repo"]
    assert "enabled=0\n" in epel
    assert "includepkgs=dkms ocl-icd opencl-filesystem\n" in epel


def test_staging_only_downloads():
    staged = [found.operation for found in plan(el7()).steps if found.phase == "stage" and found.does(InstallPackages)]
    assert [download.download_only for download in staged] == [True]


def test_centos_uses_the_vault_and_the_folder_of_an_older_kernel():
    node = plan(el7("centos", [K80], "3.10.0-957.27.2.el7.x86_64"))
    assert str(node.driver) == "470.256.02 proprietary"
    assert step(node, "driver.packages").operation.disablerepo == ["*"]
    older = repository_files(node)["/etc/yum.repos.d/gpuready-vault-7.6.1810-updates.repo"]
    assert "baseurl=https://vault.centos.org/7.6.1810/updates/x86_64\n" in older
    assert "includepkgs=kernel-devel\n" in older


def test_it_reboots_only_if_it_must():
    facts = el7()
    assert plan(facts).reboots
    facts["modules"] = []
    assert not plan(facts).reboots
    assert "boot.start" in ids(plan(facts))
    assert plan(with_driver(facts), gpu_driver_version="550.163.01").reboots


def test_the_wrong_headers_do_not_count():
    """Origin failure 2."""
    own = [found for found in world(el7())["own"] if "kernel" not in found["name"]]
    own += headers("3.10.0-1160.119.1.el7.x86_64")
    assert f"kernel-devel for the running kernel {EL7_KERNEL}" in blocker(plan(el7(), {"own": own}))


def test_rhel_without_entitlement_blocks():
    assert "subscription-manager" in blocker(plan(el7(), {"own": "There are no enabled repos."}))
    assert "do not have yum-plugin-versionlock, make" in blocker(plan(el7(), {"own": [package("gcc", "4.8")]}))


def test_the_optional_repository_is_enabled_only_for_a_driver_that_needs_it():
    def enabled(node, step_id="driver.download"):
        return OPTIONAL in step(node, step_id).operation.enablerepo

    has_it = {"own": [*world(el7())["own"], package("vulkan-filesystem", "1.1.97.0")]}
    assert enabled(plan(el7(), gpu_driver_method="packages"))
    assert not enabled(plan(el7(), has_it, gpu_driver_method="packages"))
    assert not enabled(plan(el7("centos"), gpu_driver_method="packages"))
    assert not enabled(plan(with_driver(el7()), gpu_driver_method="packages", gpu_toolkit_version="1.20.1"))


def test_rhel_without_the_optional_repository_blocks_before_any_change():
    for optional, words in (({}, "vulkan-filesystem"), ({OPTIONAL: []}, OPTIONAL), ({OPTIONAL: "HTTP 403"}, "403")):
        assert words in blocker(plan(el7(), {"optional": optional}, gpu_driver_method="packages"))
    assert not plan(el7(), {"optional": {}}, gpu_driver_method="prebuilt").blockers


def test_a_kernel_that_waits_for_a_reboot_blocks():
    facts = el7()
    facts["mutable"]["default_kernel"] = "3.10.0-1160.119.1.el7.x86_64"
    assert "grubby --set-default" in blocker(plan(facts))


def test_a_lost_module_is_rebuilt_at_its_version():
    facts = with_driver(el7(), "550.90.07")
    facts["driver"].update(loaded=None, installed=None)
    assert step(plan(facts), "driver.build").operation.version == "550.90.07"


def test_a_full_boot_partition_blocks():
    facts = el7()
    facts["free_mib"]["/boot"] = 35
    assert "/boot has 35 MiB free" in blocker(plan(facts))


def test_a_half_finished_transaction_is_finished():
    facts = el7()
    facts["packages"] = {"nvidia-driver-latest-dkms-NVML": "550.163.01"}
    facts["driver"]["library_version"] = "550.163.01"
    assert "driver.packages" in ids(plan(facts))


def test_a_toolkit_whose_packages_rpm_cannot_unpack_there():
    assert "packed with zstd" in blocker(plan(el7(), gpu_toolkit_version="1.19.1"))
