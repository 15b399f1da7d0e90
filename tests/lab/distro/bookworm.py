"""Debian 12: its kernel and tools as stand-in packages, its mirror, and what makes a node's root boot as it."""

import base64
import shutil

from . import debs, nonfree
from .container import IMAGES
from .debs import Deb
from .platforms import DEBIAN_KERNEL
from .rpms import MAKE, Link, compiler, launcher, run, write_files
from .standins import kmod

MIRROR = "deb.debian.org/debian"
NEWER_KERNEL = "6.1.0-50-amd64"
KERNELS = {DEBIAN_KERNEL: "6.1.170-3", NEWER_KERNEL: "6.1.176-1"}
COMPONENTS = ("main", "contrib", "non-free", "non-free-firmware")

_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_SOURCES = "\n".join(
    f"Types: deb\nURIs: http://{url}\nSuites: {suites}\nComponents: main\nSigned-By: {_KEYRING}\n"
    for url, suites in ((MIRROR, "bookworm bookworm-updates"), (f"{MIRROR}-security", "bookworm-security"))
)
_PLAIN = {"dpkg-dev": "1.21.22", "patch": "2.7.6-7", "lsb-release": "12.0-1", "strace": "6.1-0.1"}
_DKMS_HOOK = '#!/bin/sh\n[ ! -d "/lib/modules/$1/build/include" ] || exec dkms autoinstall -k "$1"\n'
# For the running and the newest kernel. Missing headers are no error, but a failed build is.
_DKMS_POSTINST = """\
#!/bin/sh
set -e
if [ -f /etc/dkms/no-autoinstall ]; then
    echo "autoinstall for dkms modules has been disabled."
    exit 0
fi
[ ! -e "/var/lib/dkms/$1/$2" ] || dkms remove -m "$1" -v "$2" --all
dkms add -m "$1" -v "$2"
for kernel in $({ uname -r; ls /boot | sed -n 's/^vmlinuz-//p' | sort -V | tail -n 1; } | uniq); do
    if [ -d "/lib/modules/$kernel/build/include" ]; then
        dkms install -m "$1" -v "$2" -k "$kernel"
    else
        echo "Module build for kernel $kernel was skipped since the"
        echo "kernel headers for this kernel do not seem to be installed."
    fi
done
"""


def _hooks(folder, kernel):
    return f"[ ! -d {folder} ] || run-parts --exit-on-error --arg={kernel} --arg=/boot/vmlinuz-{kernel} {folder}"


def _image(kernel):
    nouveau = kmod.module(kernel, ".ko", license="GPL and additional rights")
    files = {f"/boot/vmlinuz-{kernel}": f"Linux version {kernel}\n"}
    files[f"/lib/modules/{kernel}/kernel/drivers/gpu/drm/nouveau/nouveau.ko"] = nouveau
    scripts = {
        "postinst": f"depmod {kernel}\n{_hooks('/etc/kernel/postinst.d', kernel)}",
        "postrm": f'[ "$1" = remove ] || exit 0\nrm -f /boot/initrd.img-{kernel}\nupdate-grub',
    }
    return [
        Deb(f"linux-image-{kernel}", KERNELS[kernel], "kmod, initramfs-tools", files=files, scripts=scripts),
        Deb("linux-image-amd64", KERNELS[kernel], f"linux-image-{kernel} (= {KERNELS[kernel]})"),
    ]


def _headers(kernel):
    name, version = f"linux-headers-{kernel}", KERNELS[kernel]
    common = name.replace("amd64", "common")
    files = {
        f"/usr/src/{name}/include/config/kernel.release": f"{kernel}\n",
        f"/lib/modules/{kernel}/build": Link(f"/usr/src/{name}"),
        f"/lib/modules/{kernel}/source": Link(f"/usr/src/{common}"),
    }
    depends = f"{common} (= {version}), linux-kbuild-6.1 (>= {version}), linux-compiler-gcc-12-x86"
    return [
        Deb(name, version, depends, files=files, scripts={"postinst": _hooks("/etc/kernel/header_postinst.d", kernel)}),
        Deb(common, version, files={f"/usr/src/{common}/Makefile": f"# Linux {kernel}\n"}, arch="all"),
    ]


def _installed():
    initramfs = {
        "/usr/bin/lsinitramfs": launcher("lsinitramfs"),
        "/usr/sbin/mkinitramfs": launcher("mkinitramfs"),
        "/usr/sbin/update-initramfs": launcher("update_initramfs"),
        "/etc/kernel/postinst.d/initramfs-tools": '#!/bin/sh\nexec update-initramfs -c -k "$1"\n',
    }
    grub = {"/usr/sbin/update-grub": launcher("update_grub")}
    grub["/etc/kernel/postinst.d/zz-update-grub"] = "#!/bin/sh\nexec update-grub\n"
    return [
        Deb("kmod", "30+20221128-1"),
        Deb("grub2-common", "2.06-13+deb12u1", files=grub),
        Deb(
            "initramfs-tools",
            "0.142+deb12u3",
            files=initramfs,
            scripts={"postinst": '[ "$1" != triggered ] || update-initramfs -u'},
            triggers="interest-noawait update-initramfs\n",
            arch="all",
        ),
        *_image(DEBIAN_KERNEL),
    ]


def _main():
    newest = KERNELS[NEWER_KERNEL]
    dkms = {"/usr/sbin/dkms": launcher("dkms"), "/usr/lib/dkms/common.postinst": _DKMS_POSTINST}
    dkms["/etc/dkms/framework.conf"] = "# This configuration file modifies the behavior of DKMS.\n"
    dkms |= {f"/etc/kernel/{folder}/dkms": _DKMS_HOOK for folder in ("postinst.d", "header_postinst.d")}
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
        Deb(
            "dkms",
            "3.0.10-8+deb12u1",
            "kmod | kldutils, gcc | c-compiler, dpkg-dev, make | build-essential, patch",
            {"Pre-Depends": "lsb-release", "Recommends": "sudo, linux-headers-generic | linux-headers-amd64"},
            dkms,
            arch="all",
        ),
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
    """The root is Debian's already, with its os-release and dpkg's database."""
    for program in root.glob("usr/bin/rpm*"):
        program.unlink()
    armor = (images / "keys/debian").read_text().partition("\n\n")[2].rpartition("\n=")[0]
    device, _, rest = platform.kargs.removeprefix("root=").partition(" ro ")
    files = {
        _KEYRING: base64.b64decode(armor),
        "/etc/apt/sources.list": "# See sources.list.d/debian.sources.\n",
        "/etc/apt/sources.list.d/debian.sources": _SOURCES,
        "/etc/debian_version": f"{platform.image.version}\n",
        "/etc/default/grub": f'GRUB_DEFAULT=0\nGRUB_DEVICE={device}\nGRUB_CMDLINE_LINUX="{rest}"\n',
        "/usr/bin/python3": Link("../libexec/lab/python3"),
    }
    write_files(root, files)
    for folder in ("boot/grub", "etc/default/grub.d", "etc/modprobe.d"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    shutil.copytree(images / "debian", root / "tmp/debs")
    run("chroot", root, "sh", "-c", "dpkg --install /tmp/debs/* && rm -r /tmp/debs")
