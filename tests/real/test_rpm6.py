"""rpm 6 and dnf5, which current Fedora has, on our packages, repository files and command lines.

Both come from Debian unstable, so nothing else may depend on this root.
"""

import shutil

import pytest
from rpm_systems import supply
from rpm_systems.chroot import Chroot
from rpm_systems.supply import OWN, SERVER
from samples import container_of, fcos, observe

from ansible_collections.gpuready.k8s.plugins.plugin_utils._platforms import repositories
from ansible_collections.gpuready.k8s.plugins.plugin_utils._platforms.ostree import fedora_headers, headers
from ansible_collections.gpuready.k8s.plugins.plugin_utils._platforms.repositories import Repository
from lab import cache
from lab.archive import KEYRING, source
from lab.distro.rpms import Link, Package, Repo, write_files
from lab.shell import run

FACTS = fcos(44)
KERNEL = FACTS["kernel"]
MIRRORS = {name: f"{SERVER}/{name}" for name in ("fedora", "fedora_archive", "fedora_updates_archive", "koji")}
HEADERS = Package("kernel-devel", KERNEL.removesuffix(".x86_64"), files={f"/usr/src/kernels/{KERNEL}/Makefile": ""})
TOOLS = [
    Package("gcc", "16.1-1", recommends=["desktop"], files={"/usr/bin/gcc": "#!/bin/sh\n"}),
    Package("make", "4.4-1", files={"/usr/bin/make": "#!/bin/sh\n"}),
    Package("elfutils-libelf-devel", "0.194-1"),
    Package("desktop", "1.0-1"),
]
REPOS = [
    Repo("fedora/releases/44/Everything/x86_64/os", "fedora", TOOLS),
    Repo("signed", "fedora", [HEADERS]),
    Repo("epel", "epel7", [Package("dkms", "3.2-1"), Package("jq", "1.8-1")]),
    Repo("cuda/44", "cuda", [Package("driver", "1.0-1", requires=["dkms"]), Package("copied", "1.0-1", arch="noarch")]),
    Repo("toolkit", None, [Package("toolkit", "1.0-1")], metadata_signer="toolkit"),
]


def _build_root(folder):
    namespaces = ("unshare", "--mount", "--pid", "--fork", "--mount-proc")
    options = ("--mode=root", "--variant=apt", "--skip=chroot/mount", f"--keyring={KEYRING}")
    options += ('--aptopt=Acquire::Retries "3"', "--dpkgopt=force-unsafe-io", "--include=rpm,dnf5,python3")
    run(*namespaces, "mmdebstrap", *options, "sid", folder, source("sid", ["main"]))


@pytest.fixture
def root(tmp_path):
    chroot = Chroot(tmp_path, cache.cached("real-unstable", _build_root, "rpm dnf5 python3"))
    shutil.copytree(supply.published(REPOS), chroot.upper / "srv")
    # Debian turns on a plugin that Fedora packages apart.
    files = {"/etc/dnf/libdnf5-plugins/local.conf": "[main]\nname=local\nenabled=0\n", "/usr/bin/dnf": Link("dnf5")}
    write_files(chroot.upper, {**files, "/etc/os-release": "ID=fedora\nVERSION_ID=44\n"})
    assert chroot.run("rpm", "--version").startswith("RPM version 6.")
    return chroot


def outcomes(root, *steps):
    return list(root.take(dict(enumerate(steps))).values())


def unsigned_headers(tmp_path):
    """The same package without its signature."""
    path = tmp_path / HEADERS.filename
    shutil.copy(tmp_path / "upper/srv/signed" / HEADERS.filename, path)
    run("rpmsign", "--delsign", path)
    return path.read_bytes()


def test_our_driver_is_installed_verified_replaced_and_removed(root):
    old, new = (supply.own_driver(root.upper, version) for version in ("580.1", "595.1"))
    tied = supply.own_driver(root.upper, "610.1", KERNEL)
    digests, name, installed, upgraded, files, verified, refused, _, left = outcomes(
        root,
        ("command", f"rpmkeys --checksig --verbose {old}"),
        ("layer_name", old),
        ("manager", "install_files", [old], 60),
        ("manager", "install_files", [new], 60),
        ("manager", "files", OWN),
        ("shell", f"rpm --verify {OWN} && stat -c %a /usr/bin/nvidia-modprobe && cat /usr/lib64/nvidia/libcuda.so.1"),
        ("manager", "install_files", [tied], 60),
        ("command", f"rpm --erase {OWN}"),
        ("shell", "! test -e /usr/lib64/nvidia && cat /scripts.log"),
    )
    assert "Header SHA256 digest: OK\n    Payload SHA256 digest: OK" in digests["result"]
    assert name["result"] == f"{OWN}-580.1-1.gpuready.open.x86_64"
    assert installed["came"] == upgraded["went"] == [f"{OWN}-580.1-1.gpuready.open"]
    assert [OWN, "/usr/lib64/nvidia/libcuda.so.595.1"] in files["result"]
    assert verified["result"] == "4755\n595.1"
    assert f"kernel-uname-r = {KERNEL} is needed" in refused["error"]
    assert left["result"].splitlines() == ["post 580.1 1", "post 595.1 2", "postun 580.1 1", "postun 595.1 0"]


def test_dnf5_takes_our_packages_and_fails_with_their_check(root):
    paths = supply.own_driver(root.upper, "595.1"), supply.one_file(root.upper, "gpuready-flavor")
    guard = supply.one_file(root.upper, "gpuready-check", "echo no module >&2; exit 1\n")
    installed, checked = outcomes(
        root, ("command", f"dnf -y install {' '.join(paths)}"), ("command", f"dnf -y install {guard}")
    )
    assert installed["came"] == ["gpuready-flavor-1.0-1", f"{OWN}-595.1-1.gpuready.open"]
    assert "no module" in checked["error"]


def test_a_download_counts_only_with_the_right_signature_or_whole_digests(root, tmp_path):
    signed = (root.upper / "srv/signed" / HEADERS.filename).read_bytes()
    forged = supply.with_other_content(signed, b"Makefile", b"Makefill")
    write_files(root.upper / "srv", {"a.rpm": signed, "b.rpm": unsigned_headers(tmp_path), "c.rpm": forged})
    cases = [("b", "fedora"), ("c", "fedora"), ("a", "cuda"), ("c", None), ("a", "fedora"), ("b", None), ("a", None)]
    steps = (("download", [f"{SERVER}/{name}.rpm"], key and f"/srv/keys/{key}") for name, key in cases)
    *refused, damaged, good, without_key, kept = outcomes(root, *steps)
    assert all("is not signed with" in record["error"] for record in refused)
    assert "is damaged" in damaged["error"]
    assert [good["result"], without_key["result"], kept["result"]] == [True, True, False]


def add_repositories(root, *wanted):
    for repository in wanted:
        files = {f"/etc/yum.repos.d/{repository.id}.repo": repositories._definition(repository, True, None)}
        write_files(root.upper, files | {repository.key_path: Link(f"/srv/keys/{repository.key}")})


def test_dnf5_obeys_our_repository_files(root):
    add_repositories(
        root,
        Repository("cuda", f"{SERVER}/cuda/$releasever", "cuda", is_modular=True),
        Repository("copy", f"{SERVER}/cuda/44", "cuda", only=("copied",), is_preferred=True),
        Repository("epel", f"{SERVER}/epel", "epel7", only=("dkms",)),
        Repository("toolkit", f"{SERVER}/toolkit", "toolkit", signs_metadata=True),
    )
    dnf = "dnf -y --releasever=44"
    installed, origin, excluded = outcomes(
        root,
        ("command", f"{dnf} install driver toolkit copied"),
        ("command", f"{dnf} -q repoquery --installed --queryformat %{{from_repo}} copied"),
        ("command", f"{dnf} install jq"),
    )
    assert installed["came"] == ["copied-1.0-1", "dkms-3.2-1", "driver-1.0-1", "key 1", "key 2", "toolkit-1.0-1"]
    assert origin["result"] == "gpuready-copy"
    assert "exclude" in excluded["error"]


@pytest.mark.parametrize(
    ("repository", "package", "words"),
    [
        (Repository("epel", f"{SERVER}/epel", "cuda"), "dkms", "Signature verification failed"),
        (Repository("toolkit", f"{SERVER}/toolkit", "cuda", signs_metadata=True), "toolkit", "signature verification"),
    ],
)
def test_dnf5_refuses_what_another_key_has_signed(root, repository, package, words):
    add_repositories(root, repository)
    (refused,) = outcomes(root, ("command", f"dnf -y install {package}"))
    assert words in refused["error"]
    assert not any(name.startswith(package) for name in refused["came"])


@pytest.mark.parametrize(
    ("place", "is_signed", "allows_unsigned", "refusal"),
    [
        ("archive", True, False, None),
        ("koji", True, False, None),
        ("koji", False, False, "is not signed"),
        ("koji's unsigned folder", False, False, "404"),
        ("koji's unsigned folder", False, True, None),
    ],
)
def test_a_build_container_gets_its_tools(root, tmp_path, place, is_signed, allows_unsigned, refusal):
    variables = {"gpu_driver_method": "prebuilt", "gpu_allow_unsigned_headers": allows_unsigned}
    node = observe(FACTS, gpu_mirrors=MIRRORS, **variables)
    found, served = container_of(node, KERNEL), root.upper / "srv"
    if place == "archive":
        write_files(served, {"fedora_updates_archive/44/x86_64": Link("/srv/signed")})
    else:
        url = headers.koji_urls(node, fedora_headers, KERNEL, signed=place == "koji")[0]
        package = (served / "signed" / HEADERS.filename).read_bytes() if is_signed else unsigned_headers(tmp_path)
        write_files(served, {url.removeprefix(SERVER): package})
    key = {"/etc/pki/rpm-gpg/RPM-GPG-KEY-fedora-44-primary": Link("/srv/keys/fedora")}
    write_files(root.upper, {"/build/repos/gpuready.repo": found.repositories, **key})

    (prepared,) = outcomes(root, ("shell", " ||\n".join(f"{{ {attempt}; }}" for attempt in found.attempts)))
    tools = ["elfutils-libelf-devel-0.194-1", "gcc-16.1-1", f"kernel-devel-{HEADERS.evr}", "key 1", "make-4.4-1"]
    assert prepared["came"] == (["key 1"] if refusal else tools), prepared
    assert refusal in "".join(prepared["error"].splitlines()[-3:]) if refusal else "error" not in prepared, prepared
