import gzip
import io
import json
import lzma
import shutil
import subprocess

import pytest
from sample_key import FINGERPRINT, KEY

from ansible_collections.gpuready.k8s.plugins.module_utils import _openpgp, _repodata, _survey
from ansible_collections.gpuready.k8s.plugins.module_utils._errors import NodeError
from ansible_collections.gpuready.k8s.plugins.module_utils._facts import packages
from ansible_collections.gpuready.k8s.plugins.module_utils._facts.tree import Tree
from ansible_collections.gpuready.k8s.plugins.module_utils._os_files import REPOSITORY_DIRS
from ansible_collections.gpuready.k8s.plugins.module_utils._packages import dnf, yum
from ansible_collections.gpuready.k8s.plugins.module_utils._versions import split_request


def primary(*names):
    package = '<package><name>{}</name>\n  <arch>x86_64</arch><version epoch="3" ver="1.0" rel="2"/></package>'
    return "".join(package.format(name) for name in names).encode()


def repository(folder, name, data):
    (folder / "repodata").mkdir()
    index = f'<data type="primary_db"><location href="x"/></data><data type="primary"><location href="{name}"/></data>'
    (folder / "repodata/repomd.xml").write_text(index)
    (folder / name).write_bytes(data)
    return folder.as_uri()


@pytest.mark.parametrize(("suffix", "compress"), [("gz", gzip.compress), ("xz", lzma.compress), ("xml", bytes)])
def test_metadata(tmp_path, suffix, compress):
    url = repository(tmp_path, f"primary.{suffix}", compress(primary("akmod-nvidia", "akmod-nvidia-open", "a")))
    assert _repodata.packages(url, "akmod-nvidia|b", None) == [
        {"name": "akmod-nvidia", "epoch": "3", "version": "1.0", "release": "2", "arch": "x86_64"}
    ]


@pytest.mark.parametrize("data", [gzip.compress(primary("a"))[:-12], gzip.compress(primary("a"))[:12] + b"\xff" * 99])
def test_damaged_metadata(tmp_path, data):
    with pytest.raises(NodeError, match="is damaged"):
        _repodata.packages(repository(tmp_path, "primary.gz", data), "a", None)


def test_no_package_is_lost_between_chunks():
    assert len(_repodata.scan(io.BytesIO(primary(*["a"] * 30000)), "a")) == 30000


def test_the_nodes_own_repositories(tmp_path):
    text = "\ufeff[on]\r\nbaseurl=http://m/$releasever/${basearch}/%20\r\n[off]\r\nenabled=0\r\n[gpuready-cuda]\r\n"
    (tmp_path / "a.repo").write_text(text, encoding="utf-8")
    found = _survey.enabled_repositories({"releasever": "39", "basearch": "x86_64"}, [str(tmp_path)])
    assert found == {"on": {"baseurl": "http://m/39/x86_64/%20"}}


def test_fedora_45_has_its_repositories_under_usr(tmp_path):
    texts = {"etc/yum.repos.d": "[site]\n", "usr/share/dnf5/repos.d": "[fedora]\n[off]\nenabled=0\n"}
    for folder, text in texts.items():
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "fedora.repo").write_text(text)
    found = _survey.enabled_repositories({}, [f"{tmp_path}{folder}" for folder in REPOSITORY_DIRS])
    assert list(found) == ["site", "fedora"]


@pytest.mark.parametrize("folder", ["/etc/pki/rpm-gpg", "/usr/share/pki/rpm-gpg"])
def test_the_release_key_is_found_before_and_after_fedora_45(tmp_path, folder):
    booted = {"osname": "fedora-coreos", "checksum": "c", "serial": 0, "booted": True}
    path = f"{folder}/RPM-GPG-KEY-fedora-45-primary"
    files = {path: KEY, "/sos_commands/rpmostree/rpm-ostree_status_--json": json.dumps({"deployments": [booted]})}
    for name, text in files.items():
        (tmp_path / name[1:]).parent.mkdir(parents=True)
        (tmp_path / name[1:]).write_text(text)
    key = packages.ostree(Tree(str(tmp_path)), "45")["release_key"]
    assert key == {"path": path, "fingerprint": FINGERPRINT.upper()}


@pytest.mark.parametrize("stem", ["rhel-7-server", "rhel-7-server-eus", "rhui-rhel-7-server-rhui"])
def test_only_the_optional_half_of_an_enabled_repository_is_asked(tmp_path, stem):
    others = ("rhel-7-server-e4s-rpms", "rhel-7-server-e4s-optional-rpms", f"{stem}-optional-debug-rpms")
    text = "".join(f"[{name}]\nenabled = 0\n" for name in (*others, f"{stem}-optional-rpms"))
    (tmp_path / "redhat.repo").write_text(f"{text}[{stem}-rpms]\nenabled = 1\n")
    assert _survey.optional_repositories([str(tmp_path)]) == [f"{stem}-optional-rpms"]


def test_tokens_in_a_repositorys_url_are_not_repeated():
    message = "https://me:pw@repo.example:8443/TOKEN/repomd.xml?key=TOKEN: HTTP Error 403"
    assert _survey.without_paths(message) == "https://repo.example:8443/...: HTTP Error 403"


def test_yums_wrapped_rows():
    output = (
        "Available Packages\n"
        "make.x86_64                   1:3.82-24.el7                   rhel-7-server-rpms\n"
        "yum-plugin-versionlock.noarch\n"
        "                              1.1.31-54.el7_8                 rhel-7-server-rpms\n"
        "kernel-devel.x86_64           3.10.0-1160.119.1.el7.centos.plus\n"
        "                                                              @anaconda/7.9\n"
    )
    assert [(p["name"], p["epoch"], p["version"], p["release"]) for p in yum.parse_list(output)] == [
        ("make", "1", "3.82", "24.el7"),
        ("yum-plugin-versionlock", "0", "1.1.31", "54.el7_8"),
        ("kernel-devel", "0", "3.10.0", "1160.119.1.el7.centos.plus"),
    ]


@pytest.mark.parametrize(
    ("request_", "name", "version"),
    [
        ("nvidia-driver-branch-550", "nvidia-driver-branch-550", None),
        ("akmod-nvidia-470xx-470.256.02", "akmod-nvidia-470xx", "470.256.02"),
        ("kernel-devel-6.5.11-300.fc39.x86_64", "kernel-devel", "6.5.11"),
        ("akmod-nvidia-3:560.35.03-1.fc39", "akmod-nvidia", "560.35.03"),
    ],
)
def test_requests(request_, name, version):
    assert split_request(request_) == (name, version)


@pytest.mark.parametrize(("manager", "entry"), [(yum.Yum, "3:driver-{}-1.el7.*"), (dnf.Dnf, "driver-3:{}-1.el7.*")])
def test_others_holds_stay(tmp_path, monkeypatch, manager, entry):
    path, theirs = tmp_path / "versionlock.list", "# theirs\n0:kubelet-1.22.4-0.*\n!0:bad-1.0-1.*\n"
    path.write_text(theirs + entry.format("1.0") + "\n")
    monkeypatch.setattr(manager, "holds_file", str(path))
    manager().replace_holds(["driver"], [{"name": "driver", "epoch": "3", "version": "2.0", "release": "1.el7"}])
    assert path.read_text() == theirs + entry.format("2.0") + "\n"
    assert manager().holds() == {"kubelet": "1.22.4", "driver": "2.0"}


@pytest.mark.skipif(not shutil.which("gpg"), reason="gpg is not installed")
def test_fingerprints_agree_with_gpg(tmp_path_factory):
    home = tmp_path_factory.mktemp("g")

    def gpg(*arguments):
        argv = ["gpg", "--homedir", str(home), "--batch", "--passphrase", "", *arguments]
        return subprocess.run(argv, capture_output=True, text=True, check=True).stdout

    try:
        gpg("--quick-generate-key", "rsa@example.org", "rsa2048")
        gpg("--quick-generate-key", "with-subkey@example.org", "future-default")
        armored, rows = gpg("--armor", "--export"), gpg("--with-colons", "--list-keys").splitlines()
    finally:
        subprocess.run(["gpgconf", "--homedir", str(home), "--kill", "gpg-agent"], check=False)
    expected = [rows[at + 1].split(":")[9] for at, row in enumerate(rows) if row.startswith("pub:")]
    assert len(expected) == 2
    assert _openpgp.fingerprints(armored) == _openpgp.fingerprints(armored.replace("\n", "\r\n")) == expected
    with pytest.raises(ValueError, match="no end"):
        _openpgp.fingerprints(armored + armored[:200])
