"""The compute-only packages of NVIDIA's repository for EL9, and their module streams."""

import yaml

from . import nvidia, runfile
from .rpms import Package, Repo

URL = "developer.download.nvidia.com/compute/cuda/repos/rhel9/x86_64"
DRIVERS = ["570.211.01", "580.167.08", "580.173.02", "595.91.07"]
KMODS = {"proprietary": "kmod-nvidia-latest-dkms", "open": "kmod-nvidia-open-dkms"}

_KARG = "rd.driver.blacklist=nouveau"


def _branch(version):
    return int(version.split(".")[0])


def repo(payload):
    drivers = {version: _driver(payload, version) for version in DRIVERS}
    packages = [package for driver in drivers.values() for package in driver]
    modules = yaml.safe_dump_all(_streams(drivers), explicit_start=True)
    # The toolkit is here too, signed with its own key, which is not the one that this repository publishes.
    return Repo(URL, "cuda", packages, folder=".", modules=modules, copies={"toolkit": nvidia.toolkits(payload)})


def _streams(drivers):
    """Without `module_hotfixes`, dnf sees only the enabled or the default stream."""
    streams = {"latest-dkms": ("proprietary", DRIVERS[-1:]), "open-dkms": ("open", DRIVERS[-1:])}
    for branch in sorted({_branch(version) for version in DRIVERS if _branch(version) < 590}):
        versions = [version for version in DRIVERS if _branch(version) == branch]
        streams |= {f"{branch}-dkms": ("proprietary", versions), f"{branch}-open": ("open", versions)}
    for stream, (flavor, versions) in streams.items():
        others = set(KMODS.values()) - {KMODS[flavor]}
        members = [p for version in versions for p in drivers[version] if p.name not in others]
        data = {
            **{"name": "nvidia-driver", "stream": stream, "version": 20260801000000, "context": "1ab0"},
            **{"arch": "x86_64", "summary": "Lab", "description": "Lab", "license": {"module": ["MIT"]}},
            "profiles": {"default": {"rpms": ["nvidia-driver-cuda", KMODS[flavor]]}},
            "artifacts": {"rpms": [f"{p.name}-{'0:' * (':' not in p.evr)}{p.evr}.{p.arch}" for p in members]},
        }
        yield {"document": "modulemd", "version": 2, "data": data}
    profiles = {stream: ["default"] for stream in streams}
    defaults = {"module": "nvidia-driver", "stream": "open-dkms", "profiles": profiles}
    yield {"document": "modulemd-defaults", "version": 1, "data": defaults}


def _driver(payload, version):
    ev, evr = f"3:{version}", f"3:{version}-1.el9"
    same = ("nvidia-driver-cuda-libs", "nvidia-persistenced", "nvidia-kmod-common")
    return [
        Package(
            "nvidia-driver-cuda",
            evr,
            [*(f"{name} = {ev}" for name in same), "ocl-icd", "opencl-filesystem"],
            conflicts=["xorg-x11-drv-nvidia-cuda"],
            files=nvidia.programs(payload, "nvidia-smi", "nvidia-cuda-mps-control"),
        ),
        Package(
            "nvidia-driver-cuda-libs",
            evr,
            [f"libnvidia-ml = {ev}", f"libnvidia-cfg = {ev}"],
            files=nvidia.library("libcuda", version),
        ),
        Package("libnvidia-ml", evr, files=nvidia.library("libnvidia-ml", version)),
        Package("libnvidia-cfg", evr, files=nvidia.library("libnvidia-cfg", version)),
        Package("nvidia-persistenced", evr, files=nvidia.persistenced(payload)),
        Package("nvidia-modprobe", evr, files=nvidia.programs(payload, "nvidia-modprobe")),
        Package(
            "nvidia-kmod-common",
            evr,
            ["linux-firmware", "nvidia-modprobe", f"nvidia-kmod = {ev}"],
            recommends=[KMODS["open"]],
            files={
                "/usr/lib/modprobe.d/nvidia.conf": "blacklist nouveau\nsoftdep nvidia post: nvidia-uvm nvidia-drm\n",
                "/usr/lib/dracut/dracut.conf.d/99-nvidia.conf": 'omit_drivers+=" nvidia nvidia-uvm "\n',
            },
            scripts={
                "post": f"grubby --update-kernel=ALL --args={_KARG}",
                "preun": f'[ "$1" != 0 ] || grubby --update-kernel=ALL --remove-args={_KARG}',
            },
            arch="noarch",
        ),
        *(_kmod(version, flavor) for flavor in KMODS),
        _fabric_manager(payload, version),
    ]


def _kmod(version, flavor):
    is_open = flavor == "open"
    name = "nvidia-open" if is_open and _branch(version) < 575 else "nvidia"
    module = f"-m {name} -v {version} -q"
    return Package(
        KMODS[flavor],
        f"3:{version}-1.el9",
        [f"nvidia-kmod-common = 3:{version}", "dkms >= 3.1.8" if _branch(version) >= 575 else "dkms"],
        provides=[f"nvidia-kmod = 3:{version}"],
        conflicts=[KMODS["proprietary"]] if is_open else [],
        files=nvidia.dkms_source(name, version, is_open),
        scripts={
            "post": f"dkms add {module} || :\ndkms build {module} || :\ndkms install {module} --force || :",
            "preun": f"dkms remove {module} --all || :",
        },
        arch="noarch" if is_open else "x86_64",
    )


def _fabric_manager(payload, version):
    places = {"bin": "/usr/bin", "etc": "/usr/share/nvidia/nvswitch", "share": "/usr/share"}
    places["systemd"] = "/usr/lib/systemd/system"
    files = {}
    for path, content in runfile.fabric_manager_files(payload, version).items():
        top, _, rest = path.partition("/")
        files[f"{places[top]}/{rest}"] = content
    return Package(
        "nvidia-fabricmanager" if _branch(version) >= 580 else "nvidia-fabric-manager", f"{version}-1", files=files
    )
