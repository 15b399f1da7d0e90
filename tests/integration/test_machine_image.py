"""A node from an image serves at its first boot, in a cluster where another node has the same device plugin."""

import pytest
from bench import new_node
from playbook import ROOT, Site, loaded_driver, sh

pytestmark = [pytest.mark.lab, pytest.mark.slow]
LAB_NODES = new_node.NODES


@pytest.fixture(scope="module")
def site(lab, tmp_path_factory):
    return Site(lab, tmp_path_factory.mktemp("site"))


def test_a_node_is_not_taken_for_an_image(site):
    run = site.run("--limit=debian", playbook=ROOT / "image.yml", gpu_target_gpus="T4").expect(debian="blocked")
    assert "kubelet has run on it" in run.output


def test_an_image_without_a_kernel(lab, site):
    sh(lab, "image", "mkdir /root/aside && mv /boot/vmlinuz-* /root/aside")
    run = site.run("--limit=image", playbook=ROOT / "image.yml", gpu_target_gpus="T4")
    sh(lab, "image", "mv /root/aside/* /boot")
    assert "The image has no kernel" in run.expect(image="blocked").output


def test_it_serves_with_no_download_compile_or_reboot(site):
    found = new_node.measure(site)
    print(found)
    counts = {name: [bool(row[what]) for what in ("downloads", "compiles", "reboots")] for name, row in found.items()}
    assert counts == {"plain": [True] * 3, "from an image": [False] * 3}


def test_it_can_be_changed_and_uninstalled(lab, site):
    site.run("--limit=image", gpu_driver_version="535.247.01", gpu_drain=True).expect(image="proved")
    assert loaded_driver(lab, "image") == "535.247.01"
    site.uninstall("--limit=image", gpu_drain=True).expect(image="uninstalled")
    assert "nvidia" not in sh(
        lab, "image", "dpkg-query --show --showformat='${db:Status-Abbrev}${Package}\\n' | grep ^.i"
    )
