"""The disk that all guests start from: the root with the lab's hardware and kubelet, labelled, and with GRUB."""

import shutil
import struct

from lab.distro import debs
from lab.guest import qemu
from lab.guest.root import FLAVOR, inside, kernel_of
from lab.layout import SOURCE
from lab.shell import LabError, install, link, run, write

NAME = "disk.raw"
USER = "cloud-user"
_GIB, _START = 12, 1 << 20
_FILE_CONTEXTS = "/etc/selinux/default/contexts/files/file_contexts"
_ENABLED = {"sysinit": ["lab-identity.service"], "sockets": ["systemd-journald-audit.socket"]}
_ENABLED["multi-user"] = ["lab-network.service", "kubelet.service", "lab-images.service"]
# Under emulation each of these costs seconds at every boot, or at every reload.
_MASKED = {
    "systemd/system": (
        "dev-hugepages.mount dev-mqueue.mount e2scrub_reap.service getty.target grub-common.service ldconfig.service "
        "modprobe@.service proc-sys-fs-binfmt_misc.automount sshd-keygen.service sys-fs-fuse-connections.mount "
        "sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount systemd-binfmt.service "
        "systemd-firstboot.service systemd-journal-catalog-update.service systemd-logind.service "
        "systemd-pstore.service systemd-random-seed.service systemd-sysusers.service systemd-tmpfiles-clean.timer "
        "systemd-tmpfiles-setup-dev.service systemd-udev-load-credentials.service systemd-update-done.service "
        "systemd-machine-id-commit.service systemd-networkd.service systemd-networkd.socket "
        "systemd-network-generator.service systemd-networkd-wait-online.service"
    ),
    "systemd/system-generators": " ".join(
        f"systemd-{name}-generator"
        for name in ("debug", "getty", "gpt-auto", "hibernate-resume", "rc-local", "run", "ssh", "sysv", "tpm2")
    ),
}
# The policy's other modules are for programs that a guest does not have, and slow down every lookup of a label.
_POLICY = (
    "apt base bootloader clock container crio docker getty hostname iptables kubernetes lvm podman ssh su sudo "
    "unconfined xdg xserver"
)
_INSTALL_GRUB = f"""\
#!/bin/sh
export PATH=/usr/sbin:/usr/bin
grub-install /dev/vda && update-grub && setfiles {_FILE_CONTEXTS} /boot && echo 'GRUB is installed'
rm "$0"
sync
echo u >/proc/sysrq-trigger
echo o >/proc/sysrq-trigger
sleep 60
"""


def _add_hardware(root, kernel):
    install(SOURCE / "guest/hardware", root / "tmp/hardware")
    modules = f"/usr/lib/modules/{kernel}"
    inside(root, f"make -C {modules}/build M=/tmp/hardware modules; strip -g /tmp/hardware/*.ko")
    (root / modules[1:] / "lab").mkdir()
    for module in (root / "tmp/hardware").glob("*.ko"):
        # As Debian's are. The policy lets mkinitramfs read no other kind.
        run("xz", "--check=crc32", "--lzma2=dict=1MiB", shutil.move(module, root / modules[1:] / "lab"))
    inside(root, f"rm -r /tmp/hardware; depmod {kernel}; update-initramfs -c -k {kernel}")


def _add_metapackage(root, kernel):
    """The one that came with this kernel has left the archive."""
    version = run("dpkg-query", f"--root={root}", "--showformat=${Version}", "--show", f"linux-image-{kernel}")
    deb = debs.build(debs.Deb(f"linux-image-{FLAVOR}", version, f"linux-image-{kernel}"), root / "tmp")
    inside(root, f"dpkg --install /tmp/{deb.name}")
    deb.unlink()


def _configure(root):
    for name in ("ssh", "systemd/system/kubelet.service", "systemd/system/lab-images.service"):
        install(SOURCE / "etc" / name, root / "etc" / name)
    install(SOURCE / "guest/etc", root / "etc")
    for target, units in _ENABLED.items():
        for unit in units:
            top = "etc" if (root / "etc/systemd/system" / unit).exists() else "usr/lib"
            link(root / f"etc/systemd/system/{target}.target.wants/{unit}", f"/{top}/systemd/system/{unit}")
    for folder, names in _MASKED.items():
        for name in names.split():
            link(root / "etc" / folder / name, "/dev/null")
    write(root / "etc/fstab", "/dev/vda1 / ext4 defaults 0 1\n")
    write(root / "etc/machine-id", "")
    write(root / "etc/default/grub", (root / "usr/share/grub/default/grub").read_text())
    (root / "etc/apt/sources.list").unlink()
    link(root / "usr/libexec/lab/python3", "/usr/bin/python3")
    write(root / "usr/lib/python3/dist-packages/lab.pth", "/usr/libexec/lab\n")
    for path in ("var/lib/lab", "var/lib/kubelet/device-plugins", "var/lib/kubelet/pods", "var/log/pods"):
        (root / path).mkdir(parents=True)
    for path in ("var/lib/containerd", "var/log/containers", "var/cache/apt/archives/partial", "etc/lab"):
        (root / path).mkdir(parents=True, exist_ok=True)
    inside(root, f"useradd --create-home --shell=/bin/bash {USER}")


def _enforce(root):
    config = root / "etc/selinux/config"
    write(config, config.read_text().replace("SELINUX=permissive", "SELINUX=enforcing"))
    install(SOURCE / "guest/engine.cil", root / "tmp/engine.cil")
    modules = root / "var/lib/selinux/default/active/modules"
    for name in {path.name for path in (modules / "100").iterdir()} - set(_POLICY.split()):
        (modules / "disabled" / name).touch()
    inside(root, "semodule --noreload --install /tmp/engine.cil; rm /tmp/engine.cil")
    run("chroot", root, "setfiles", "-m", _FILE_CONTEXTS, "/")


def write_image(root, path):
    """One partition that can boot, with the tree's files and their labels."""
    sectors = ((_GIB << 30) - _START) // 512
    with open(path, "wb") as disk:
        disk.seek(446)
        disk.write(struct.pack("<B3xB3xII48x2s", 0x80, 0x83, _START // 512, sectors, b"\x55\xaa"))
        disk.truncate(_GIB << 30)
    run("mke2fs", "-q", "-t", "ext4", "-E", f"offset={_START},lazy_itable_init=0", "-d", root, path, f"{sectors // 2}k")


def _install_grub(folder, kernel):
    """GRUB's tools must see the disk as a device, so they run in a guest."""
    boot = ("-kernel", f"root/boot/vmlinuz-{kernel}", "-initrd", f"root/boot/initrd.img-{kernel}")
    arguments = "root=/dev/vda1 rw console=ttyS0 quiet panic=-1 selinux=0 mitigations=off init=/install-grub"
    run(*qemu.command(qemu.prepare(), "console.log", NAME), *boot, "-append", arguments, cwd=folder, timeout=1800)
    if "GRUB is installed" not in (said := (folder / "console.log").read_text(errors="replace")):
        raise LabError(f"GRUB could not be installed:\n{said[-3000:]}")


def build(folder, pristine, kubelet):
    root, kernel = folder / "root", kernel_of(pristine)
    run("cp", "--archive", pristine, root)
    shutil.copy(kubelet, root / "usr/bin")
    _configure(root)
    _add_hardware(root, kernel)
    _add_metapackage(root, kernel)
    write(root / "install-grub", _INSTALL_GRUB, 0o755)
    _enforce(root)
    write_image(root, folder / NAME)
    _install_grub(folder, kernel)
    shutil.rmtree(root)
