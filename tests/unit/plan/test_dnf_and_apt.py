import configparser

import pytest
from samples import B200, K80, T4, blocker, headers, ids, mutable, package, plan, step, with_driver

from ansible_collections.gpuready.k8s.plugins.module_utils._paths import WATCHED_FILES

EL9_KERNEL, HWE_KERNEL = "5.14.0-427.13.1.el9_4.x86_64", "6.8.0-60-generic"
TOOLS = [package(name, "1.0") for name in ("gcc", "make", "elfutils-libelf-devel", "python3-dnf-plugin-versionlock")]
COMPUTE = (
    "kmod-nvidia-open-dkms",
    "kmod-nvidia-latest-dkms",
    "nvidia-driver-cuda",
    "nvidia-kmod-common",
    "nvidia-driver",
)
EL = {
    "own": [*TOOLS, *headers(EL9_KERNEL)],
    "cuda/repos": [package(name, version) for name in COMPUTE for version in ("550.163.01", "580.173.02", "595.91.07")],
}
SERVER = (
    "nvidia-dkms-{}-server",
    "nvidia-dkms-{}-server-open",
    "nvidia-headless-{}-server-open",
    "nvidia-utils-{}-server",
    "libnvidia-encode-{}-server",
    "libnvidia-decode-{}-server",
    "libnvidia-gl-{}-server",
)
UBUNTU = [package(name.format(version[:3]), version) for name in SERVER for version in ("535.309.01", "580.173.02")]


def rocky(os_id="rocky", version="9.4", **more):
    return mutable(os_id, version, "dnf", EL9_KERNEL, **more)


def repository(node, name):
    files = {file["path"]: file["content"] for file in step(node, "driver.repositories").operation.files}
    return files[f"/etc/yum.repos.d/gpuready-{name}.repo"]


def test_dnf_gets_the_long_term_branch_its_stream_and_no_kernel():
    args = step(plan(rocky(), EL), "driver.packages").operation
    assert args.hold == ["kmod-nvidia-open-dkms", "nvidia-driver-cuda", "nvidia-kmod-common"]
    assert args.stream == "nvidia-driver:580-open"
    assert f"kernel-devel-matched-{EL9_KERNEL}" in args.packages
    assert "kernel-core" in args.exclude
    assert not args.allow_erasing


def test_old_branches_need_the_desktops_package_and_release_10_has_no_streams():
    assert "nvidia-driver" in step(plan(rocky(), EL, gpu_driver_branch=550), "driver.packages").operation.hold
    node = plan(rocky("rhel", "10.0"), EL)
    assert step(node, "driver.packages").operation.stream is None
    assert "RPM-GPG-KEY-gpuready-cuda_el10" in repository(node, "cuda")


@pytest.mark.parametrize(("os_id", "url"), [("rocky", "vault/rocky/9.4"), ("almalinux", "vault.almalinux.org/9.4")])
def test_headers_of_an_older_point_release_come_from_the_vault(os_id, url):
    assert "gpuready-vault" not in step(plan(rocky(os_id), EL), "driver.packages").operation.enablerepo
    node = plan(rocky(os_id, "9.6"), {**EL, "own": TOOLS, url: headers(EL9_KERNEL)})
    assert f"{url}/AppStream/x86_64/os\n" in repository(node, "vault")
    assert f"kernel-devel for the running kernel {EL9_KERNEL}" in blocker(plan(rocky(os_id), {**EL, "own": TOOLS}))


def test_ubuntu_takes_the_server_packages_and_adds_no_repository():
    facts = {**mutable("ubuntu", "22.04", "apt", HWE_KERNEL), "kernel_compiler": "gcc-12"}
    node = plan(
        facts, {"own": [*TOOLS, package("gcc-12", "12.3.0"), *UBUNTU, package(f"linux-headers-{HWE_KERNEL}", "6.8.0")]}
    )
    assert step(node, "driver.packages").operation.packages == [
        f"linux-headers-{HWE_KERNEL}",
        "gcc",
        "make",
        "gcc-12",
        "libnvidia-decode-580-server=580.173.02",
        "libnvidia-encode-580-server=580.173.02",
        "nvidia-dkms-580-server-open=580.173.02",
        "nvidia-headless-580-server-open=580.173.02",
        "nvidia-utils-580-server=580.173.02",
    ]
    assert "driver.repositories" not in ids(node)
    assert step(node, "toolkit.packages").operation.files[0].endswith("/nvidia-container-toolkit_1.20.0-1_amd64.deb")


def test_debian_gets_the_video_libraries_too():
    facts = mutable("debian", "12", "apt", "6.1.0-47-amd64")
    names = ["libnvcuvid1", "libnvidia-encode1", "nvidia-kernel-dkms"]
    own = [*TOOLS, package("linux-headers-6.1.0-47-amd64", "6.1"), *(package(name, "535.261.03") for name in names)]
    node = plan(facts, {"own": own}, gpu_driver_method="packages")
    assert step(node, "driver.packages").operation.hold == names
    assert "driver.persistence" not in ids(node)


def test_ubuntus_daemon_turns_persistence_mode_on_from_its_first_start():
    facts = mutable("ubuntu", "24.04", "apt", HWE_KERNEL)
    published = {"own": [*TOOLS, *UBUNTU, package(f"linux-headers-{HWE_KERNEL}", "6.8.0")]}
    node = plan(facts, published, gpu_driver_method="packages")
    (drop_in,) = step(node, "driver.persistence").operation.files
    cleared, command = (line.split() for line in drop_in["content"].splitlines() if line.startswith("ExecStart="))
    assert (cleared, "--persistence-mode" in command) == (["ExecStart="], True)
    assert drop_in["path"] in WATCHED_FILES
    assert ids(node).index("driver.persistence") < ids(node).index("driver.packages")
    assert "driver.persistence" not in ids(plan(facts, published, gpu_driver_method="prebuilt"))
    facts["driver"]["persistence_unit"] = "/etc/systemd/system/nvidia-persistenced.service"
    assert "driver.persistence" not in ids(plan(facts, published, gpu_driver_method="packages"))


def test_a_gpu_that_debians_driver_cannot_serve_gets_prebuilt():
    facts = mutable("debian", "13", "apt", "6.12.48+deb13-amd64", [B200])
    own = [
        *TOOLS,
        package("linux-headers-6.12.48+deb13-amd64", "6.12"),
        package("nvidia-open-kernel-dkms", "550.163.01"),
    ]
    node = plan(facts, {"own": own})
    assert (node.method, node.driver.branch, node.driver.flavor, node.blockers) == ("prebuilt", 580, "open", [])
    assert "linux-headers-6.12.48+deb13-amd64" in str(node.steps)
    assert "gpu_driver_method: prebuilt" in blocker(plan(facts, {"own": own}, gpu_driver_method="packages"))
    assert "Its mirror has no driver for its GPUs" in node.notices[0]
    assert "have no NVIDIA driver" in blocker(plan(facts, {"own": own[:-1]}))


@pytest.mark.parametrize(
    ("pin", "method"),
    [
        ({}, "packages"),
        ({"gpu_driver_branch": 535}, "packages"),
        ({"gpu_driver_branch": 595}, "prebuilt"),
        ({"gpu_driver_version": "595.91.07"}, "prebuilt"),
    ],
)
def test_a_branch_that_ubuntu_lacks_comes_by_prebuilt(pin, method):
    published = {"own": [*TOOLS, *UBUNTU, package(f"linux-headers-{HWE_KERNEL}", "6.8.0")]}
    node = plan(mutable("ubuntu", "24.04", "apt", HWE_KERNEL), published, **pin)
    assert (node.method, node.blockers) == (method, [])


@pytest.mark.parametrize(("gpu", "pin"), [(K80, {}), (T4, {"gpu_driver_branch": 470})])
def test_prebuilt_is_not_taken_for_a_branch_that_does_not_build_for_the_kernel(gpu, pin):
    def planned(kernel):
        published = {"own": [*TOOLS, *UBUNTU, package(f"linux-headers-{kernel}", "6")]}
        return plan(mutable("ubuntu", "24.04", "apt", kernel, [gpu]), published, **pin)

    assert "No driver" in blocker(planned("6.14.0-27-generic"))
    assert (planned(HWE_KERNEL).method, planned(HWE_KERNEL).driver.branch) == ("prebuilt", 470)


def test_a_version_that_has_left_a_branch_of_ubuntus_changes_no_method():
    published = {"own": [*TOOLS, *UBUNTU, package(f"linux-headers-{HWE_KERNEL}", "6.8.0")]}
    node = plan(mutable("ubuntu", "24.04", "apt", HWE_KERNEL), published, gpu_driver_version="580.95.05")
    assert "choose from: 580.173.02" in blocker(node)


def test_an_upgrade_whose_old_version_has_left_the_archive_needs_consent():
    facts = with_driver(mutable("debian", "12", "apt", "6.1.0-47-amd64"), "535.247.01")
    facts["packages"]["nvidia-kernel-dkms"] = facts["packages"].pop("kmod-nvidia-latest-dkms")
    published = {"own": [*TOOLS, package("nvidia-kernel-dkms", "535.261.03")]}
    assert "could not be rolled back" in blocker(plan(facts, published, gpu_driver_version="535.261.03"))
    assert "driver.packages" in ids(plan(facts, published, gpu_driver_version="535.261.03", gpu_rollback=False))


def test_a_node_with_headers_still_gets_the_package_that_dkms_requires():
    facts = rocky()
    facts["driver"]["headers"] = True
    assert f"kernel-devel-matched-{EL9_KERNEL}" in step(plan(facts, EL), "driver.packages").operation.packages


def test_later_branches_have_no_stream_of_their_own():
    assert (
        step(plan(rocky(), EL, gpu_driver_branch=595), "driver.packages").operation.stream == "nvidia-driver:open-dkms"
    )


def test_an_upgrade_with_apt_builds_before_the_drain():
    facts = with_driver(mutable("debian", "12", "apt", "6.1.0-47-amd64"), "535.247.01")
    facts["packages"]["nvidia-kernel-dkms"] = facts["packages"].pop("kmod-nvidia-latest-dkms")
    facts["packages"] |= dict.fromkeys(("dkms", "gcc", "make"), "1.0")
    published = {"own": [*TOOLS, *(package("nvidia-kernel-dkms", one) for one in ("535.247.01", "535.261.03"))]}
    build = step(plan(facts, published, gpu_driver_version="535.261.03"), "driver.prebuild")
    assert (build.phase, build.operation.package) == ("stage", "nvidia-kernel-dkms")


@pytest.mark.parametrize(("version", "is_prebuilt"), [("580.173.02", True), ("550.163.01", False)])
def test_the_other_flavor_is_built_before_the_drain_only_with_another_version(version, is_prebuilt):
    facts = with_driver(rocky(), "550.163.01")
    facts["packages"] |= dict.fromkeys(("dkms", "gcc", "make", "elfutils-libelf-devel"), "1.0")
    node = plan(facts, EL, gpu_driver_version=version, gpu_driver_flavor="open")
    assert "kmod-nvidia-open-dkms" in step(node, "driver.packages").operation.hold
    assert ("driver.prebuild" in ids(node)) == is_prebuilt


def test_the_toolkits_own_repository_wins_over_the_copies_in_the_cuda_repository():
    node = plan(rocky(), EL, gpu_driver_method="packages")
    parser = configparser.ConfigParser(defaults={"cost": "1000"})
    parser.read_string(repository(node, "cuda") + repository(node, "toolkit"))
    assert parser.getint("gpuready-toolkit", "cost") < parser.getint("gpuready-cuda", "cost")


def test_rhel_in_image_mode_is_told_the_cause_and_a_way_that_works():
    facts = rocky("rhel", "9.6")
    facts["os"]["immutable"] = True
    assert "RHEL image mode 9.6, whose /usr is read-only" in blocker(plan(facts, gpu_driver_method="auto"))
    advised = {"gpu_cluster_mode": "operator", "gpu_operator_manages": "driver-and-toolkit"}
    node = plan(facts, gpu_driver_method="auto", **advised)
    assert (node.blockers, node.delegated) == ([], ("driver", "toolkit"))


@pytest.mark.parametrize(
    ("name", "again"),
    [
        ("nvidia-kernel-dkms", ["driver.packages"]),
        ("libcuda1", ["driver.packages"]),
        ("nvidia-container-toolkit-base", ["toolkit.packages"]),
        ("nvidia-modprobe", ["driver.packages"]),
        ("nvidia-cuda-toolkit", []),
    ],
)
def test_a_half_installed_package_stays_ours_and_is_installed_again(name, again):
    facts = with_driver(mutable("debian", "12", "apt", "6.1.0-47-amd64"), "535.261.03") | {"half_installed": [name]}
    facts["packages"]["nvidia-kernel-dkms"] = facts["packages"].pop("kmod-nvidia-latest-dkms")
    node = plan(facts, {"own": [*TOOLS, package("dkms", "1.0"), package("nvidia-kernel-dkms", "535.261.03")]})
    assert (node.blockers, [one for one in ids(node) if one in ("driver.packages", "toolkit.packages")]) == ([], again)
