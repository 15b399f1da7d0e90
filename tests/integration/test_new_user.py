"""A user with a sudo password, in the pairs of ansible-core and installation that test_site_*.py leave out."""

import json
import shlex

import pytest
import yaml
from playbook import NEWEST, OLDEST, ROOT, Site, committed_copy, fingerprint, sh

from lab.nodes import NODES

pytestmark = [pytest.mark.slow, pytest.mark.lab]
LAB_NODES = ("twin1", "centos7")
PROVED = dict.fromkeys(LAB_NODES, "proved")
PASSWORD = "correct horse"


def write_inventories(lab, folder):
    group = yaml.safe_load(lab.layout.inventory.read_text())["gpu_nodes"]
    hosts = (
        " ".join([name, *(f"{k}={shlex.quote(str(v))}" for k, v in own.items())])
        for name, own in group["hosts"].items()
    )
    shared = (f"{key}={value}" for key, value in group["vars"].items())
    (folder / "hosts.ini").write_text(
        "\n".join(["[gpu_nodes]", *hosts, "[gpu_nodes:vars]", *shared, "gpu_drain=yes", ""])
    )
    (folder / "hosts.yml").write_text(lab.layout.inventory.read_text())


@pytest.fixture(scope="module", autouse=True)
def sudo_asks(lab):
    for node in LAB_NODES:
        sh(lab, node, f"echo '{NODES[node].user}:{PASSWORD}' | chpasswd; sed -i s/NOPASSWD:// /etc/sudoers.d/lab")


@pytest.fixture
def user(lab, tmp_path):
    def at_home(ansible, playbook="gpuready.k8s.site"):
        write_inventories(lab, tmp_path)
        (tmp_path / "password").write_text(PASSWORD)
        return Site(None, tmp_path, ansible, playbook)

    return at_home


def test_a_missing_or_wrong_password_is_named(user):
    site = user(NEWEST, ROOT / "site.yml")
    for variables in ({}, {"ansible_become_password": "wrong"}):
        run = site.run("-i", "hosts.yml", **variables).expect(**dict.fromkeys(LAB_NODES, "blocked"))
        assert all("--ask-become-pass" in node["blockers"][0]["fix"] for node in run.nodes.values()), run


def test_a_clone_on_the_oldest_with_ini(lab, user, tmp_path):
    site, options = (
        user(OLDEST, committed_copy(tmp_path / "clone") / "site.yml"),
        ["-i", "hosts.ini", "--become-password-file=password"],
    )
    before = [fingerprint(lab, node) for node in LAB_NODES]
    site.run(*options, "--check", "--diff").expect(**dict.fromkeys(LAB_NODES, "planned"))
    site.run(*options, "--limit=centos7").expect(centos7="proved")
    assert fingerprint(lab, "twin1") == before[0]
    run = site.run(*options, "-vvv").expect(**PROVED)
    assert PASSWORD not in run.output + json.dumps(run.report)


def test_a_git_url_on_the_oldest_within_a_tagged_playbook(user, tmp_path):
    site = user(OLDEST, "all.yml")
    site.galaxy("install", f"git+file://{committed_copy(tmp_path / 'repository')}")
    (tmp_path / "all.yml").write_text("- import_playbook: gpuready.k8s.site\n  tags: gpu\n")
    assert site.run("-i", "hosts.yml", "--become-password-file=password", "--tags=gpu").expect(**PROVED).changed == 0


def test_requiretty_is_named_and_its_way_out_works(lab, user):
    sh(lab, "centos7", "echo 'Defaults requiretty' >/etc/sudoers.d/tty")
    site, options = user(NEWEST, ROOT / "site.yml"), ["-i", "hosts.yml", "--become-password-file=password", "-lcentos7"]
    refused, served = site.run(*options), site.run(*options, ansible_pipelining=False)
    sh(lab, "centos7", "rm /etc/sudoers.d/tty")
    assert "ansible_pipelining: false" in refused.expect(centos7="blocked").output
    served.expect(centos7="proved")


def test_the_tarball_on_the_newest_to_the_uninstall(user):
    site, options = user(NEWEST), ["-i", "hosts.ini", "--become-password-file=password"]
    site.galaxy("build", ROOT)
    site.galaxy("install", *site.folder.glob("gpuready-k8s-*.tar.gz"))
    assert site.run(*options).expect(**PROVED).changed == 0
    site.run(*options, playbook="gpuready.k8s.doctor").expect(**dict.fromkeys(LAB_NODES, "healthy"))
    site.run(*options, playbook="gpuready.k8s.uninstall").expect(**dict.fromkeys(LAB_NODES, "uninstalled"))
