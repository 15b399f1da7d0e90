"""Debian 12: its kernel and tools as stand-in packages, its mirror, and what makes a node's root boot as it."""

from . import apt_system, debs, nonfree
from .container import IMAGES
from .debs import Deb
from .platforms import DEBIAN_KERNEL
from .rpms import MAKE, compiler, write_files

MIRROR = "deb.debian.org/debian"
NEWER_KERNEL = "6.1.0-50-amd64"
KERNELS = {DEBIAN_KERNEL: "6.1.170-3", NEWER_KERNEL: "6.1.176-1"}
COMPONENTS = ("main", "contrib", "non-free", "non-free-firmware")

_SOURCES = {MIRROR: "bookworm bookworm-updates", f"{MIRROR}-security": "bookworm-security"}
_PLAIN = {"dpkg-dev": "1.21.22", "patch": "2.7.6-7", "lsb-release": "12.0-1", "strace": "6.1-0.1"}


def _image(kernel):
    return [
        apt_system.image(kernel, KERNELS[kernel]),
        Deb("linux-image-amd64", KERNELS[kernel], f"linux-image-{kernel} (= {KERNELS[kernel]})"),
    ]


def _headers(kernel):
    version, common = KERNELS[kernel], f"linux-headers-{kernel}".replace("amd64", "common")
    return apt_system.headers(kernel, version, common, f"linux-kbuild-6.1 (>= {version})", "linux-compiler-gcc-12-x86")


def _installed():
    return [*apt_system.boot_tools("30+20221128-1", "2.06-13+deb12u1", "0.142+deb12u3"), *_image(DEBIAN_KERNEL)]


def _main():
    newest = KERNELS[NEWER_KERNEL]
    return [
        *(deb for deb in _installed() if deb.name != "linux-image-amd64"),
        *_image(NEWER_KERNEL),
        *(deb for kernel in KERNELS for deb in _headers(kernel)),
        *(Deb(name, version) for name, version in _PLAIN.items()),
        Deb("pciutils", "1:3.9.0-4"),
        Deb("linux-headers-amd64", newest, f"linux-headers-{NEWER_KERNEL}", {"Provides": "linux-headers-generic"}),
        Deb("linux-kbuild-6.1", newest),
        Deb("linux-compiler-gcc-12-x86", newest, "gcc-12"),
        Deb("gcc-12", "12.2.0-14+deb12u1"),
        Deb("gcc", "4:12.2.0-3", "gcc-12", {"Provides": "c-compiler"}, compiler("12.2.0")),
        Deb("make", "4.3-4.1", files=MAKE),
        apt_system.dkms("3.0.10-8+deb12u1", "sudo, linux-headers-generic | linux-headers-amd64"),
    ]


def publish(dest, payload, key):
    top = dest / MIRROR
    for component, packages in {"main": _main(), **nonfree.packages(payload)}.items():
        for deb in packages:
            debs.build(deb, top / "pool" / component / deb.name[0])
    for deb in _installed():
        debs.build(deb, dest / IMAGES / "debian")
    debs.publish_suite(top, "bookworm", COMPONENTS, key, Origin="Debian", Label="Debian")
    for folder, suite in ((top, "bookworm-updates"), (dest / f"{MIRROR}-security", "bookworm-security")):
        debs.publish_suite(folder, suite, COMPONENTS, key, pool=f"pool/{suite}", Origin="Debian")


def install(root, platform, images):
    write_files(root, {"/etc/debian_version": f"{platform.image.version}\n"})
    apt_system.install(root, platform, images, "/usr/share/keyrings/debian-archive-keyring.gpg", _SOURCES)
