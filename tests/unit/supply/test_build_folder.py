"""From a base image's answers to a build folder. The lab has the real podman build one."""

import base64
import json
from types import SimpleNamespace

import pytest
from sample_key import KEY
from samples import USUAL

from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.observation import Observation
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan import image
from ansible_collections.gpuready.k8s.plugins.plugin_utils._run import base_image, bundling
from ansible_collections.gpuready.k8s.plugins.plugin_utils._run.store import Record
from ansible_collections.gpuready.k8s.plugins.plugin_utils._settings.load import load
from ansible_collections.gpuready.k8s.plugins.plugin_utils._supply import build_folder

NAME, DIGEST = "registry.example:5000/os:stable", "sha256:" + "a" * 64
RELEASES = {
    "coreos": ("ID=fedora\nVERSION_ID=44\nVARIANT_ID=coreos\n", "6.19.3-200.fc44.x86_64"),
    "fedora": ("ID=fedora\nVERSION_ID=44\n", "6.19.3-200.fc44.x86_64"),
    "okd": ('ID="centos"\nVERSION_ID="10"\nVARIANT_ID=coreos\n', "6.12.0-170.el10.x86_64"),
    "centos": ('ID="centos"\nVERSION_ID="9"\n', "5.14.0-600.el9.x86_64"),
    "rhel": ('ID="rhel"\nVERSION_ID="9.6"\n', "5.14.0-570.12.1.el9_6.x86_64"),
    "alma": ('ID="almalinux"\nVERSION_ID="9.6"\n', "5.14.0-570.12.1.el9_6.x86_64"),
}


def planned(folder, system="okd", changes=None, **variables):
    release, kernel = RELEASES[system]
    answers = {
        "digest": [DIGEST],
        "release": [base64.b64encode(release.encode()).decode()],
        "key": [base64.b64encode(KEY.encode()).decode()],
        "kernel": [kernel],
        "ldconfig": ["/sbin/ldconfig"],
        "bootable": ["yes"],
        "architecture": ["x86_64"],
        "crio": ["crio version 1.34.3"],
        "containerd": [""],
        **(changes or {}),
    }
    output = "".join(f"gpuready:{name}={value}\n" for name, values in answers.items() for value in values)
    folders = {f"gpu_{name}_dir": str(folder / name) for name in ("cache", "image", "report")}
    variables = USUAL | folders | {"gpu_target_gpus": "T4"} | variables
    record = Record(image.adopt(Observation(NAME, *load(variables, variables.get)))[0])
    base_image.plan(record, SimpleNamespace(shell=lambda *_: output), [], print)
    return record


def write(folder, record):
    operation = record.plan.steps[0].operation
    (folder / "package").write_text("content")
    files = {one.filename: folder / "package" for one in operation.package_files}
    return build_folder.write(str(folder / "image"), operation, files)


@pytest.mark.parametrize("system", RELEASES)
def test_the_packages_are_for_the_bases_kernel(tmp_path, system):
    record, kernel = planned(tmp_path, system), RELEASES[system][1]
    assert not record.plan.blockers, record.plan.blockers[0]
    driver, *toolkit = record.plan.steps[0].operation.package_files
    assert (driver.build.kernel, driver.is_tied_to_kernel, len(toolkit)) == (kernel, True, 4)
    assert f"kernel-devel-{kernel}" in driver.build_container.attempts[1]
    assert record.plan.labels["gpuready.k8s/device-plugin"] == "cdi"


@pytest.mark.parametrize("system", RELEASES)
def test_a_bundle_from_its_saved_facts_has_the_same_packages(tmp_path, system):
    record = planned(tmp_path, system, gpu_target_gpus="H100 NVSwitch")
    bundling.save_facts(record.host.settings, [record])
    given = {"gpu_driver_builder": "localhost", "gpu_bundle_facts": "x", "gpu_cache_dir": str(tmp_path)}
    (saved,) = bundling.from_saved_facts(str(tmp_path / "report/facts.json"), given)
    bundling.plan(saved, str(tmp_path / "bundle"), [])
    bundled, wanted = ([one.filename for one in r.plan.steps[0].operation.package_files] for r in (saved, record))
    assert bundled == wanted


def test_the_base_is_pinned_and_nothing_goes_where_an_image_has_no_files(tmp_path):
    assert write(tmp_path, planned(tmp_path))
    assert f"\nFROM registry.example:5000/os@{DIGEST}\n" in (tmp_path / "image/Containerfile").read_text()
    assert sorted(path.name for path in (tmp_path / "image/files").iterdir()) == ["etc", "usr"]
    assert [path.name for path in (tmp_path / "image/files/usr").iterdir()] == ["lib"]


def test_a_second_run_changes_only_what_the_variables_do(tmp_path):
    write(tmp_path, planned(tmp_path))
    (tmp_path / "image/files/etc/motd").write_text("Ours.")
    assert not write(tmp_path, planned(tmp_path))
    assert write(tmp_path, planned(tmp_path, gpu_driver_branch=595))
    assert [path.name.split("-")[3][:3] for path in (tmp_path / "image/packages").glob("gpuready-*")] == ["595"]
    assert (tmp_path / "image/files/etc/motd").read_text() == "Ours."


@pytest.mark.parametrize("was_ours", [True, False])
def test_somebodys_containerfile_is_not_lost(tmp_path, was_ours):
    (tmp_path / "image").mkdir()
    if was_ours:
        write(tmp_path, planned(tmp_path))
    (tmp_path / "image/Containerfile").write_text("FROM mine")
    with pytest.raises(CollectionError, match=r"Containerfile in .* would be lost"):
        write(tmp_path, planned(tmp_path))
    assert (tmp_path / "image/Containerfile").read_text() == "FROM mine"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        *((text, "is damaged") for text in ("", "[]", '{"format": 1}', json.dumps({"files": {"../package": "a"}}))),
        ('{"format": 2}', "has format 2"),
    ],
)
def test_a_record_that_cannot_be_read(tmp_path, text, words):
    write(tmp_path, planned(tmp_path))
    (tmp_path / "image" / build_folder.RECORD).write_text(text)
    with pytest.raises(CollectionError, match=words):
        write(tmp_path, planned(tmp_path))


@pytest.mark.parametrize(
    ("changes", "variables", "words"),
    [
        ({"kernel": []}, {}, "It has no kernel in /usr/lib/modules"),
        ({"kernel": ["6.1", "6.2"]}, {}, "It has 2 kernels"),
        ({"bootable": []}, {}, "It has no /sysroot"),
        ({"podman": ["missing"]}, {}, "no podman on the controller"),
        ({"package": ["kmod-nvidia 570.1", "nvidia-gpu-firmware 1"]}, {}, "has kmod-nvidia already"),
        ({"release": [base64.b64encode(b"ID=arch").decode()]}, {}, "not supported"),
        ({}, {"gpu_driver_method": "packages"}, "by the method prebuilt"),
        ({}, {"gpu_target_gpus": None}, "gpu_target_gpus is not set"),
    ],
)
def test_what_is_refused(tmp_path, changes, variables, words):
    assert words in str(planned(tmp_path, "okd", changes, **variables).plan.blockers[0])


def test_a_runtime_that_needs_an_edit_is_named(tmp_path):
    record = planned(tmp_path, "coreos", {"crio": [""], "containerd": ["containerd github.com/c/c 1.7.15 abc"]})
    assert record.plan.labels["gpuready.k8s/device-plugin"] == "cdi-compat"
    assert "has containerd 1.7.15" in record.plan.notices[0]
