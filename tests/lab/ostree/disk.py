"""Turns the files of a namespace node into an ostree system on a disk image."""

import json
import re
import shutil

from lab import distro, hardware, network
from lab.distro import etc
from lab.distro.container import IMAGES
from lab.layout import SOURCE
from lab.ostree.base import compile_python
from lab.shell import install, link, run, write

_POWER_ON_UNIT = """\
[Unit]
Description=The lab's hardware and network
DefaultDependencies=no
Before=sysinit.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/libexec/lab/guest-power-on
ExecStart=/usr/sbin/ip -batch /etc/lab/network
"""
_REGISTER_ZINCATI = "[Service]\nExecStartPre=/usr/bin/rpm-ostree deploy --register-driver=Zincati\n"
_MASKED = (
    "dev-mqueue.mount ldconfig.service modprobe@.service serial-getty@.service systemd-hwdb-update.service "
    "systemd-journal-catalog-update.service systemd-udev-trigger.service systemd-udevd.service "
    "systemd-udevd-control.socket systemd-udevd-kernel.socket"
)
# Debian's own, where a namespace node has stand-ins.
_REAL = ("usr/bin/ostree", "usr/lib/systemd/systemd-shutdown")
_TOP_LINKS = {
    **{name: f"usr/{name}" for name in ("bin", "sbin", "lib", "lib64")},
    **{name: f"var/{name}" for name in ("home", "opt", "srv", "mnt")},
    "root": "var/roothome",
    "ostree": "sysroot/ostree",
}
# rpm-ostree imports no package into a tree without a policy. This one gives every file one label, and is never loaded.
_POLICY = {
    "config": "SELINUX=permissive\nSELINUXTYPE=lab\n",
    "lab/contexts/files/file_contexts": "/.* system_u:object_r:usr_t:s0\n",
    "lab/policy/policy.33": "none\n",
}
_KERNEL_ARGUMENTS = "root=/dev/vda rw console=ttyS0 quiet mitigations=off net.ifnames=0 lsm=yama"
_STATEROOT, _BRANCH = "fedora-coreos", "fedora/x86_64/coreos/stable"
# A remote of the node's own, with the platform's update as its newest commit.
_REMOTE = "/sysroot/remote"


def _use_real_programs(root, base, rpm_ostree):
    for path in root.glob("usr/lib/tmpfiles.d/ostree-[br]*.conf"):
        path.unlink()
    for name in _REAL:
        shutil.copy(base / "root" / name, root / name)
    run("cp", "--recursive", "--no-dereference", "--remove-destination", rpm_ostree / "usr", root)
    shutil.rmtree(root / "var/lib/rpm", ignore_errors=True)
    link(root / "var/lib/rpm", "../../usr/share/rpm")
    (root / "usr/share/empty").mkdir(exist_ok=True)
    write(root / "etc/systemd/system/zincati.service.d/register.conf", _REGISTER_ZINCATI)
    for name, text in _POLICY.items():
        write(root / "etc/selinux" / name, text)
    link(root / "usr/sbin/semodule", "../bin/true")
    units = root / "etc/systemd/system"
    link(units / "local-fs.target.wants/ostree-remount.service", "/usr/lib/systemd/system/ostree-remount.service")
    for unit in _MASKED.split():
        link(units / unit, "/dev/null")


def _add_hardware(root, node):
    boot = distro.Boot(kernel="", cmdline="", usr_layer=None, nouveau_in_initramfs=True)
    write(root / "etc/lab/hardware.json", json.dumps(hardware.initial_state(node, boot, 0, [])))
    install(SOURCE / "ostree/power-on", root / "usr/libexec/lab/guest-power-on")
    write(root / "etc/lab/network", "\n".join(network.own_settings(node)) + "\n")
    write(root / "etc/systemd/system/lab-power-on.service", _POWER_ON_UNIT)
    link(root / "etc/systemd/system/sysinit.target.wants/lab-power-on.service", "../lab-power-on.service")


def _common_tree(root, tree):
    for name in ("boot", "dev", "proc", "run", "sys", "sysroot", "tmp", "var"):
        (tree / name).mkdir(parents=True)
    for name, target in _TOP_LINKS.items():
        link(tree / name, target)
    run("cp", "--archive", root / "usr", tree)
    run("cp", "--archive", root / "etc", tree / "usr")


def _image_tree(tree, platform, image, packages, base):
    """What differs from one release to the next: the kernel's name, the RPM database and os-release."""
    shutil.copytree(packages / "usr", tree / "usr", symlinks=True)
    shutil.copytree(tree / "usr/share/rpm", tree / "usr/lib/sysimage/rpm-ostree-base-db")
    for name in ("vmlinuz", "initramfs.img"):
        shutil.copy(base / name, tree / "usr/lib/modules" / image.kernel)
    write(tree / "usr/lib/os-release", etc.os_release(platform, image))


def _deploy(root, work, platform):
    """With the node's own ostree, and without the capability with which it would freeze the host's file system."""

    def ostree(*arguments):
        confined = ("setpriv", "--bounding-set=-sys_admin,-linux_immutable", "chroot", root, "env", "-C", work)
        return run(*confined, "ostree", *arguments).strip()

    remote, repo = "--repo=disk/remote", "--repo=disk/ostree/repo"
    ostree("admin", "init-fs", "--modern", "disk")
    ostree("admin", "os-init", "--sysroot=disk", _STATEROOT)
    ostree("init", remote, "--mode=bare")
    ostree("config", repo, "set", "sysroot.bootloader", "none")
    ostree("remote", "add", repo, "--no-gpg-verify", "fedora", f"file://{_REMOTE}")
    for image in platform.images:
        day = re.search(r"(\d{4})(\d\d)(\d\d)", image.version).expand(r"\1-\2-\3 00:00:00 +0000")
        metadata = (f"--add-metadata-string=version={image.version}", f"--timestamp={day}", "--bootable")
        trees = ("--tree=dir=common", f"--tree=dir={image.version}")
        ostree("commit", remote, f"--branch={_BRANCH}", "--no-xattrs", *metadata, *trees)
        if image is platform.image:
            ostree("pull-local", repo, "--remote=fedora", "disk/remote", _BRANCH)
    arguments = (f"--karg-append={word}" for word in _KERNEL_ARGUMENTS.split())
    ostree("admin", "deploy", "--sysroot=disk", f"--os={_STATEROOT}", *arguments, f"fedora:{_BRANCH}")


def make(path, root, node, parts):
    """`root` is the node as lab.provision leaves it. Call this in a mount namespace of the lab's own."""
    base, platform, work = parts["ostree"], distro.PLATFORMS[node.platform], root / "mnt"
    _use_real_programs(root, base, parts["rpm-ostree"])
    _add_hardware(root, node)
    compile_python(root, "/usr/libexec/lab/labnode", "/usr/libexec/lab/distro")
    run("mount", "-t", "tmpfs", "work", work)
    run("mount", "-t", "proc", "-o", "ro", "proc", root / "proc")
    _common_tree(root, work / "common")
    for image in platform.images:
        packages = parts["mirror"] / "hosts" / IMAGES / node.platform / image.version
        _image_tree(work / image.version, platform, image, packages, base)
    disk = work / "disk"
    disk.mkdir()
    _deploy(root, "/mnt", platform)
    var = disk / "ostree/deploy" / _STATEROOT / "var"
    shutil.rmtree(var)
    run("cp", "--archive", root / "var", var)
    run("cp", "--archive", root / "root", var / "roothome")
    run("mke2fs", "-q", "-t", "ext4", "-d", disk, path, "6G")
    run("umount", work, root / "proc")
