"""Ubuntu 24.04: its kernel and tools as stand-in packages, its mirror, and what makes a node's root boot as it."""

from . import apt_system, debs, restricted
from .container import IMAGES
from .debs import Deb
from .platforms import UBUNTU_KERNEL
from .rpms import MAKE, compiler, write_files

MIRROR, SECURITY = "archive.ubuntu.com/ubuntu", "security.ubuntu.com/ubuntu"
NEWER_KERNEL = "6.8.0-90-generic"
KERNELS = {UBUNTU_KERNEL: "6.8.0-60.63", NEWER_KERNEL: "6.8.0-90.91"}
COMPONENTS = ("main", "restricted", "universe", "multiverse")

_SOURCES = {MIRROR: "noble noble-updates", SECURITY: "noble-security"}
_PLAIN = {"dpkg-dev": "1.22.6", "patch": "2.7.6-7", "lsb-release": "12.0-2", "ocl-icd-libopencl1": "2.3.2-1"}
_RELEASE = """\
PRETTY_NAME="Ubuntu {0} LTS"
NAME="Ubuntu"
VERSION_ID="24.04"
VERSION_CODENAME=noble
ID=ubuntu
ID_LIKE=debian
"""


def _image(kernel):
    return [
        apt_system.image(kernel, KERNELS[kernel]),
        Deb("linux-image-generic", KERNELS[kernel], f"linux-image-{kernel}"),
    ]


def _installed():
    return [*apt_system.boot_tools("31+20240202-2", "2.12-1", "0.142ubuntu25"), *_image(UBUNTU_KERNEL)]


def _main():
    headers = (
        apt_system.headers(kernel, version, f"linux-headers-{kernel.removesuffix('-generic')}")
        for kernel, version in KERNELS.items()
    )
    return [
        *(deb for deb in _installed() if deb.name != "linux-image-generic"),
        *_image(NEWER_KERNEL),
        *(deb for pair in headers for deb in pair),
        *(Deb(name, version) for name, version in _PLAIN.items()),
        Deb("gcc-13", "13.3.0-6ubuntu2~24.04"),
        Deb("gcc", "4:13.2.0-7ubuntu1", "gcc-13", {"Provides": "c-compiler"}, compiler("13.3.0")),
        Deb("make", "4.3-4.1build2", files=MAKE),
        apt_system.dkms("3.0.11-1ubuntu13", "sudo, linux-headers-generic"),
    ]


def publish(dest, payload, key):
    top = dest / MIRROR
    for component, packages in {"main": _main(), "restricted": restricted.packages(payload)}.items():
        for deb in packages:
            debs.build(deb, top / "pool" / component / deb.name[0])
    for deb in _installed():
        debs.build(deb, dest / IMAGES / "ubuntu")
    debs.publish_suite(top, "noble-updates", COMPONENTS, key, Origin="Ubuntu", Label="Ubuntu")
    for folder, suite in ((top, "noble"), (dest / SECURITY, "noble-security")):
        debs.publish_suite(folder, suite, COMPONENTS, key, pool=f"pool/{suite}", Origin="Ubuntu")


def install(root, platform, images):
    (root / "usr/sbin/ldconfig").rename(root / "usr/sbin/ldconfig.real")
    files = {
        "/etc/debian_version": "trixie/sid\n",
        "/usr/lib/os-release": _RELEASE.format(platform.image.version),
        "/usr/sbin/ldconfig": '#!/bin/sh\nexec /sbin/ldconfig.real "$@"\n',
    }
    write_files(root, files)
    apt_system.install(root, platform, images, "/usr/share/keyrings/ubuntu-archive-keyring.gpg", _SOURCES)
