"""The packages of RHEL 7, CentOS 7 and EPEL 7."""

from .kernels import devel_files, module_files, version_release
from .platforms import EL7_KERNEL
from .rpms import MAKE, Package, Repo, compiler, launcher

NEWER_KERNEL = "3.10.0-1160.119.1.el7.x86_64"
EPEL = "archives.fedoraproject.org/pub/archive/epel"
CDN = "cdn.redhat.com/content/dist/rhel/server/7/7Server/x86_64"
VAULT = "vault.centos.org/7.9.2009"

_IN_IMAGE = {
    "coreutils": "8.22-24.el7",
    "systemd": "219-78.el7",
    "kmod": "20-28.el7",
    "rpm": "4.11.3-45.el7",
    "dracut": "033-572.el7",
    "grubby": "8.28-26.el7",
    "libseccomp": "2.3.1-4.el7",
    "pciutils": "3.5.1-3.el7",
    "python": "2.7.5-89.el7",
    "jq": "1.5-1.el7",
}
_IN_REPOSITORY = {
    "elfutils-libelf-devel": "0.176-5.el7",
    "xorg-x11-server-Xorg": "1.20.4-10.el7",
    "libglvnd": "1:1.0.1-0.8.git5baa1e5.el7",
    "libvdpau": "1.1.1-3.el7",
    "strace": "4.24-6.el7",
}

DKMS_UNIT = """\
[Unit]
Description=Builds and install new kernel modules through DKMS

[Service]
Type=oneshot
RemainAfterExit=true
ExecStart=/usr/sbin/dkms autoinstall

[Install]
WantedBy=multi-user.target
"""


def base(platform, image):
    release = {"rhel": ("redhat-release-server", "7.9-3.el7"), "centos": ("centos-release", "7-9.2009.0.el7.centos")}
    return [_kernel(image.kernel), *_userland(), Package(*release[platform.os], provides=["system-release"])]


def repos():
    release = [*_userland(), _kernel(EL7_KERNEL), *_headers(EL7_KERNEL), *_tools()]
    updates = [_kernel(NEWER_KERNEL), *_headers(NEWER_KERNEL)]
    extras = [Package("container-selinux", "2:2.119.2-1.911c772.el7_8", arch="noarch")]
    optional = [Package("vulkan-filesystem", "1.1.97.0-1.el7", arch="noarch")]
    return [
        Repo(f"{CDN}/os", "redhat", release + updates),
        Repo(f"{CDN}/optional/os", "redhat", optional),
        Repo(f"{VAULT}/os/x86_64", "centos", release + optional, folder="Packages"),
        Repo(f"{VAULT}/updates/x86_64", "centos", updates, folder="Packages"),
        Repo(f"{VAULT}/extras/x86_64", "centos", extras, folder="Packages"),
        Repo(f"{EPEL}/7/x86_64", "epel7", _epel()),
    ]


def _userland():
    return [
        *(Package(name, evr) for name, evr in _IN_IMAGE.items()),
        Package("bash", "4.2.46-34.el7", provides=["/bin/sh"]),
        Package("glibc", "2.17-317.el7", provides=["ldconfig", "/sbin/ldconfig"]),
        Package("yum", "3.4.3-168.el7", arch="noarch"),
    ]


def _kernel(kernel):
    image, initramfs = f"/boot/vmlinuz-{kernel}", f"/boot/initramfs-{kernel}.img"
    return Package(
        "kernel",
        version_release(kernel),
        provides=[f"kernel-uname-r = {kernel}"],
        files={image: f"Linux version {kernel}\n", **module_files(kernel)},
        scripts={
            "posttrans": f"depmod -a {kernel}\ndracut -f {initramfs} {kernel}\n"
            f"grubby --add-kernel={image} --initrd={initramfs} --title='Linux ({kernel})' "
            "--copy-default --make-default\n"
            f"[ ! -x /usr/sbin/dkms ] || dkms autoinstall -k {kernel} || :\n"
            f'for hook in /etc/kernel/postinst.d/*; do [ ! -x "$hook" ] || "$hook" {kernel} {image} || :; done',
            "preun": f"grubby --remove-kernel={image}\nrm -f {initramfs} /usr/lib/modules/{kernel}/modules.dep",
        },
    )


def _headers(kernel):
    evr = version_release(kernel)
    return [
        Package("kernel-devel", evr, provides=[f"kernel-devel-uname-r = {kernel}"], files=devel_files(kernel)),
        Package("kernel-headers", evr),
    ]


def _tools():
    return [
        *(Package(name, evr) for name, evr in _IN_REPOSITORY.items()),
        Package("glibc-devel", "2.17-317.el7", requires=["glibc = 2.17-317.el7", "kernel-headers"]),
        Package(
            "gcc",
            "4.8.5-44.el7",
            requires=["glibc-devel"],
            files=compiler("4.8.5"),
        ),
        Package("make", "1:3.82-24.el7", files=MAKE),
        Package(
            "yum-plugin-versionlock",
            "1.1.31-54.el7_8",
            requires=["yum"],
            files={
                "/etc/yum/pluginconf.d/versionlock.conf": "[main]\nenabled = 1\n"
                "locklist = /etc/yum/pluginconf.d/versionlock.list\n",
                "/etc/yum/pluginconf.d/versionlock.list": "",
                "/usr/lib/yum-plugins/versionlock.py": "",
            },
            arch="noarch",
        ),
    ]


def _epel():
    return [
        Package(
            "dkms",
            "3.0.13-1.el7",
            requires=["gcc", "make", "kmod", "elfutils-libelf-devel", "kernel-devel"],
            files={"/usr/sbin/dkms": launcher("dkms"), "/usr/lib/systemd/system/dkms.service": DKMS_UNIT},
            arch="noarch",
        ),
        Package("ocl-icd", "2.2.12-1.el7"),
        Package("opencl-filesystem", "1.0-5.el7", arch="noarch"),
        # Newer than the image's, so an unrestricted EPEL replaces a package that has nothing to do with GPUs.
        Package("jq", "1.6-2.el7"),
    ]
