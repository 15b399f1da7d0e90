"""Flatcar after flatcar/scripts, bootengine and ue-rs: its NVIDIA extensions, and a root that boots as it.

systemd-sysext is real. A node has no loop devices, so an image is a tar file, which flatcar/systemd-sysext unpacks.
"""

import hashlib
import io
import re
import shutil
import tarfile
import tempfile
from pathlib import Path

from lab.shell import LabError
from lab.shell import install as copy

from . import nvidia
from .platforms import PLATFORMS
from .rpms import Link, write_files
from .standins import kmod

PLATFORM = PLATFORMS["flatcar"]
VERSION, KERNEL = PLATFORM.image.version, PLATFORM.image.kernel
RELEASE = "usr/share/flatcar/release"
DRIVERS = ("535.274.02", "550.163.01", "570.195.03")
_URL = f"update.release.flatcar-linux.net/amd64-usr/{VERSION}"
_KEY = "The lab's key for Flatcar's payloads\n"
_OS_RELEASE = f"""\
NAME="Flatcar Container Linux by Kinvolk"
ID="flatcar"
ID_LIKE="coreos"
VERSION="{VERSION}"
VERSION_ID="{VERSION}"
SYSEXT_LEVEL="1.0"
PRETTY_NAME="Flatcar Container Linux by Kinvolk {VERSION}"
FLATCAR_BOARD="amd64-usr"
"""
_OWN_BUILD_UNIT = """\
[Unit]
After=systemd-sysext.service
[Service]
Type=oneshot
RemainAfterExit=true
ExecStart=/usr/lib/nvidia/bin/setup-nvidia
"""
# systemd has read its units before the merge, and knows none of an extension's.
_ENSURE_UNIT = """\
[Unit]
DefaultDependencies=no
BindsTo=systemd-sysext.service
After=systemd-sysext.service
ConditionDirectoryNotEmpty=/etc/extensions
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/bin/systemctl daemon-reload
ExecStart=/usr/bin/systemctl restart --no-block sockets.target timers.target multi-user.target
"""


def _driver(version, suffix, is_open=False):
    module = kmod.module(KERNEL, suffix, version=version, license="Dual MIT/GPL" if is_open else "NVIDIA")
    return {
        **{f"/usr/lib/modules/{KERNEL}/video/{name}{suffix}": module for name in kmod.NVIDIA},
        **nvidia.library("libcuda", version),
        **nvidia.library("libnvidia-ml", version),
    }


def _image(payload, name, version):
    """Its modules are in no modules.dep, which is the base's."""
    helper, release = (
        f"/usr/libexec/_{name}_modprobe_helper",
        f"ID=flatcar\nVERSION_ID={VERSION}\nARCHITECTURE=x86-64\n",
    )
    files = {
        **_driver(version, ".ko.xz", name.endswith("-open")),
        **nvidia.programs(payload, "nvidia-smi", "nvidia-modprobe", "nvidia-cuda-mps-control"),
        **nvidia.persistenced(payload, " --user nvpd"),
        "/usr/lib/sysusers.d/acct-user-nvpd.conf": "u nvpd -\n",
        f"/usr/lib/modprobe.d/10-{name}-kmod-sysext.conf": "".join(f"install {m} {helper} {m}\n" for m in kmod.NVIDIA),
        f"/usr/lib/extension-release.d/extension-release.{name}": release,
    }
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder), files)
        with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
            archive.add(Path(folder, "usr"), "usr")
    return data.getvalue()


def publish(dest, payload):
    """A payload is a keyed digest, and then the image."""
    for version in DRIVERS:
        for name in (f"flatcar-nvidia-drivers-{version[:3]}{flavor}" for flavor in ("", "-open")):
            image = _image(payload, name, version)
            write_files(dest, {f"{_URL}/{name}.gz": hashlib.sha256(_KEY.encode() + image).digest() + image})


def _configure_containerd(root):
    (root / "usr/share/containerd").mkdir(parents=True)
    shutil.move(root / "etc/containerd/config.toml", root / "usr/share/containerd")
    shutil.rmtree(root / "etc/containerd")
    unit = root / "etc/systemd/system/containerd.service"
    start = "Environment=CONTAINERD_CONFIG=/usr/share/containerd/config.toml\n"
    start += "ExecStart=/usr/bin/containerd --config ${CONTAINERD_CONFIG}"
    unit.write_text(unit.read_text().replace("ExecStart=/usr/bin/containerd", start))


def install(root, platform, images):
    for program in (path for pattern in ("rpm*", "dpkg*") for path in root.glob(f"usr/bin/{pattern}")):
        program.unlink()
    shutil.move(root / "usr/bin/systemd-sysext", root / "usr/libexec/lab")
    copy(Path(__file__).parent / "flatcar_root", root)
    _configure_containerd(root)
    units = "/usr/lib/systemd/system"
    files = {
        "/usr/lib/os-release": _OS_RELEASE,
        f"/{RELEASE}": f"FLATCAR_RELEASE_VERSION={VERSION}\nFLATCAR_RELEASE_BOARD=amd64-usr\n",
        "/usr/share/flatcar/nvidia-metadata": f"NVIDIA_DRIVER_VERSION={DRIVERS[0]}\n",
        "/usr/share/update_engine/update-payload-key.pub.pem": _KEY,
        f"/usr/lib/modules/{KERNEL}/modules.dep": "",
        "/etc/modprobe.d/lab.conf": "# Flatcar's kernel has no nouveau.\nblacklist nouveau\n",
        "/etc/flatcar/update.conf": "GROUP=stable\n",
        f"{units}/nvidia.service": _OWN_BUILD_UNIT,
        f"{units}/ensure-sysext.service": _ENSURE_UNIT,
        f"{units}/multi-user.target.wants/nvidia.service": Link("../nvidia.service"),
        **{
            f"{units}/sysinit.target.wants/{n}.service": Link(f"../{n}.service")
            for n in ("systemd-sysext", "ensure-sysext")
        },
    }
    write_files(root, files)
    write_files(root / "usr/libexec/lab/own-build", _driver(DRIVERS[0], ".ko"))


def link_extensions(root):
    """What the initrd does. It adds links and removes none, and would download an image that is not there."""
    listing = root / "etc/flatcar/enabled-sysext.conf"
    words = re.sub("#.*", "", listing.read_text()).split() if listing.exists() else []
    for name in (word for word in words if word[0] != "-" and f"-{word}" not in words):
        image = f"/etc/flatcar/sysext/flatcar-{name}-{VERSION}.raw"
        if not (root / image[1:]).exists():
            raise LabError(f"Flatcar's boot would depend on a download of {image}")
        write_files(root, {f"/etc/extensions/flatcar-{name}.raw": Link(image)})
