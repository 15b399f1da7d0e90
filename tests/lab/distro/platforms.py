"""The operating systems that a node can pass for."""

import hashlib
from dataclasses import dataclass


@dataclass(frozen=True)
class Image:
    version: str
    kernel: str

    @property
    def checksum(self):
        return hashlib.sha256(self.version.encode()).hexdigest()


@dataclass(frozen=True)
class Platform:
    os: str  # fcos, scos, rhcos, rhel, centos, rocky, debian, ubuntu or flatcar
    releasever: str
    image: Image
    keys: dict[str, str]  # file in /etc/pki/rpm-gpg -> signer
    kargs: str
    nouveau_in_initramfs: bool = True
    update: Image | None = None
    rpm_ostree: str | None = None
    oci: bool = False
    # The image in which OKD or OpenShift ships the OS. The machine-config-operator then updates it, not Zincati.
    cluster_image: str | None = None

    @property
    def images(self):
        return [image for image in (self.image, self.update) if image]

    @property
    def dbpath(self):
        return "/usr/share/rpm" if self.rpm_ostree else "/var/lib/rpm"


EL7_KERNEL = "3.10.0-1160.el7.x86_64"
EL9_KERNEL = "5.14.0-570.17.1.el9_6.x86_64"
DEBIAN_KERNEL = "6.1.0-47-amd64"
UBUNTU_KERNEL = "6.8.0-60-generic"
_ROOT = "root=UUID=5d0f2c1e-7a41-4b8e-9c53-0e6b1a2f3d47"
_FCOS_KARGS = f"mitigations=auto,nosmt ignition.platform.id=openstack console=tty0 {_ROOT} rw rootflags=prjquota"
_EL7_KARGS = f"{_ROOT} ro console=tty0 crashkernel=auto net.ifnames=0"

PLATFORMS = {
    "fcos35": Platform(
        os="fcos",
        releasever="35",
        image=Image("35.20220522.3.0", "5.17.13-200.fc35.x86_64"),
        update=Image("35.20220703.3.0", "5.18.5-100.fc35.x86_64"),
        keys={"RPM-GPG-KEY-fedora-35-primary": "fedora35"},
        kargs=_FCOS_KARGS,
        rpm_ostree="2022.1",
        cluster_image="quay.io/openshift/okd-content",
    ),
    "fcos38": Platform(
        os="fcos",
        releasever="38",
        image=Image("38.20230806.3.0", "6.4.7-200.fc38.x86_64"),
        keys={"RPM-GPG-KEY-fedora-38-primary": "fedora38"},
        kargs=_FCOS_KARGS,
        rpm_ostree="2023.5",
    ),
    "fcos39": Platform(
        os="fcos",
        releasever="39",
        image=Image("39.20231119.3.0", "6.5.11-300.fc39.x86_64"),
        update=Image("39.20231204.3.3", "6.6.3-200.fc39.x86_64"),
        keys={"RPM-GPG-KEY-fedora-39-primary": "fedora39"},
        kargs=_FCOS_KARGS,
        rpm_ostree="2023.10",
    ),
    "fcos44": Platform(
        os="fcos",
        releasever="44",
        image=Image("44.20260802.3.1", "7.1.4-200.fc44.x86_64"),
        update=Image("44.20260816.3.0", "7.1.6-200.fc44.x86_64"),
        keys={"RPM-GPG-KEY-fedora-44-primary": "fedora44"},
        kargs=_FCOS_KARGS,
        rpm_ostree="2026.2",
        oci=True,
    ),
    "scos": Platform(
        os="scos",
        releasever="10",
        image=Image("10.0.20260614-0", "6.12.0-233.el10.x86_64"),
        update=Image("10.0.20260802-0", "6.12.0-248.el10.x86_64"),
        keys={},
        kargs=_FCOS_KARGS,
        rpm_ostree="2026.2",
        oci=True,
        cluster_image="quay.io/okd/scos-content",
    ),
    "rhcos": Platform(
        os="rhcos",
        releasever="10",
        image=Image("10.1.20251005-0", "6.12.0-124.el10.x86_64"),
        keys={"RPM-GPG-KEY-redhat-release": "redhat"},
        kargs=_FCOS_KARGS,
        rpm_ostree="2025.11",
        oci=True,
        cluster_image="quay.io/openshift-release-dev/ocp-v4.0-art-dev",
    ),
    "rhel7": Platform(
        os="rhel",
        releasever="7Server",
        image=Image("7.9", EL7_KERNEL),
        keys={"RPM-GPG-KEY-redhat-release": "redhat"},
        kargs=_EL7_KARGS,
    ),
    "centos7": Platform(
        os="centos",
        releasever="7",
        image=Image("7.9.2009", EL7_KERNEL),
        keys={"RPM-GPG-KEY-CentOS-7": "centos"},
        kargs=f"{_EL7_KARGS} modprobe.blacklist=nouveau",
        nouveau_in_initramfs=False,
    ),
    "el9": Platform(
        os="rocky",
        releasever="9",
        image=Image("9.6", EL9_KERNEL),
        keys={"RPM-GPG-KEY-Rocky-9": "rocky"},
        kargs=_EL7_KARGS,
    ),
    "debian": Platform(
        os="debian",
        releasever="12",
        image=Image("12.13", DEBIAN_KERNEL),
        keys={},
        kargs=f"{_ROOT} ro console=tty0 net.ifnames=0",
    ),
    "ubuntu": Platform(
        os="ubuntu",
        releasever="24",
        image=Image("24.04.3", UBUNTU_KERNEL),
        keys={},
        kargs=f"{_ROOT} ro console=tty1 console=ttyS0",
    ),
    "flatcar": Platform(
        os="flatcar",
        releasever="4593",
        image=Image("4593.2.5", "6.12.102-flatcar"),
        keys={},
        kargs="mount.usr=/dev/mapper/usr mount.usrflags=ro root=LABEL=ROOT flatcar.oem.id=openstack",
        nouveau_in_initramfs=False,
    ),
}
