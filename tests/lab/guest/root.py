"""The files of a guest, from Debian 13's packages."""

import os
import re
import shutil

from lab import archive
from lab.shell import LabError, run

SUITE = "trixie"
FLAVOR = "cloud-amd64"
# The compiler and the headers are there from the start, since unpacking them under emulation takes minutes.
PACKAGES = (
    "apt ca-certificates containerd containernetworking-plugins curl dbus e2fsprogs gcc grub-pc-bin grub2-common "
    "initramfs-tools iproute2 kmod make openssh-server policycoreutils procps python3 python3-apt python3-yaml runc "
    "selinux-policy-default sudo systemd systemd-sysv udev util-linux zstd"
)


def kernels():
    """The archive's last kernel but one, and its last, so that there is an update."""
    with archive.private_apt(line=archive.source(SUITE, ["main"])) as (_, lists):
        (index,) = lists.glob("*_Packages")
        found = re.findall(rf"(?m)^Package: linux-headers-(\d\S+-{FLAVOR})$", index.read_text())
    if len(found) < 2:
        raise LabError(f"guests need two kernels, and the mirror of Debian {SUITE} has {found}")
    return sorted(found, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])[-2:]


def kernel_of(root):
    (folder,) = (root / "usr/lib/modules").iterdir()
    return folder.name


def inside(root, script):
    """Run a script in the tree. It sees none of the host's processes, devices or network."""
    devices = "for name in null zero random urandom; do : >dev/$name; mount --bind /dev/$name dev/$name; done"
    enter = f"mount -t tmpfs dev dev; {devices}; ln -s /proc/self/fd dev; mount -t proc -o ro proc proc"
    isolated = ("unshare", "--mount", "--net", "--uts", "--ipc", "--pid", "--fork")
    environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C.UTF-8"}
    return run(*isolated, "sh", "-ec", f'{enter}; exec chroot . sh -ec "$0"', script, cwd=root, env=environment)


def build(root):
    kernel = kernels()[0]
    run(
        *("unshare", "--mount", "mmdebstrap", "--mode=root", "--variant=essential"),
        "--include=" + ",".join([*PACKAGES.split(), f"linux-image-{kernel}", f"linux-headers-{kernel}"]),
        '--aptopt=Acquire::Retries "3"',
        "--dpkgopt=force-unsafe-io",
        *(f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "man", "locale", "info")),
        *(SUITE, root, archive.source(SUITE, ["main"])),
        env=os.environ | {"INITRD": "No"},
    )
    # A power cut must find dpkg syncing as it does on any node.
    settings = root / "etc/dpkg/dpkg.cfg.d/99mmdebstrap"
    settings.write_text(settings.read_text().replace("force-unsafe-io\n", ""))
    for path in [*root.glob("etc/ssh/ssh_host_*"), *root.glob("etc/systemd/system/timers.target.wants/*")]:
        path.unlink()
    shutil.rmtree(root / "var/cache/apt")
