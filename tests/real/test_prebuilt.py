"""site.yml with the method prebuilt, from NVIDIA's own archive to a module in a real kernel.

The tests share one run, and so one compilation.
"""

import http.server
import re
import struct
import subprocess
import threading
from functools import partial

import pytest
import yaml
from keys import make_key
from playbook import Site, sh, state_of
from toolkit_discovery import not_found

from ansible_collections.gpuready.k8s.plugins.module_utils._versions import OWN_DRIVER
from lab.shell import run
from real import image, node
from real.archive import KERNEL
from real.builder import Builder
from real.controller import package
from real.node import NODE
from real.run_file import DRIVER, NAME, run_file
from real.virtual_machine import VirtualMachine

pytestmark = pytest.mark.lab
LAB_NODES = (NODE, "builder")
MODULES = f"usr/lib/modules/{KERNEL}/extra/nvidia"
LOAD = f"insmod /{MODULES}/nvidia.ko"
ENFORCE = "module.sig_enforce=1"
NO_GPU = "NVRM: No NVIDIA GPU found"


@pytest.fixture(scope="module")
def downloads():
    """The URL of a folder with the archive."""
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=run_file().parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def site(lab, tmp_path_factory):
    site = Site(lab, tmp_path_factory.mktemp("controller"))
    site.timeout = 3600
    return site


@pytest.fixture(scope="module")
def original(lab):
    node.convert(lab)
    return state_of(lab, NODE)


@pytest.fixture(scope="module")
def outcome(lab, site, original, downloads):
    image.give(lab, "builder")
    # Without the checksum of the lab's stand-in, the pinned one applies.
    checksums = yaml.safe_load(lab.layout.inventory.read_text())["gpu_nodes"]["vars"]["gpu_checksums"]
    checksums.pop(NAME, None)
    variables = {"gpu_driver_method": "prebuilt", "gpu_driver_run": f"{downloads}/{NAME}", "gpu_checksums": checksums}
    # The lab's kernel cannot run a real module, and a rollback would take the package away.
    return site.run(gpu_driver_builder="builder", gpu_rollback=False, **variables)


@pytest.fixture(scope="module")
def unsigned(lab, outcome, tmp_path_factory):
    return node.copy_package(lab, OWN_DRIVER, tmp_path_factory.mktemp("unsigned"))


@pytest.fixture(scope="module")
def machine():
    return VirtualMachine()


@pytest.fixture(scope="module")
def signed(site, unsigned, machine, tmp_path_factory):
    """The files of an RPM from that run's cache, as the real rpm installs them. There is no builder to turn to."""
    key = {"gpu_signing_key": str(machine.enrolled_key), "gpu_signing_certificate": str(machine.enrolled_certificate)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KBUILD_SIGN_PIN", machine.passphrase)
        rpm = package(site.folder / ".cache/gpuready", None, KERNEL, "proprietary", **key)
    tree = tmp_path_factory.mktemp("signed")
    run("rpm", "--install", "--root", tree, "--dbpath=/db", "--nodeps", "--noscripts", "--noplugins", rpm)
    return tree


@pytest.fixture(scope="module")
def modinfo():
    return Builder().modinfo


def split(module):
    """A module and its signature, as the kernel takes them apart."""
    data = module.read_bytes()
    rest, marker = data[:-28], data[-28:]
    assert marker == b"~Module signature appended~\n"
    end = len(rest) - 12
    start = end - struct.unpack(">I", rest[-4:])[0]
    return rest[:start], rest[start:end]


def verify(module, pem, folder):
    content, signature = folder / "content", folder / "signature"
    for path, data in zip((content, signature), split(module), strict=True):
        path.write_bytes(data)
    files = ["-in", signature, "-content", content, "-certfile", pem, "-CAfile", pem, "-out", folder / "verified"]
    argv = ["openssl", "cms", "-verify", "-binary", "-inform", "DER", "-nointern", "-purpose", "any", *files]
    return subprocess.run(argv, capture_output=True, text=True, check=False)


def test_the_run_goes_on_until_it_loads_the_module(lab, outcome):
    report = outcome.expect(debian="failed", builder="no-gpu").nodes[NODE]
    assert report["failure"]["step"] == "boot.check", outcome
    assert "could not insert 'nvidia': Exec format error" in report["failure"]["cause"]
    assert sh(lab, NODE, f"dpkg-query --show --showformat='${{Status}}' {OWN_DRIVER}") == "install ok installed"
    assert sh(lab, NODE, f"modinfo -k {KERNEL} --field=filename nvidia").endswith("/extra/nvidia/nvidia.ko")


def test_the_compiler_was_only_ever_in_a_container(lab, outcome):
    assert f"compiling once on builder in {image.NAME}" in outcome.output
    assert [sh(lab, name, "command -v gcc || true") for name in LAB_NODES] == ["", ""]
    assert sh(lab, "builder", "podman ps --all --quiet; find /var/tmp -name 'gpuready-build*'") == ""


def test_the_package_has_the_modules_for_that_kernel(modinfo, unsigned):
    modules = sorted((unsigned / MODULES).iterdir())
    assert [module.stem for module in modules] == ["nvidia-drm", "nvidia-modeset", "nvidia-uvm", "nvidia"]
    for module in modules:
        assert modinfo(module, "vermagic").split()[0] == KERNEL
        assert modinfo(module, "version") == DRIVER
        assert modinfo(module, "signer") == ""
    assert modinfo(modules[-1], "license") == "NVIDIA"


def test_the_package_has_the_firmware_that_the_module_asks_for(modinfo, unsigned):
    wanted = modinfo(unsigned / MODULES / "nvidia.ko", "firmware").split()
    firmware = unsigned / "usr/lib/firmware"
    assert sorted(wanted) == sorted(str(path.relative_to(firmware)) for path in firmware.rglob("*.bin")) != []


@pytest.mark.parametrize("installed", ["unsigned", "signed"])
def test_dpkg_and_rpm_have_installed_all_that_the_toolkit_looks_for(installed, request):
    tree = request.getfixturevalue(installed)
    assert not_found([f"/{path.relative_to(tree)}" for path in tree.rglob("*") if path.is_file()], DRIVER) == []


def test_the_loader_knows_each_library_that_a_vendor_file_names(lab, unsigned):
    paths = [path for folder in ("etc", "usr/share") for path in (unsigned / folder).rglob("*.json")]
    named = {name for path in paths for name in re.findall(r'"library_path"\s*:\s*"([^"]+)"', path.read_text())}
    assert "libnvidia-egl-gbm.so.1" in named
    assert named <= set(sh(lab, NODE, "ldconfig --print-cache").split())


def test_a_real_kernel_runs_the_module_and_nvidia_smi_finds_its_library(machine, unsigned):
    output = machine.boot(unsigned, f'{LOAD}\nnvidia-smi\necho "nvidia-smi ended with $?."')
    assert NO_GPU in output
    # 9 means that no driver is loaded. Without NVML it is 12.
    assert "nvidia-smi ended with 9." in output


def test_enforcement_rejects_the_unsigned_module(machine, unsigned):
    output = machine.boot(unsigned, LOAD, ENFORCE)
    assert "Loading of unsigned module is rejected" in output
    assert "NVRM" not in output


@pytest.mark.parametrize("name", ["nvidia", "nvidia-uvm", "nvidia-modeset", "nvidia-drm"])
def test_the_signature_verifies_against_its_certificate_alone(machine, signed, unsigned, name, tmp_path):
    module, pem = signed / MODULES / f"{name}.ko", tmp_path / "other.pem"
    assert split(module)[0] == (unsigned / MODULES / module.name).read_bytes()
    own = verify(module, machine.enrolled_certificate, tmp_path)
    assert own.returncode == 0, own.stderr
    run("openssl", "x509", "-inform", "DER", "-in", make_key(tmp_path, "/CN=Another")[1], "-out", pem)
    other = verify(module, pem, tmp_path)
    assert other.returncode != 0
    assert "signer certificate not found" in other.stderr


def test_enforcement_parses_the_signature_and_rejects_a_key_that_is_not_enrolled(machine, signed):
    output = machine.boot(signed, LOAD, ENFORCE)
    assert "Loading of module with unavailable key is rejected" in output
    assert "NVRM" not in output


def test_enforcement_accepts_a_key_that_the_firmware_has(machine, signed):
    script = f"echo enforced: $(cat /sys/module/module/parameters/sig_enforce)\n{LOAD}"
    output = machine.boot(signed, script, ENFORCE, uefi=True)
    assert "enforced: Y" in output
    assert NO_GPU in output


def test_the_uninstall_leaves_nothing(lab, site, original, unsigned):
    site.uninstall(f"--limit={NODE}", gpu_drain=True).expect(debian="uninstalled")
    assert state_of(lab, NODE) ^ original == set()
    assert sh(lab, NODE, "find /usr/lib/x86_64-linux-gnu /usr/share /usr/bin -name '*nvidia*'") == ""
