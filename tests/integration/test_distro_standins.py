"""The package stand-ins set the traps that the real programs set.

Each command runs in a chroot of the node base, with no network: repositories are read from the mirror's files.
"""

import os
import re

import pytest
from chroot_node import Node, prepared

from lab import distro
from lab.distro import el7, nvidia, stream
from lab.distro.mirror import PUBLISHED_KEYS
from lab.distro.rpms import write_files

pytestmark = [pytest.mark.slow, pytest.mark.lab, pytest.mark.skipif(os.geteuid() != 0, reason="mounts need root")]

KOJI = "/mirror/kojipkgs.fedoraproject.org/packages/kernel/6.5.11/300.fc39/x86_64/kernel-devel*.rpm"
RPMFUSION_KEY = f"{nvidia.RPMFUSION}/RPM-GPG-KEY-rpmfusion-nonfree-fedora-2020"
REBASE = 'eval rpm-ostree rebase "$(cat /etc/lab/os-rebase)"'
DRIVER = "nvidia-driver-latest-dkms"
OPTIONAL = "--enablerepo=rhel-7-server-optional-rpms"
EL7 = "3.10.0-1160.el7.x86_64"


@pytest.fixture(scope="module")
def parts():
    return prepared()


@pytest.fixture
def fcos39(tmp_path, parts):
    node = Node(tmp_path, "fcos39", *parts)
    node.add_repo("rpmfusion", f"{nvidia.RPMFUSION_ARCHIVE}/updates/39/x86_64", RPMFUSION_KEY)
    return node


@pytest.fixture
def fcos44(tmp_path, parts):
    node = Node(tmp_path, "fcos44", *parts)
    node.add_repo("rpmfusion", f"{nvidia.RPMFUSION}/updates/44/x86_64", RPMFUSION_KEY)
    return node


@pytest.fixture
def rhel7(tmp_path, parts):
    node = Node(tmp_path, "rhel7", *parts)
    node.add_repo("cuda", nvidia.CUDA, f"{nvidia.CUDA}/D42D0685.pub")
    node.add_repo("epel", f"{el7.EPEL}/7/x86_64", f"{el7.EPEL}/RPM-GPG-KEY-EPEL-7")
    return node


def add_toolkit(node, key=f"{nvidia.TOOLKIT}/gpgkey", checks="gpgcheck=0\nrepo_gpgcheck=1"):
    node.add_repo("toolkit", f"{nvidia.TOOLKIT}/stable/rpm/x86_64", key, checks)


def test_fedora_39_needs_headers_from_koji_and_shows_the_layer_after_a_reboot(fcos39):
    assert "Could not depsolve transaction" in fcos39.run("rpm-ostree install akmod-nvidia", 1)
    add_toolkit(fcos39)
    fcos39.run(f"rpm-ostree install akmod-nvidia xorg-x11-drv-nvidia-cuda nvidia-container-toolkit-base-1.20.0 {KOJI}")
    fcos39.run("! rpm -q akmod-nvidia && ! test -e /usr/bin/nvidia-smi && ! test -e /etc/nvidia-container-runtime")
    fcos39.reboot()
    fcos39.run(
        "rpm -q akmod-nvidia && test -x /usr/bin/nvidia-smi && test -s /etc/nvidia-container-runtime/config.toml"
    )
    module = fcos39.run(f"xzcat /lib/modules/{fcos39.boot.kernel}/extra/nvidia/nvidia.ko.xz")
    assert "version=560.35.03\nlicense=NVIDIA\n" in module

    update = distro.PLATFORMS["fcos39"].update.version
    assert "Could not depsolve transaction" in fcos39.run(f"rpm-ostree deploy --bypass-driver {update}", 1)
    fcos39.run("rpm-ostree rollback")
    fcos39.reboot()
    fcos39.run("! test -e /usr/bin/nvidia-smi")


@pytest.mark.parametrize(("device", "terms"), [("1db4", "NVIDIA"), ("1eb8", "Dual MIT/GPL")])
def test_akmods_picks_the_flavor_by_the_gpu_it_sees(fcos44, device, terms):
    fcos44.add_gpu(device)
    write_files(fcos44.root, {"/etc/rpm/macros.nvidia": "%_without_kmod_nvidia_detect 1\n"})
    fcos44.run("rpm-ostree install akmod-nvidia-580xx xorg-x11-drv-nvidia-580xx-cuda")
    module = fcos44.run("cat /ostree/deploy/*/deploy/*/usr/lib/modules/*/extra/nvidia-580xx/nvidia.ko")
    assert f"license={terms}\nvermagic={fcos44.boot.kernel} " in module


def test_a_failed_akmod_build_can_be_loud_or_silent(fcos44):
    output = fcos44.run("touch /etc/lab/build-fails; rpm-ostree install akmod-nvidia", 1)
    assert "error: Running %post for akmod-nvidia" in output
    assert len(fcos44.deployments()) == 1
    fcos44.run("mv /etc/lab/build-fails /etc/lab/build-fails-silently; rpm-ostree install akmod-nvidia")
    assert not fcos44.run("find /ostree/deploy -name 'nvidia.ko*'")
    fcos44.run("rpm-ostree uninstall akmod-nvidia")
    assert "base-checksum" not in fcos44.deployments()[0]


def test_a_locked_deployment_is_lost_unless_finalized(fcos44):
    stage = "rpm-ostree deploy --bypass-driver --lock-finalization $(cat /etc/lab/os-update)"
    old = fcos44.boot.kernel
    fcos44.run(stage)
    fcos44.reboot()
    assert (fcos44.boot.kernel, len(fcos44.deployments())) == (old, 1)

    fcos44.run(f"{stage} && rpm-ostree kargs --lock-finalization --append=a=1")
    staged = fcos44.deployments()[0]
    assert "finalization-locked" not in staged
    assert "Expected staged base checksum" in fcos44.run(f"rpm-ostree finalize-deployment {staged['checksum']}", 1)
    fcos44.run(f"rpm-ostree finalize-deployment {staged['container-image-reference-digest']}")
    fcos44.reboot()
    assert fcos44.boot.kernel == distro.PLATFORMS["fcos44"].update.kernel
    assert fcos44.boot.cmdline.endswith(" a=1")


def test_before_2024_6_a_second_staging_loses_the_lock(fcos39):
    fcos39.run("rpm-ostree kargs --lock-finalization --append=a=1")
    assert fcos39.deployments()[0]["finalization-locked"]
    fcos39.run("rpm-ostree kargs --lock-finalization --append=b=2")
    fcos39.reboot()
    assert fcos39.boot.cmdline.endswith(" a=1 b=2")


def test_rpm_ostree_refusals(fcos39):
    for arguments, message in {
        "install --frobnicate strace": "error: Unknown option --frobnicate",
        "install --enablerepo=fedora strace": "only works in a container build",
        "install runc": '"runc" is already provided by: runc-2:1.1.8-1.fc39.x86_64. Use --allow-inactive',
        "install nothing": "error: Packages not found: nothing",
        "uninstall strace": "Package/capability 'strace' is not currently requested",
        "rollback": "No rollback deployment found",
        "upgrade": "Updates and deployments are driven by Zincati",
    }.items():
        assert message in fcos39.run(f"rpm-ostree {arguments}", 1)
    fcos39.run("rpm-ostree kargs --unchanged-exit-77 --append-if-missing=console=ttyS0", 77)
    busy = fcos39.run(
        "echo 60 >/etc/lab/transaction-seconds; rpm-ostree cleanup -m & "
        "until rpm-ostree status | grep -q busy; do :; done; rpm-ostree cleanup -p; rpm-ostree cancel"
    )
    assert "Transaction in progress: cleanup -m" in busy


def test_signatures_are_checked(fcos44):
    install = "rpm-ostree cleanup -m; rpm-ostree install libnvidia-container1"
    add_toolkit(fcos44, key=RPMFUSION_KEY)
    assert "Updating rpm-md repo 'toolkit'" in fcos44.run(install, 1)
    add_toolkit(fcos44, checks="gpgcheck=1")
    assert "package not signed" in fcos44.run(install, 1)


def test_the_el7_driver_alone_gets_the_wrong_headers_and_still_installs(rhel7):
    assert "vulkan-filesystem" in rhel7.run(f"yum -y install {DRIVER}", 1)
    rhel7.run(f"yum -y {OPTIONAL} install {DRIVER}")
    assert rhel7.run("rpm -q kernel-devel") == f"kernel-devel-{el7.NEWER_KERNEL}\n"
    assert rhel7.run("dkms status") == "nvidia/550.127.08: added\n"
    rhel7.run(
        f"yum -y install kernel-devel-{EL7} && dkms autoinstall && grep -q nvidia.ko /lib/modules/{EL7}/modules.dep"
    )
    rhel7.reboot()
    assert "rd.driver.blacklist=nouveau" in rhel7.boot.cmdline
    assert rhel7.boot.nouveau_in_initramfs
    rhel7.run("dracut -f")
    rhel7.reboot()
    assert not rhel7.boot.nouveau_in_initramfs


def test_yum_changes_a_version_only_when_told_exactly_how(rhel7):
    rhel7.run(f"yum -y {OPTIONAL} install kernel-devel-{EL7} {DRIVER}-550.90.07 yum-plugin-versionlock")
    assert "Nothing to do" in rhel7.run(f"yum -y install {DRIVER}-535.183.06")
    rhel7.run(f"yum -y downgrade {DRIVER}-535.183.06", 1)
    rhel7.run("yum -y downgrade '*latest-dkms*-535.183.06'")
    assert rhel7.run("dkms status") == f"nvidia/535.183.06, {EL7}, x86_64: installed\n"

    rhel7.run("yum versionlock '*latest-dkms*' && yum -y update")
    assert rhel7.run(f"rpm -q --qf '%{{VERSION}} ' {DRIVER} jq") == "535.183.06 1.6 "
    rhel7.reboot()
    assert rhel7.boot.kernel == el7.NEWER_KERNEL
    rhel7.run(f'yum -y remove {DRIVER} && test -z "$(dkms status)" && ! test -e /usr/bin/nvidia-smi')


def test_yum_traps(rhel7):
    assert "No package nothing available." in rhel7.run("yum -y install strace nothing")
    rhel7.run("yum -y --setopt=skip_missing_names_on_install=False install strace nothing", 1)
    assert "Error: No matching Packages to list" in rhel7.run("yum list nothing", 1)
    assert "repository not found" in rhel7.run("yum --disablerepo=nothing list make", 1)
    assert "No such command: versionlock" in rhel7.run("yum versionlock list", 1)
    assert "no such option: --allowerasing" in rhel7.run("yum --allowerasing install make", 1)
    rhel7.run("yum --downloadonly install make && ! rpm -q make && ! command -v dnf")
    assert re.search(r"x86_64\n +3:", rhel7.run("yum -q --showduplicates list '*'"))
    add_toolkit(rhel7)
    assert "signature could not be verified" in rhel7.run("yum list libnvidia-container1", 1)
    rhel7.run("yum -y install nvidia-container-toolkit && test -s /etc/nvidia-container-runtime/config.toml")


def test_centos_stock_repositories_are_dead(tmp_path, parts):
    node = Node(tmp_path, "centos7", *parts)
    node.add_repo("vault", f"{el7.VAULT}/os/x86_64", "../etc/pki/rpm-gpg/RPM-GPG-KEY-CentOS-7")
    assert "Cannot find a valid baseurl for repo: base/7/x86_64" in node.run("yum -y install make", 1)
    node.run("yum -y '--setopt=*.skip_if_unavailable=1' install make")
    node.run("yum -y --disablerepo=base,updates,extras install gcc")


def test_rpm_ostree_of_okd_4_10_is_old_and_has_no_repository(tmp_path, parts):
    node = Node(tmp_path, "fcos35", *parts)
    assert "Unknown option -y" in node.run("rpm-ostree install -y tmux", 1)
    assert "No enabled repositories" in node.run("rpm-ostree install tmux", 1)
    assert node.deployments()[0]["custom-origin"][1] == "Managed by machine-config-operator"
    node.run(REBASE)
    node.reboot()
    assert node.boot.kernel == distro.PLATFORMS["fcos35"].update.kernel


def test_headers_from_koji_stall_a_rebase_until_they_are_removed(tmp_path, parts):
    node = Node(tmp_path, "scos", *parts)
    for name in ("BaseOS", "AppStream"):
        node.add_repo(name, f"{stream.MIRROR}/{name}/x86_64/os", PUBLISHED_KEYS[stream.SIGNER])
    node.run(f"rpm-ostree install /mirror/{stream.KOJI}/kernel/6.12.0/233.el10/x86_64/*.rpm")
    node.reboot()
    assert "Could not depsolve transaction" in node.run(REBASE, 1)
    node.run(f"rpm-ostree uninstall kernel-devel kernel-devel-matched && {REBASE}")
    node.reboot()
    assert node.boot.kernel == distro.PLATFORMS["scos"].update.kernel
    assert "Old and new refs are equal" in node.run(REBASE, 1)


def test_a_local_rpm_needs_every_repository_unless_the_install_is_cache_only(fcos39):
    package = f"/mirror/{nvidia.TOOLKIT}/stable/rpm/x86_64/libnvidia-container1-1.20.0-1.x86_64.rpm"
    script = f"""
        rpm-ostree install --dry-run {package} && mount -t tmpfs down /mirror/dl.fedoraproject.org
        rpm-ostree install {package} || rpm-ostree install --cache-only {package}"""
    assert re.search("Updating rpm-md repo.*Changes queued", fcos39.run(script), re.DOTALL)
