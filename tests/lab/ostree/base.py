"""The guest's parts that come from Debian 13: `root` for its tree, and what boots it."""

import lzma
import os
import re
import shutil

from lab import archive, cache, debian
from lab.layout import SOURCE
from lab.shell import install, run, write

_NODE = (
    "ca-certificates containerd containernetworking-plugins curl dbus gnupg iproute2 mount openssh-server procps "
    "python3 python3-yaml rpm runc sudo systemd systemd-sysv xz-utils zstd"
)
_FOR_RPM_OSTREE = (
    "bubblewrap fuse3 libcurl3t64-gnutls libjson-c5 libjson-glib-1.0-0 libmodulemd2 libpolkit-gobject-1-0 librepo0 "
    "libsolv1 libsolvext1 libzck1 ostree ostree-boot"
)
_FOR_BOOTING = "busybox-static linux-image-cloud-amd64"
# The tree has the lab's modules under another kernel's name, so the initramfs loads all the real ones.
_DRIVERS = "virtio_pci virtio_blk virtio_net overlay veth fuse"
# Each transaction checks out every file twice.
_UNUSED = (
    "boot/* etc/debian_version etc/ssh/ssh_host_* etc/ssl/certs/* etc/systemd/system/timers.target.wants initrd.img* "
    "usr/lib/*/gconv usr/lib/*/perl* usr/lib/dracut usr/lib/modules/* usr/lib/python3.13/test usr/lib/udev "
    "usr/lib/rpm/platform/[!nx]* usr/share/bash-completion usr/share/ca-certificates usr/share/lintian usr/share/perl* "
    "usr/share/zoneinfo usr/share/zsh var/cache/* var/lib/dpkg vmlinuz*"
)


def compile_python(root, *folders):
    """ostree keeps no times, by which Python would find its compiled files outdated."""
    run("chroot", root, f"/{debian.PYTHON}", "-m", "compileall", "-fq", "--invalidation-mode=unchecked-hash", *folders)


def _build_initramfs(root, kernel, image):
    tree, program = image.with_suffix(""), "/usr/lib/ostree/ostree-prepare-root"
    for path in (program, "/bin/busybox", *re.findall(r"/\S+", run("chroot", root, "ldd", program))):
        run("install", "-D", root / path[1:], tree / path[1:])
    needed = run("chroot", root, "modprobe", "--all", "--show-depends", f"--set-version={kernel}", *_DRIVERS.split())
    (tree / "modules").mkdir()
    for number, path in enumerate(dict.fromkeys(re.findall(r"insmod /(\S+)", needed))):
        (tree / f"modules/{number:02}.ko").write_bytes(lzma.decompress((root / path).read_bytes()))
    install(SOURCE / "ostree/init", tree / "init")
    write(tree / "usr/lib/ostree/prepare-root.conf", "[sysroot]\nreadonly=true\n")
    run("sh", "-c", 'find . | bin/busybox cpio -o -H newc >"$0"', image, cwd=tree)
    shutil.rmtree(tree)


def _build(folder):
    root = folder / "root"
    run(
        *("unshare", "--mount", "mmdebstrap", "--mode=root", "--variant=essential"),
        "--include=" + ",".join(f"{_NODE} {_FOR_RPM_OSTREE} {_FOR_BOOTING}".split()),
        '--aptopt=Acquire::Retries "3"',
        "--dpkgopt=force-unsafe-io",
        *(f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "man", "locale", "info")),
        *("trixie", root, archive.source("trixie", ["main"])),
        env=os.environ | {"INITRD": "No"},
    )
    (kernel,) = (path.name for path in (root / "usr/lib/modules").iterdir())
    _build_initramfs(root, kernel, folder / "initramfs.img")
    (root / f"boot/vmlinuz-{kernel}").rename(folder / "vmlinuz")
    run("rm", "--recursive", "--force", *(path for pattern in _UNUSED.split() for path in root.glob(pattern)))
    debian._hide_python(root)
    compile_python(root, "/usr/lib/python3.13", "/usr/lib/python3")


def prepare():
    return cache.cached("ostree-base", _build, SOURCE / "ostree/base.py", SOURCE / "ostree/init")
