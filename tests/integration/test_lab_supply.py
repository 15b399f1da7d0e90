"""The lab's side of a prebuilt driver: archives, podman, local RPMs, Secure Boot, NVSwitches and a vGPU.

The tests share one lab and run in order.
"""

import base64
import hashlib
import json
import struct
import subprocess
import urllib.error
import urllib.request

import pytest
import yaml

from lab.distro import PLATFORMS, rpms, runfile
from lab.layout import STANDINS

pytestmark = [pytest.mark.slow, pytest.mark.lab]

LAB_NODES = ("secure", "hgx", "vgpu")
VERSION = "580.173.02"
KERNEL = PLATFORMS["fcos39"].image.kernel
KOJI = f"https://kojipkgs.fedoraproject.org/packages/kernel/6.5.11/300.fc39/x86_64/kernel-devel-{KERNEL}.rpm"
MOK = "/sys/firmware/efi/mok-variables/MokListRT"


def sh(lab, node, script, status=0, **options):
    result = lab.exec(node, "sh", "-ec", script, check=False, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def put(lab, node, path, data):
    sh(lab, node, f"base64 -d > {path}", input=base64.b64encode(data).decode())


def unpack(lab, node, name, folder):
    url = f"https://{runfile.ARCHIVES}/{name.partition('-')[0]}/NVIDIA-Linux-x86_64-{name}.run"
    sh(lab, node, f"curl -fsS {url} -o /tmp/run && sh /tmp/run -x --target {folder}")


def upload_rpm(lab, node, package, folder):
    put(lab, node, "/var/local.rpm", (rpms.build([package], folder) / package.filename).read_bytes())


def install_by_hand(lab, node, name, folder):
    """With what a unit of Fabric Manager needs in /usr linked to /var/manager."""
    unpack(lab, node, name, "/var/driver")
    kernel, version = sh(lab, node, "uname -r").strip(), name.partition("-")[0]
    module = sh(lab, node, "cat /var/driver/kernel/modinfo") + f"vermagic={kernel}\n"
    files = {f"/usr/lib/modules/{kernel}/{stem}.ko": module for stem in ("nvidia", "nvidia-uvm")}
    files |= {f"/usr/lib64/{stem}.so.1": f"version={version}\n" for stem in ("libcuda", "libnvidia-ml")}
    files |= {f"/usr/bin/{stem}": rpms.Link(f"/var/driver/{stem}") for stem in ("nvidia-smi", "nvidia-modprobe")}
    for path in ("bin/nv-fabricmanager", "bin/nvidia-fabricmanager-start.sh", "share/nvidia"):
        files[f"/usr/{path}"] = rpms.Link(f"/var/manager/{path}")
    upload_rpm(lab, node, rpms.Package("driver", "1-1", files=files, scripts={"post": f"depmod -a {kernel}"}), folder)
    sh(lab, node, "rpm-ostree install -C /var/local.rpm && rpm-ostree kargs --append=modprobe.blacklist=nouveau")
    lab.reboot(node)
    sh(lab, node, "nvidia-smi -L && nvidia-modprobe -u -c 0")


def cuda(lab, node, status):
    sample = (STANDINS / "images/vectorAdd").read_text()
    return sh(lab, node, "CUDA_VERSION=12.5.0 /usr/libexec/lab/python3 -", status, input=sample)


def test_the_controller_downloads_archives_until_the_air_gap(lab):
    variables = yaml.safe_load(lab.layout.inventory.read_text())["gpu_nodes"]["vars"]
    mirrors, name = variables["gpu_mirrors"], f"NVIDIA-Linux-x86_64-{VERSION}.run"
    url = f"{mirrors['driver_archives']}/{VERSION}/{name}"
    with urllib.request.urlopen(url) as response:
        assert hashlib.sha256(response.read()).hexdigest() == variables["gpu_checksums"][name]
    with urllib.request.urlopen(f"{mirrors['driver_redist']}/redistrib_{VERSION}.json") as response:
        assert (
            lab.mirror / runfile.REDIST / json.load(response)["fabricmanager"]["linux-x86_64"]["relative_path"]
        ).exists()
    with lab.faults.air_gap():
        for address in (url, variables["gpu_python_url"], f"{mirrors['toolkit_files']}/stable/deb/amd64/InRelease"):
            with pytest.raises(urllib.error.HTTPError, match="503"):
                urllib.request.urlopen(address)
        sh(lab, "secure", "podman pull -q registry.fedoraproject.org/fedora:39")


def test_a_container_builds_modules_for_the_headers_that_it_installs(lab):
    sh(lab, "secure", "mkdir /var/build")
    unpack(lab, "secure", VERSION, "/var/build/good")
    unpack(lab, "secure", runfile.BROKEN, "/var/build/bad")
    script = f"""
        test ! -e /usr/bin/make
        dnf -y install gcc make {KOJI}
        ! make -C /build/good/kernel modules
        ! make -C /build/bad/kernel SYSSRC=/usr/src/kernels/{KERNEL} modules
        make -j2 -C /build/good/kernel SYSSRC=/usr/src/kernels/{KERNEL} NV_EXCLUDE_KERNEL_MODULES=nvidia-drm modules"""
    podman = "podman run --rm -i --network=host -v /var/build:/build:Z registry.fedoraproject.org/fedora:39 sh -e"
    log = sh(lab, "secure", podman, input=script)
    assert f"/lib/modules/{KERNEL}/build: No such file or directory" in log
    assert "error: too few arguments to function" in log
    built = sh(lab, "secure", "cd /var/build/good/kernel; ls *.ko").split()
    assert "nvidia-uvm.ko" in built and "nvidia-drm.ko" not in built
    assert sh(lab, "secure", "modinfo -F vermagic /var/build/good/kernel/nvidia.ko").startswith(KERNEL)


def test_a_signed_module_in_a_local_rpm_loads_once_its_key_is_enrolled(lab, tmp_path):
    def openssl(command, data=None):
        return subprocess.run(
            ["openssl", *command.split()], input=data, cwd=tmp_path, capture_output=True, check=True
        ).stdout

    openssl("req -x509 -newkey rsa:2048 -nodes -subj /O=Lab/CN=Owner -keyout key -out cert")
    module = sh(lab, "secure", "cat /var/build/good/kernel/nvidia.ko").encode()
    signature = openssl("cms -sign -binary -noattr -nocerts -outform DER -signer cert -inkey key", module)
    signed = (
        module + signature + struct.pack(">BBBBB3xI", 0, 0, 2, 0, 0, len(signature)) + b"~Module signature appended~\n"
    )
    top = f"/usr/lib/modules/{KERNEL}/extra"
    files = {f"{top}/nvidia.ko": signed, f"{top}/nvidia-uvm.ko": module, "/usr/lib64/a.so": rpms.Link("b.so")}
    files[f"{top}/nvidia-modeset.ko"] = signed.replace(b"license", b"License")
    package = rpms.Package(
        "kmod-nvidia",
        "1-1",
        [f"kernel-uname-r = {KERNEL}"],
        files=files,
        scripts={"post": f"depmod -a {KERNEL} && ldconfig"},
    )
    upload_rpm(lab, "secure", package, tmp_path)
    sh(lab, "secure", "rpm-ostree install --dry-run /var/local.rpm")
    with lab.faults.air_gap():
        assert "Updating rpm-md repo" in sh(lab, "secure", "rpm-ostree install /var/local.rpm", 1)
        sh(lab, "secure", "rpm-ostree install --cache-only /var/local.rpm")
    sh(lab, "secure", "rpm-ostree kargs --append=modprobe.blacklist=nouveau")
    lab.reboot("secure")
    certificate = openssl("x509 -in cert -outform DER")
    lab.enrol("secure", certificate)
    assert sh(lab, "secure", "modinfo -F signer nvidia; cat /sys/module/module/parameters/sig_enforce") == "Owner\nY\n"
    assert "Key was rejected by service" in sh(lab, "secure", "modprobe nvidia", 1)
    lab.reboot("secure")
    assert base64.b64decode(sh(lab, "secure", f"base64 {MOK}")).endswith(certificate)
    sh(lab, "secure", "modprobe nvidia")
    for unsigned_or_changed in ("nvidia-uvm", "nvidia-modeset"):
        assert "Key was rejected by service" in sh(lab, "secure", f"modprobe {unsigned_or_changed}", 1)


def test_cuda_on_nvswitches_needs_fabric_manager_of_the_drivers_version(lab, tmp_path):
    def start(version, status):
        name = f"fabricmanager-linux-x86_64-{version}-archive"
        script = f"""
            mkdir -p /var/manager && cd /var/manager
            curl -fsS https://{runfile.REDIST}/fabricmanager/linux-x86_64/{name}.tar.xz | tar -xJ --strip-components=1
            cp etc/* share/nvidia/nvswitch && cp systemd/* /etc/systemd/system && systemctl daemon-reload
            systemctl start nvidia-fabricmanager || {{ journalctl --sync; journalctl -n 30; false; }}"""
        return sh(lab, "hgx", script, status)

    install_by_hand(lab, "hgx", VERSION, tmp_path)
    assert "don't match with driver version" in start("580.178.04", 1)
    assert "system not yet initialized" in cuda(lab, "hgx", 1)
    start(VERSION, 0)
    cuda(lab, "hgx", 0)
    sh(lab, "hgx", "systemctl stop nvidia-fabricmanager")
    cuda(lab, "hgx", 1)


def test_a_vgpu_needs_the_guest_driver_and_a_token(lab, tmp_path):
    assert b"\x09\x00\x1bVF" in base64.b64decode(sh(lab, "vgpu", "base64 /sys/bus/pci/devices/0000:00:0a.0/config"))
    install_by_hand(lab, "vgpu", f"{runfile.GRID}-grid", tmp_path)
    sh(lab, "vgpu", "/var/driver/nvidia-gridd")
    assert ": Unlicensed" in sh(lab, "vgpu", "nvidia-smi -q")
    cuda(lab, "vgpu", 1)
    stop = "kill $(cat /run/nvidia-gridd/*.pid); while grep -q gridd /run/lab/kernel/state.json; do sleep 0.1; done"
    license = "cd /etc/nvidia; echo FeatureType=1 > gridd.conf; echo token > ClientConfigToken/client.tok"
    sh(lab, "vgpu", f"{stop}; mkdir -p /etc/nvidia/ClientConfigToken; {license}; /var/driver/nvidia-gridd")
    cuda(lab, "vgpu", 0)
    public = "grep -v grid $module > /run/public.ko; mount --bind /run/public.ko $module; modprobe nvidia"
    script = f"{stop}; modprobe -r nvidia-uvm; module=$(modinfo -n nvidia); {public}"
    assert "No such device" in sh(lab, "vgpu", script, 1)
