"""What Debian and Ubuntu have in common: kernel packages, DKMS, the boot's tools, and a root that boots as either."""

import base64
import shutil

from .debs import Deb
from .rpms import Link, launcher, run, write_files
from .standins import kmod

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


def hooks(folder, kernel):
    return f"[ ! -d {folder} ] || run-parts --exit-on-error --arg={kernel} --arg=/boot/vmlinuz-{kernel} {folder}"


def image(kernel, version):
    nouveau = kmod.module(kernel, ".ko", license="GPL and additional rights")
    files = {f"/boot/vmlinuz-{kernel}": f"Linux version {kernel}\n"}
    files[f"/lib/modules/{kernel}/kernel/drivers/gpu/drm/nouveau/nouveau.ko"] = nouveau
    scripts = {
        "postinst": f"depmod {kernel}\n{hooks('/etc/kernel/postinst.d', kernel)}",
        "postrm": f'[ "$1" = remove ] || exit 0\nrm -f /boot/initrd.img-{kernel}\nupdate-grub',
    }
    return Deb(f"linux-image-{kernel}", version, "kmod, initramfs-tools", files=files, scripts=scripts)


def headers(kernel, version, common, *depends):
    """`common` is the package with what all flavors share."""
    name = f"linux-headers-{kernel}"
    files = {
        f"/usr/src/{name}/include/config/kernel.release": f"{kernel}\n",
        f"/lib/modules/{kernel}/build": Link(f"/usr/src/{name}"),
        f"/lib/modules/{kernel}/source": Link(f"/usr/src/{common}"),
    }
    scripts = {"postinst": hooks("/etc/kernel/header_postinst.d", kernel)}
    return [
        Deb(name, version, ", ".join([f"{common} (= {version})", *depends]), files=files, scripts=scripts),
        Deb(common, version, files={f"/usr/src/{common}/Makefile": f"# Linux {kernel}\n"}, arch="all"),
    ]


def boot_tools(kmod_version, grub_version, initramfs_version):
    initramfs = {
        "/usr/bin/lsinitramfs": launcher("lsinitramfs"),
        "/usr/sbin/mkinitramfs": launcher("mkinitramfs"),
        "/usr/sbin/update-initramfs": launcher("update_initramfs"),
        "/etc/kernel/postinst.d/initramfs-tools": '#!/bin/sh\nexec update-initramfs -c -k "$1"\n',
    }
    grub = {"/usr/sbin/update-grub": launcher("update_grub")}
    grub["/etc/kernel/postinst.d/zz-update-grub"] = "#!/bin/sh\nexec update-grub\n"
    return [
        Deb("kmod", kmod_version),
        Deb("grub2-common", grub_version, files=grub),
        Deb(
            "initramfs-tools",
            initramfs_version,
            files=initramfs,
            scripts={"postinst": '[ "$1" != triggered ] || update-initramfs -u'},
            triggers="interest-noawait update-initramfs\n",
            arch="all",
        ),
    ]


def dkms(version, recommends):
    files = {"/usr/sbin/dkms": launcher("dkms"), "/usr/lib/dkms/common.postinst": _DKMS_POSTINST}
    files["/etc/dkms/framework.conf"] = "# This configuration file modifies the behavior of DKMS.\n"
    files |= {f"/etc/kernel/{folder}/dkms": _DKMS_HOOK for folder in ("postinst.d", "header_postinst.d")}
    depends = "kmod | kldutils, gcc | c-compiler, dpkg-dev, make | build-essential, patch"
    return Deb("dkms", version, depends, {"Pre-Depends": "lsb-release", "Recommends": recommends}, files, arch="all")


def install(root, platform, images, keyring, sources):
    """The root is Debian's already, with dpkg's database. `sources` are by URL the suites, of which only main is on."""
    for program in root.glob("usr/bin/rpm*"):
        program.unlink()
    armor = (images / "keys" / platform.os).read_text().partition("\n\n")[2].rpartition("\n=")[0]
    device, _, rest = platform.kargs.removeprefix("root=").partition(" ro ")
    stanzas = (
        f"Types: deb\nURIs: http://{url}\nSuites: {suites}\nComponents: main\nSigned-By: {keyring}\n"
        for url, suites in sources.items()
    )
    files = {
        keyring: base64.b64decode(armor),
        "/etc/apt/sources.list": f"# See sources.list.d/{platform.os}.sources.\n",
        f"/etc/apt/sources.list.d/{platform.os}.sources": "\n".join(stanzas),
        "/etc/default/grub": f'GRUB_DEFAULT=0\nGRUB_DEVICE={device}\nGRUB_CMDLINE_LINUX="{rest}"\n',
        "/usr/bin/python3": Link("../libexec/lab/python3"),
    }
    write_files(root, files)
    for folder in ("boot/grub", "etc/default/grub.d", "etc/modprobe.d"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    shutil.copytree(images / platform.os, root / "tmp/debs")
    run("chroot", root, "sh", "-c", "dpkg --install /tmp/debs/* && rm -r /tmp/debs")
