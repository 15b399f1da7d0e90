"""The server drivers as Ubuntu packages them, after canonical/nvidia-graphics-drivers for 24.04."""

from . import nvidia
from .debs import Deb
from .nonfree import LIBRARIES

DRIVERS = ["535.288.01-0ubuntu0.24.04.3", "580.126.20-0ubuntu0.24.04.2"]

# It has no section Install, since a udev rule starts it.
_PERSISTENCED_UNIT = """\
[Unit]
Description=NVIDIA Persistence Daemon
StopWhenUnneeded=true

[Service]
Type=forking
ExecStart=/usr/bin/nvidia-persistenced --user nvidia-persistenced --no-persistence-mode --verbose
"""
_DAEMON_SCRIPTS = {
    "postinst": "id nvidia-persistenced >/dev/null 2>&1 || useradd --system nvidia-persistenced",
    "prerm": "systemctl stop --no-block nvidia-persistenced || true",
}
_ON_CONFIGURE = '[ "$1" = configure ] || exit 0\nupdate-initramfs -u\n'


def _one_of(name, *more):
    """Only one branch's package of this kind can be installed."""
    return {"Conflicts": name, "Replaces": name, "Provides": ", ".join([name, *more])}


def packages(payload):
    return [
        deb
        for release in DRIVERS
        for deb in (*_user_space(payload, release), *_modules(release, ""), *_modules(release, "-open"))
    ]


def _user_space(payload, release):
    version, series = release.partition("-")[0], f"{release[:3]}-server"
    common, firmware = f"nvidia-kernel-common-{series}-{version}", f"nvidia-firmware-{series}-{version}"
    daemon = nvidia.programs(payload, "nvidia-persistenced", "nvidia-cuda-mps-control")
    daemon["/lib/systemd/system/nvidia-persistenced.service"] = _PERSISTENCED_UNIT

    def library(kind, fields, *names, depends=""):
        files = {path: one for name in names for path, one in nvidia.library(name, version, LIBRARIES).items()}
        return Deb(f"libnvidia-{kind}-{series}", release, ", ".join(filter(None, [common, depends])), fields, files)

    return [
        Deb(firmware, release, files={f"/lib/firmware/nvidia/{version}/gsp_tu10x.bin": bytes(range(256))}),
        Deb(
            f"nvidia-kernel-common-{series}",
            release,
            firmware,
            _one_of("nvidia-kernel-common", common),
            {"/lib/modprobe.d/nvidia-graphics-drivers.conf": "blacklist nouveau\nalias nouveau off\n"},
            {"postinst": _ON_CONFIGURE},
        ),
        library("compute", _one_of("libnvidia-compute"), "libcuda", "libnvidia-ml", depends="ocl-icd-libopencl1"),
        library("cfg1", _one_of("libnvidia-cfg1-any"), "libnvidia-cfg"),
        library(
            "decode", _one_of("libnvidia-decode"), "libnvcuvid", depends=f"libnvidia-compute-{series} (= {release})"
        ),
        library("encode", _one_of("libnvidia-encode"), "libnvidia-encode"),
        Deb(f"nvidia-utils-{series}", release, common, _one_of("nvidia-utils"), nvidia.programs(payload, "nvidia-smi")),
        Deb(
            f"nvidia-compute-utils-{series}",
            release,
            f"libnvidia-compute-{series}, adduser",
            _one_of("nvidia-compute-utils", "nvidia-persistenced"),
            daemon,
            _DAEMON_SCRIPTS,
        ),
    ]


def _modules(release, flavor):
    """The source and dkms.conf are in two packages, and both flavors use one folder."""
    version, series = release.partition("-")[0], f"{release[:3]}-server"
    source = nvidia.dkms_source("nvidia", version, is_open=bool(flavor))
    config = {path: source.pop(path) for path in list(source) if path.endswith("/dkms.conf")}
    source_name, common = f"nvidia-kernel-source-{series}{flavor}", f"nvidia-kernel-common-{series}"
    within = [f"{name} ({bound})" for name in (common, source_name) for bound in (f"<= {version}-1", f">= {version}")]
    exact = [
        source_name,
        *(f"{name}-{series}" for name in ("libnvidia-compute", "nvidia-compute-utils", "libnvidia-cfg1")),
    ]
    scripts = {
        "postinst": f"{_ON_CONFIGURE}/usr/lib/dkms/common.postinst nvidia {version}",
        "prerm": f"case $1 in upgrade | remove) dkms remove -m nvidia -v {version} --all >/dev/null || true ;; esac",
        "postrm": "case $1 in remove | purge) update-initramfs -u ;; esac",
    }
    without_dkms, with_dkms = f"nvidia-headless-no-dkms-{series}{flavor}", f"nvidia-dkms-{series}{flavor}"
    return [
        Deb(source_name, release, "", _one_of("nvidia-kernel-source"), source),
        Deb(with_dkms, release, ", ".join(["dkms", *within]), _one_of("nvidia-dkms-kernel"), config, scripts),
        Deb(without_dkms, release, ", ".join([*within[:2], *(f"{name} (= {release})" for name in exact)])),
        Deb(f"nvidia-headless-{series}{flavor}", release, f"{without_dkms}, {with_dkms}", _one_of("nvidia-headless")),
    ]
