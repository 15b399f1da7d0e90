"""What makes a Debian root with dnf pass for the container image of Fedora or CentOS Stream."""

import base64
import shutil

from . import coreos, etc, fedora, stream
from .platforms import PLATFORMS, Image
from .rpms import Link, Package, write_files

# Not a real server: it holds the platforms' keys and installed base packages.
IMAGES = "images.lab.invalid"
IMAGE = Image("container", kernel="")
_STREAM_KEY = "RPM-GPG-KEY-centosofficial-SHA256"
# The start of a version 6 OpenPGP key for ML-DSA, which the lab's rpm rejects as CentOS Stream 9's does.
_PACKET = bytes([0xC6, 42, 6, 0x68, 0, 0, 0, 31, 0, 0, 0, 32, *range(32)])
POST_QUANTUM_KEY = f"""\
-----BEGIN PGP PUBLIC KEY BLOCK-----

{base64.b64encode(_PACKET).decode()}
-----END PGP PUBLIC KEY BLOCK-----
"""


def packages(platform):
    """No kernel, and no compiler."""
    number = platform.releasever
    if platform.os == "fcos":
        dist, release = f".fc{number}", "fedora-release-container"
        glibc = fedora.RELEASES[number].glibc[0] + dist
    else:
        dist, release, glibc = f".el{number}", "centos-stream-release", stream.GLIBC[0]
    provides = ["system-release", f"system-release(releasever) = {number}"]
    return [
        *(p for p in coreos.utilities(dist) if p.name in ("tar", "gzip")),
        *(Package(name, coreos.IN_IMAGE[name] + dist) for name in ("coreutils", "rpm")),
        coreos.glibc(glibc)[0],
        Package("bash", f"5.2.15-5{dist}", provides=["/bin/sh"]),
        Package("dnf", f"4.14.0-1{dist}", arch="noarch"),
        Package(release, f"{number}-1", provides=provides, arch="noarch"),
    ]


def install(tree, name, mirror):
    platform = PLATFORMS[name]
    shutil.copytree(mirror / IMAGES / name / IMAGE.version, tree, symlinks=True)
    files = _fedora(platform, mirror) if platform.os == "fcos" else _stream(platform, mirror)
    files["/usr/lib/rpm/macros.d/macros.lab"] = f"%_dbpath {platform.dbpath}\n"
    files["/etc/dnf/dnf.conf"] = etc.DNF_CONF
    write_files(tree, files)


def _fedora(platform, mirror):
    number = platform.releasever
    key = f"RPM-GPG-KEY-fedora-{number}"
    repos = etc.repo_files(platform)
    return {
        "/usr/lib/os-release": f'NAME="Fedora Linux"\nID=fedora\nVERSION_ID={number}\nVARIANT_ID=container\n',
        f"/etc/pki/rpm-gpg/{key}-primary": (mirror / IMAGES / "keys" / f"fedora{number}").read_text(),
        f"/etc/pki/rpm-gpg/{key}-x86_64": Link(f"{key}-primary"),
        **{path: text.replace("enabled=0", "enabled=1") for path, text in repos.items() if "archive" not in path},
    }


def _stream(platform, mirror):
    sections = [
        etc.section(
            name.lower(),
            name=f"CentOS Stream $releasever - {name}",
            baseurl=f"https://{stream.MIRROR}/{name}/$basearch/os/",
            gpgkey=f"file:///etc/pki/rpm-gpg/{_STREAM_KEY}",
            gpgcheck=1,
            enabled=int(name != "CRB"),
        )
        for name in ("BaseOS", "AppStream", "CRB")
    ]
    return {
        "/usr/lib/os-release": f'NAME="CentOS Stream"\nID="centos"\nVERSION_ID="{platform.releasever}"\n',
        f"/etc/pki/rpm-gpg/{_STREAM_KEY}": (mirror / stream.KEY).read_text(),
        "/etc/pki/rpm-gpg/RPM-GPG-KEY-centosofficial-PQC": POST_QUANTUM_KEY,
        "/etc/yum.repos.d/centos.repo": "\n".join(sections),
    }
