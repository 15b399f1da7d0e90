"""The module rpm_ostree, and the life of a prebuilt driver, on the real rpm-ostree. The runs are host-only."""

# ruff: noqa: F811
import io
import json
import tarfile

import pytest
from ostree_fixtures import lab  # noqa: F401
from playbook import Site, boots, deployments, loaded_driver, sh
from rpm_ostree_session import FOLDER, KERNEL

from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.supply import Build
from ansible_collections.gpuready.k8s.plugins.plugin_utils._supply.cache import Cache
from lab.distro.standins import kmod
from lab.prepare import CHECKSUMS

pytestmark = pytest.mark.lab
NODE = "fcos39"
FIRST, NEXT, REFUSED = "550.163.01", "580.178.04", "535.309.01"
QUOTED = 'dyndbg="module nvidia +p"'


def cache_modules(lab, cache, version):
    """As after a build on another node: the guest has no podman."""
    flavor, terms = ("open", "Dual MIT/GPL") if version == NEXT else ("proprietary", "NVIDIA")
    content, archive = kmod.module(KERNEL, ".ko", version=version, license=terms), f"NVIDIA-Linux-x86_64-{version}.run"

    def make(path):
        with tarfile.open(path, "w") as modules:
            for name in kmod.NVIDIA:
                entry = tarfile.TarInfo(f"{name}.ko")
                entry.size = len(content)
                modules.addfile(entry, io.BytesIO(content))

    checksum = json.loads((lab.mirror.parent / CHECKSUMS).read_text()).get(archive)
    cache.entry(Build("fedora39", KERNEL, "x86_64", version, flavor, archive, checksum).filename, make)


@pytest.fixture(scope="module")
def site(lab, tmp_path_factory):
    site = Site(lab, tmp_path_factory.mktemp("controller"))
    for version in (FIRST, NEXT, REFUSED):
        cache_modules(lab, Cache(site.folder / ".cache/gpuready"), version)
    return site


def run(site, version, result, **variables):
    return site.run(gpu_cluster_mode="host-only", gpu_driver_version=version, **variables).expect(**{NODE: result})


def ostree(check_mode=False, **options):
    return {"gpuready.k8s.rpm_ostree": options, "check_mode": check_mode}


def layers(lab):
    """Each deployment's driver, in boot order."""
    ours = (
        [name for name in one["requested-local-packages"] if name.startswith("gpuready-nvidia-driver")]
        for one in deployments(lab, NODE)
    )
    return [names[0].split("-")[3] if names else None for names in ours]


def is_settled(lab):
    runs_zincati = sh(lab, NODE, "systemctl is-active zincati", check=False) in ("active", "activating")
    return runs_zincati and not any(one["staged"] or one["pinned"] for one in deployments(lab, NODE))


def test_a_locked_layer_dry_for_real_and_again(lab, site):
    wanted = {"packages": [f"{FOLDER}/driver-1.rpm"], "kernel_arguments": ["list=a,b", QUOTED], "cache_only": True}
    wanted |= {"lock_finalization": True, "require_module": "nvidia"}
    dry, real, again = site.tasks(NODE, ostree(True, **wanted), ostree(**wanted), ostree(**wanted))
    assert [one["changed"] for one in (dry, real, again)] == [True, True, False]
    assert all(one["reboot_required"] for one in (dry, real, again))
    listing = f"package driver-1-1.x86_64\nkernel argument list=a,b\nkernel argument {QUOTED}\n"
    assert dry["diff"]["after"] == real["diff"]["after"] == listing
    assert real["module"]["kernel"] == KERNEL
    assert sh(lab, NODE, "rpm-ostree kargs").endswith(f" list=a,b {QUOTED}")
    assert "(finalization locked)" in sh(lab, NODE, "ostree admin status")
    (dropped,) = site.tasks(NODE, ostree(unstage=True))
    assert (dropped["changed"], dropped["reboot_required"], is_settled(lab)) == (True, False, True)


def test_someone_elses_update_is_refused_kept_or_discarded(lab, site):
    sh(lab, NODE, "rpm-ostree upgrade --bypass-driver --lock-finalization")
    refused, kept = site.tasks(NODE, *(ostree(kernel_arguments=["a"], pending=how) for how in ("fail", "keep")))
    assert "Someone else's deployment is pending, with a change of the OS to 39.20231204.3.3" in refused["msg"]
    assert (kept["changed"], deployments(lab, NODE)[0]["version"]) == (True, "39.20231204.3.3")
    sh(lab, NODE, """rpm-ostree kargs --append='theirs="a secret"'""")
    refused, _ = site.tasks(NODE, *(ostree(kernel_arguments=["b"], pending=how) for how in ("fail", "discard")))
    assert "with kernel argument theirs. " in refused["msg"]
    assert deployments(lab, NODE)[0]["version"] == "39.20231119.3.0"
    assert sh(lab, NODE, "rpm-ostree kargs").endswith("/0 b")
    sh(lab, NODE, "rpm-ostree cleanup --pending")


def test_a_scriptlet_that_outlasts_the_deadline_leaves_nothing(lab, site):
    slow = ostree(packages=[f"{FOLDER}/slow.rpm"], kernel_arguments=["half"], cache_only=True, timeout=1)
    assert "no answer within 60 seconds" in site.tasks(NODE, slow)[0]["msg"]
    assert is_settled(lab)
    assert sh(lab, NODE, "pgrep -xf 'sleep 999'", check=False) == ""


def test_a_driver_is_installed_with_one_reboot(lab, site):
    run(site, FIRST, "host-only")
    assert (loaded_driver(lab, NODE), boots(lab, NODE), layers(lab), is_settled(lab)) == (FIRST, 2, [FIRST, None], True)
    assert run(site, FIRST, "host-only").changed == 0


def test_an_update_with_another_kernel_is_refused(lab):
    said = sh(lab, NODE, "! rpm-ostree upgrade --bypass-driver 2>&1")
    assert f"nothing provides kernel-uname-r = {KERNEL} needed by gpuready-nvidia-driver-{FIRST}" in said
    assert layers(lab) == [FIRST, None]


def test_an_upgrade_is_staged_now_and_booted_later(lab, site):
    run(site, NEXT, "staged", gpu_reboot="never")
    staged = deployments(lab, NODE)[0]["checksum"]
    assert (loaded_driver(lab, NODE), boots(lab, NODE), layers(lab)) == (FIRST, 2, [NEXT, FIRST, None])
    assert "(finalization locked)" in sh(lab, NODE, "ostree admin status")
    run(site, NEXT, "host-only")
    assert (loaded_driver(lab, NODE), boots(lab, NODE), layers(lab), is_settled(lab)) == (NEXT, 3, [NEXT, FIRST], True)
    assert deployments(lab, NODE)[0]["checksum"] == staged


def test_a_driver_that_does_not_load_is_rolled_back(lab, site):
    sh(lab, NODE, f"echo {REFUSED} >/etc/lab/refused-driver")
    report = run(site, REFUSED, "failed").nodes[NODE]
    assert "Exec format error" in report["failure"]["cause"]
    assert (loaded_driver(lab, NODE), boots(lab, NODE), layers(lab), is_settled(lab)) == (NEXT, 5, [NEXT], True)


def test_an_uninstall_leaves_the_base(lab, site):
    site.uninstall(gpu_cluster_mode="host-only").expect(**{NODE: "uninstalled"})
    assert "base-checksum" not in deployments(lab, NODE)[0]
    assert is_settled(lab)
    assert "nouveau" not in sh(lab, NODE, "cat /proc/cmdline")
    assert sh(lab, NODE, "find /etc /usr/local/ /var/lib -name '*gpuready*'; rpm -qa '*nvidia*'") == ""
