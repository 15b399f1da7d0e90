"""The commands that give a build container its compiler, under the real sh and rpmkeys."""

import shutil
import subprocess
import tarfile

import pytest
from samples import container_of, fcos, mutable, observe

from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan import requirements
from ansible_collections.gpuready.k8s.plugins.plugin_utils._supply import compiling
from ansible_collections.gpuready.k8s.plugins.plugin_utils._supply.run_archive import Unpacked
from lab.distro import container, signing
from lab.shell import write

pytestmark = pytest.mark.skipif(not all(map(shutil.which, ("rpmkeys", "gpg"))), reason="rpm or gpg is not installed")


def stream_coreos(release):
    facts = fcos()
    facts["os"].update(id="scos", version="4.12", variant="coreos", platform=f"platform:el{release}")
    return {**facts, "kernel": f"5.14.0-197.el{release}.x86_64"}


@pytest.fixture(scope="module")
def key():
    with signing.keys(["publisher"]) as keys:
        return keys["publisher"]


def trusted_by_dnf(facts, files, root):
    """The ids of the keys that rpm has when the first installation starts, in an image with these files."""
    for path, text in files.items():
        write(root / path.lstrip("/"), text)
    database = f"--dbpath={root}/db"
    write(root / "bin/rpmkeys", f'#!/bin/sh\nexec {shutil.which("rpmkeys")} {database} "$@"\n', 0o755)
    write(root / "bin/dnf", f"#!/bin/sh\n{shutil.which('rpm')} {database} -qa --qf '%{{VERSION}}\\n'; exit 1\n", 0o755)
    attempt = container_of(observe(facts, gpu_driver_method="prebuilt"), facts["kernel"]).attempts[1]
    for folder in ("/etc/pki/", "/usr/share/pki/"):
        attempt = attempt.replace(folder, f"{root}{folder}")
    result = subprocess.run(["/bin/sh", "-c", attempt], env={"PATH": root / "bin"}, capture_output=True, check=False)
    return result.stdout.decode().upper().split()


@pytest.mark.parametrize(("release", "suffix"), [(9, ""), (10, "-SHA256")])
def test_a_key_that_rpm_rejects_does_not_keep_the_compiler_away(release, suffix, key, tmp_path):
    stem = "/etc/pki/rpm-gpg/RPM-GPG-KEY-centosofficial"
    files = {f"{stem}{suffix}": key.public, f"{stem}-PQC": container.POST_QUANTUM_KEY}
    assert trusted_by_dnf(stream_coreos(release), files, tmp_path) == [key.fingerprint[-8:]]


@pytest.mark.parametrize(
    ("facts", "path"),
    [
        (fcos(39), "/etc/pki/rpm-gpg/RPM-GPG-KEY-fedora-39-primary"),
        (fcos(45), "/usr/share/pki/rpm-gpg/RPM-GPG-KEY-fedora-45-primary"),
        (mutable("rocky", "9.6", "dnf", "5.14.0-570.el9_6.x86_64"), "/etc/pki/rpm-gpg/RPM-GPG-KEY-Rocky-9"),
    ],
)
def test_the_key_of_the_release_is_found_where_its_image_has_it(facts, path, key, tmp_path):
    assert trusted_by_dnf(facts, {path: key.public}, tmp_path) == [key.fingerprint[-8:]]


def test_the_key_of_another_release_is_not_trusted(key, tmp_path):
    files = {"/etc/pki/rpm-gpg/RPM-GPG-KEY-fedora-38-primary": key.public}
    assert trusted_by_dnf(fcos(39), files, tmp_path) == []
    assert (tmp_path / "db").exists(), "dnf has run, to take what the image trusts already"


def test_no_option_stands_between_the_packages_where_dnf5_would_refuse_it():
    node = observe(fcos(44), gpu_driver_method="prebuilt", gpu_allow_unsigned_headers=True)
    _, *attempts = container_of(node, node.facts["kernel"]).attempts
    assert [" --" in attempt.partition(" install ")[2] for attempt in attempts] == [False] * 3


class WithoutHeaders:
    """A builder whose every attempt to get them fails."""

    def exchange(self, script, *arguments, send, receive):
        folder = receive.with_name("out")
        write(folder / "status", "1\n")
        write(folder / "prepare.log", "No match for argument: kernel-devel\n")
        with tarfile.open(receive, "w") as archive:
            archive.add(folder, ".")


@pytest.mark.parametrize(
    ("facts", "allowed", "would_help"),
    [(fcos(38), False, True), (fcos(38), True, False), (mutable("rocky", "9.6", "dnf", "5.14.0-570"), False, False)],
)
def test_missing_headers_name_the_unsigned_ones_where_those_were_not_tried(facts, allowed, would_help, tmp_path):
    node = observe(facts, gpu_driver_method="prebuilt", gpu_driver_builder="b", gpu_allow_unsigned_headers=allowed)
    package_file = requirements.assess(node).driver_file
    write(tmp_path / "kernel-open/Makefile", "")
    job = (Unpacked(tmp_path, package_file.version, []), package_file.build, package_file.build_container)
    with pytest.raises(CollectionError, match="no headers") as refusal:
        compiling.compile_modules(WithoutHeaders(), node.settings, *job, tmp_path / "result")
    assert ("gpu_allow_unsigned_headers: true" in refusal.value.fix) == would_help
