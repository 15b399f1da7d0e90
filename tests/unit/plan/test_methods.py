"""Which method a node gets, and what each plans."""

import pytest
from samples import K80, V100, blocker, el7, fcos, gpu, ids, mutable, plan, plan_packages, step, with_driver

from ansible_collections.gpuready.k8s.plugins.module_utils import _paths
from ansible_collections.gpuready.k8s.plugins.plugin_utils._data import pins
from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.host_operations import PutLicense
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.supply import Certificate, Inputs

OWN, FABRIC = "gpuready-nvidia-driver", "gpuready-nvidia-fabricmanager"
IMAGE = "registry.example/driver:560.35.03-fedora39"
GRID = "/srv/NVIDIA-Linux-x86_64-550.90.07-grid.run"
SIGNED = {"gpu_signing_key": "/k.pem", "gpu_signing_certificate": "/c.der"}
SIGNER = Inputs(certificate=Certificate("CN=ours", "a" * 64, "b" * 40))


def package_files(node):
    return step(node, "driver.deliver").operation.package_files


def prebuilt(facts, **more):
    """The node after a first run."""
    first = package_files(plan(facts, **more))[0]
    facts = with_driver(facts, first.version, first.build.flavor)
    facts["packages"] = {**dict.fromkeys(pins.TOOLKIT_PACKAGES, "1.20.0"), OWN: first.version}
    if facts["ostree"]:
        facts["ostree"]["booted"]["local_packages"] = [first.filename.removesuffix(".rpm")]
    return {**facts, "prebuilt_release": first.release}


def foreign(facts):
    facts = with_driver(facts)
    return {**facts, "packages": dict.fromkeys(pins.TOOLKIT_PACKAGES, "1.20.0")}


@pytest.mark.parametrize(
    ("facts", "variables", "method"),
    [
        (fcos(35), {}, "prebuilt"),
        (fcos(43), {}, "prebuilt"),
        (fcos(44), {}, "packages"),
        ({**fcos(44), "nvswitches": 6}, {}, "prebuilt"),
        (fcos(39, [K80]), {}, "prebuilt"),
        (el7(), {}, "packages"),
        (el7(), {"gpu_driver_run": "https://example.org/NVIDIA-Linux-x86_64-550.90.07.run"}, "prebuilt"),
        (fcos(44), {"gpu_driver_image": IMAGE}, "container"),
        (with_driver(fcos(39)), {}, "packages"),
        (foreign(fcos(39)), {}, "preinstalled"),
    ],
)
def test_the_default(facts, variables, method):
    node = plan(facts, **variables)
    assert (node.blockers, node.method) == ([], method)


def test_prebuilt_layers_files_alone_and_reads_no_repository():
    node = plan(fcos(38))
    args = step(node, "driver.layer").operation
    assert args.cache_only
    assert [path.rpartition("/")[0] for path in args.packages] == [_paths.PACKAGE_DIR] * 5
    assert "driver.repositories" not in ids(node)
    build_container = package_files(node)[0].build_container
    assert build_container.image == "registry.fedoraproject.org/fedora:38"
    assert "/pub/archive/fedora/linux/releases/38/Everything/x86_64/os\n" in build_container.repositories
    assert not any("localpkg_gpgcheck=0" in attempt for attempt in build_container.attempts)


def test_a_module_is_never_shared_between_kernels_flavors_machines_or_distributions():
    def rocky(os_id="rocky"):
        return mutable(os_id, "9.6", "dnf", "5.14.0-570.el9.x86_64")

    def ubuntu(release):
        return mutable("ubuntu", release, "apt", "6.8.0-45-generic")

    nodes = [
        plan(fcos(39)),
        plan(fcos(38)),
        plan(fcos(39), gpu_checksums={"NVIDIA-Linux-x86_64-580.178.04.run": "0" * 64}),
        *(plan(ubuntu(name), gpu_driver_method="prebuilt", gpu_driver_builder="b") for name in ("22.04", "24.04")),
        plan(fcos(39), gpu_driver_flavor="proprietary"),
        plan(fcos(39), gpu_driver_branch=570),
        plan({**fcos(39), "architecture": "aarch64"}),
        *(plan(rocky(name), gpu_driver_method="prebuilt", gpu_driver_builder="b") for name in ("rocky", "almalinux")),
    ]
    drivers = [package_files(node)[0] for node in nodes]
    assert len({one.filename for one in drivers}) == len({one.build.filename for one in drivers}) == len(nodes)


def test_what_is_in_the_cache_is_not_built_and_needs_no_compiler():
    first = plan(el7(), gpu_driver_method="prebuilt")
    assert "gcc" in step(first, "build.packages").operation.tools.packages
    cached = Inputs(frozenset(package_file.filename for package_file in package_files(first)))
    second = plan(el7(), {"own": "There are no enabled repos."}, gpu_driver_method="prebuilt", inputs=cached)
    assert not {"build.packages", "driver.download", "driver.repositories"} & set(ids(second))


def test_a_prebuilt_driver_stays_and_is_built_again_for_a_new_kernel_at_its_version():
    facts = prebuilt(fcos(39), gpu_driver_version="560.35.03", gpu_driver_flavor="proprietary")
    assert "driver.layer" not in ids(plan(facts))
    facts["driver"].update(loaded=None, installed=None)
    assert str(plan(facts).driver) == "560.35.03 proprietary"


def test_what_the_controller_lacks_stops_the_run_only_where_it_is_needed():
    lacking = Inputs(obstacles={"toolkit": CollectionError("No gpgv.", "Install it.")})
    assert "No gpgv." in blocker(plan(fcos(39), inputs=lacking))
    assert ids(plan(fcos(44), inputs=lacking))
    assert "has no podman" in blocker(plan({**fcos(39), "has_podman": False}))


def test_a_bundle_that_lacks_a_file_names_it():
    names = [package_file.filename for package_file in package_files(plan(fcos(39)))]
    assert names[0] in blocker(plan(fcos(39), gpu_bundle="/b", inputs=Inputs(frozenset(names[1:]))))
    assert "build.packages" not in ids(plan(fcos(39), gpu_bundle="/b", inputs=Inputs(frozenset(names))))
    assert "a bundle has none" in blocker(plan_packages(fcos(39), gpu_bundle="/b"))


@pytest.mark.parametrize("method", ["packages", "prebuilt"])
def test_another_tools_driver_is_kept_and_the_run_says_so(method):
    node = plan(foreign(el7()), gpu_driver_method=method)
    assert not {"driver.packages", "driver.files"} & set(ids(node))
    assert "comes from another tool and stays" in node.notices[0]


def test_a_second_driver_never_comes_beside_the_first():
    container = {"gpu_driver_method": "container", "gpu_driver_image": IMAGE}
    assert "would clash" in blocker(plan(foreign(fcos()), **container))
    assert "uninstall.yml" in blocker(plan(with_driver(fcos()), **container))
    assert "uninstall.yml" in blocker(plan(with_driver(el7()), gpu_driver_method="prebuilt"))
    assert "it has no driver" in blocker(plan(el7(), gpu_driver_method="preinstalled"))


def test_secure_boot_needs_an_enrolled_certificate():
    facts = {**fcos(44), "secure_boot": True, "certificates": {"sha256": ["c" * 64], "key_ids": []}}
    assert "gpu_signing_key" in blocker(plan(facts))
    assert "mokutil --import" in blocker(plan(facts, inputs=SIGNER, **SIGNED))
    assert "with the method prebuilt" in blocker(plan_packages(facts, inputs=SIGNER, **SIGNED))
    for enrolled in ({"sha256": ["a" * 64], "key_ids": []}, {"sha256": [], "key_ids": ["b" * 40]}):
        assert "driver.layer" in ids(plan({**facts, "certificates": enrolled}, inputs=SIGNER, **SIGNED))


def test_a_new_signer_replaces_the_package_without_a_new_build():
    unsigned, signed = (package_files(plan(fcos(), **more))[0] for more in ({}, {"inputs": SIGNER, **SIGNED}))
    assert (unsigned.filename != signed.filename, unsigned.build == signed.build) == (True, True)
    assert "driver.layer" in ids(plan(prebuilt(fcos()), inputs=SIGNER, **SIGNED))
    assert "driver.layer" not in ids(plan(prebuilt(fcos(), inputs=SIGNER, **SIGNED), inputs=SIGNER, **SIGNED))


def test_a_guest_needs_the_licensed_archive():
    facts = {**fcos(44), "gpus": [gpu("1eb8", vgpu=True)]}
    assert "gpu_driver_run" in blocker(plan(facts))
    assert "is a vGPU" in blocker(plan(facts, gpu_driver_image="nvcr.io/nvidia/driver:580.178.04-rhel9"))
    assert "is a vGPU" in blocker(plan(facts, gpu_driver_run=GRID.replace("-grid", "")))
    assert any("gpu_vgpu_token" in notice for notice in plan(facts, gpu_driver_run=GRID).notices)
    node = plan(facts, gpu_driver_run=GRID, gpu_vgpu_token="/t.tok", inputs=Inputs(license_sha256="d"))
    assert str(node.driver) == "550.90.07 proprietary"
    assert step(node, "boot.license").operation == PutLicense("/t.tok")
    assert _paths.VGPU_UNIT in step(node, "boot.check").operation.units


def test_fabric_manager_has_the_drivers_version_whatever_the_method():
    for facts, method in ((fcos(44), "auto"), (fcos(44), "packages"), (el7(), "packages"), (foreign(el7()), "auto")):
        node = plan({**facts, "nvswitches": 6}, gpu_driver_method=method)
        assert [package_file.version for package_file in package_files(node) if package_file.name == FABRIC] == [
            node.driver.version
        ]
    theirs = {**foreign(el7()), "nvswitches": 6}
    assert "driver.deliver" not in ids(plan({**theirs, "fabric_manager": "550.90.07"}))
    assert "Fabric Manager 550.54.15 was installed in another way" in blocker(
        plan({**theirs, "fabric_manager": "550.54.15"})
    )


def test_a_container_gets_its_root_everywhere_and_a_new_image_a_reboot():
    facts = fcos(39, containerd="1.7.2")
    node = plan(facts, gpu_driver_image=IMAGE)
    assert step(node, "driver.layer").operation.require_module is None
    assert 'root = "/run/nvidia/driver"' in step(node, "toolkit.config").diffs[0]["after"]
    facts["files"] = {entry["path"]: entry for entry in step(node, "boot.files").operation.files}
    facts["packages"], facts["modules"] = dict.fromkeys(pins.TOOLKIT_PACKAGES, "1.20.0"), ["nvidia"]
    facts["driver"].update(in_container=True, loaded={"version": "560.35.03", "flavor": "proprietary"})
    assert not plan(facts).reboots
    assert plan(facts, gpu_driver_image=IMAGE.replace("560.35.03", "570.144")).reboots


def test_an_image_must_suit_the_gpu_and_show_its_version():
    assert "only up to branch 580" in blocker(plan(fcos(39, [V100]), gpu_driver_image="r.example/driver:595.91.07"))
    assert "gpu_driver_version" in blocker(plan(fcos(), gpu_driver_image="r.example/driver:latest"))
