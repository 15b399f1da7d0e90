"""A bootable container image, from its base's name to a node that has booted it. podman and rpm are real."""

import subprocess

import pytest
import yaml
from playbook import ROOT, Site, run_pod, sh

pytestmark = [pytest.mark.lab, pytest.mark.slow]
LAB_NODES = ("fcos44",)
NODE, BASE = "fcos44", "localhost/base"
# No registry has Fedora CoreOS for the lab, so the node's own system is the base.
IMPORT = f"""
mkdir -p /var/tmp/more/sysroot /var/tmp/more/tmp /var/tmp/more/var/tmp
tar -c --exclude=usr/bin/kube* --exclude=usr/bin/podman --exclude=etc/ld.so.preload \\
    -C / bin sbin lib lib64 usr etc run/lab/kernel \\
    -C /var/tmp/more sysroot tmp var | podman import - {BASE}
"""
# The lab's rpm-ostree cannot rebase, so what the build has added goes into a deployment that is staged for the kargs.
REBASE = """
root=$(podman image mount localhost/gpu)
rpm-ostree kargs $(grep -o '"[^"]*"' "$root/usr/lib/bootc/kargs.d/50-gpuready.toml" | tr -d '"' | sed 's/^/--append=/')
podman diff localhost/gpu localhost/base | sed -n 's|^[AC] /||p' >/var/tmp/changed
grep '^usr/' /var/tmp/changed | tar -c --no-recursion -C "$root" -T - | tar -x -C /ostree/deploy/*/deploy/*.1
grep '^etc/' /var/tmp/changed | tar -c --no-recursion -C "$root" -T - | tar -x -C /
"""


@pytest.fixture(scope="module")
def site(lab, tmp_path_factory):
    return Site(lab, tmp_path_factory.mktemp("site"))


def write_folder(site, base):
    """The lab's mirrors are variables of gpu_nodes, which a base image is not in."""
    mirrors = yaml.safe_load(site.lab.layout.inventory.read_text())["gpu_nodes"]["vars"]
    variables = {"gpu_base_image": base, "gpu_target_gpus": "V100", "gpu_driver_builder": NODE}
    return site.run(playbook=ROOT / "image.yml", **mirrors, **variables)


@pytest.mark.parametrize(
    ("base", "words"),
    [
        ("registry.fedoraproject.org/fedora:44", "It has no kernel in /usr/lib/modules"),
        ("registry.fedoraproject.org/fedora:4", f"podman on {NODE} cannot run it"),
    ],
)
def test_a_base_that_cannot_boot(site, base, words):
    assert words in write_folder(site, base).expect(**{base: "blocked"}).output
    assert not (site.folder / "gpu-image").exists()


def test_the_folder_builds(lab, site):
    sh(lab, NODE, IMPORT)
    assert write_folder(site, BASE).expect(**{BASE: "prepared"}).changed
    assert not write_folder(site, BASE).expect(**{BASE: "prepared"}).changed
    context = subprocess.run(["tar", "-c", "-C", site.folder, "gpu-image"], capture_output=True, check=True).stdout
    subprocess.run(lab.ssh_command(NODE, "tar", "-x", "-C", "/var/tmp"), input=context, check=True)
    sh(lab, NODE, "podman build --tag localhost/gpu /var/tmp/gpu-image")
    changed = [line.split()[1] for line in sh(lab, NODE, f"podman diff localhost/gpu {BASE}").splitlines()]
    assert [path for path in changed if path.endswith("/nvidia.ko")]
    assert not [path for path in changed if path.endswith(".rpm") or path.startswith("/usr/local/")]


def test_an_image_that_has_a_driver_is_no_base(site):
    run = write_folder(site, "localhost/gpu").expect(**{"localhost/gpu": "blocked"})
    assert "gpuready-nvidia-driver" in run.output


def test_a_node_from_it_needs_no_download_and_no_reboot(lab, site):
    sh(lab, NODE, REBASE)
    lab.reboot(NODE)
    assert "V100" in sh(lab, NODE, "ls /dev/nvidia-uvm && nvidia-smi -L || journalctl -b -u gpuready-devices")
    boot_id = lab.boot_id(NODE)
    site.run("--check")  # It puts the portable Python in the cache.
    with lab.faults.air_gap():
        run = site.run().expect(**{NODE: "proved"})
    assert (run.nodes[NODE]["driver_method"], lab.boot_id(NODE)) == ("preinstalled", boot_id)
    # containerd 1.7 has CDI off.
    assert [one for one in run.steps(NODE) if one.startswith(("driver", "toolkit", "boot", "runtime"))] == [
        "runtime.config"
    ]
    assert "Test PASSED" in run_pod(lab, NODE, gpus=1)
