"""What becomes of nodes, caches and bundles that have a driver package by the first recipe."""

from dataclasses import replace
from fnmatch import fnmatch

import pytest
from samples import blocker, el7, fcos, ids, plan, step, with_driver

from ansible_collections.gpuready.k8s.plugins.module_utils._journal.packages import file_pattern
from ansible_collections.gpuready.k8s.plugins.module_utils._versions import OWN_DRIVER
from ansible_collections.gpuready.k8s.plugins.plugin_utils._data import pins
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.supply import RECIPE, Certificate, Inputs

V = "550.163.01"
PREBUILT = {"gpu_driver_method": "prebuilt"}
SIGNED = {
    "gpu_signing_key": "/k.pem",
    "gpu_signing_certificate": "/c.der",
    "inputs": Inputs(certificate=Certificate("CN=ours", "a" * 64, "b" * 40)),
}
OWN_ARCHIVE = {"gpu_driver_run": f"/srv/NVIDIA-Linux-x86_64-{V}.run"}


def delivered(facts, **variables):
    return step(plan(facts, **PREBUILT, **variables), "driver.deliver").operation.package_files


def by_first_recipe(package_file):
    return replace(package_file, release=package_file.release.replace(f".{RECIPE}.", "."))


def serving(facts, package_file):
    packages = {**dict.fromkeys(pins.TOOLKIT_PACKAGES, "1.20.0"), OWN_DRIVER: V}
    facts = with_driver(facts, V, package_file.build.flavor)
    if facts["ostree"]:
        facts["ostree"]["booted"]["local_packages"] = [package_file.filename.removesuffix(".rpm")]
    return {**facts, "packages": packages, "prebuilt_release": package_file.release}


def notices(facts, **variables):
    return " ".join(notice for notice in plan(facts, **PREBUILT, **variables).notices if " lacks " in notice)


def at_hand(*names):
    return Inputs(frozenset(names))


@pytest.fixture
def package_files():
    return delivered(fcos(39), gpu_driver_version=V)


def test_a_cache_does_not_serve_it_but_its_modules_need_no_new_build(package_files):
    new, *toolkit = package_files
    cache = at_hand(by_first_recipe(new).filename, new.build.filename, *(one.filename for one in toolkit))
    obtain = step(plan(fcos(39), **PREBUILT, gpu_driver_version=V, inputs=cache), "build.packages")
    assert [one.filename for one in obtain.operation.package_files] == [new.filename] != [by_first_recipe(new).filename]
    assert "compiling" not in obtain.summary


@pytest.mark.parametrize("system", [fcos, el7])
@pytest.mark.parametrize("variables", [{}, SIGNED, OWN_ARCHIVE], ids=["plain", "signed", "own archive"])
def test_a_working_node_keeps_it_until_asked_and_then_keeps_its_version(system, variables):
    new = delivered(system(), gpu_driver_version=V, **variables)[0]
    old = serving(system(), by_first_recipe(new))
    assert ids(plan(old, **PREBUILT, **variables)) == ids(plan(serving(system(), new), **PREBUILT, **variables))
    assert "driver.deliver" not in ids(plan(old, **PREBUILT, **variables))
    assert "gpu_driver_repackage: true" in notices(old, **variables)

    asked = {**variables, "gpu_driver_repackage": True}
    assert (delivered(old, **asked), notices(old, **asked)) == ([new], "")
    assert "driver.deliver" not in ids(plan(serving(system(), new), **PREBUILT, **asked))
    assert notices(serving(system(), new), **variables) == ""


def test_a_bundle_serves_it_only_for_want_of_a_newer_one(package_files):
    new, *toolkit = package_files
    old, variables = by_first_recipe(new), {"gpu_bundle": "/srv/bundle", "gpu_driver_version": V}
    first = at_hand(old.filename, *(one.filename for one in toolkit))
    assert delivered(fcos(39), inputs=first, **variables)[0] == old
    assert "Run bundle.yml again" in notices(fcos(39), inputs=first, **variables)
    assert new.filename in blocker(plan(fcos(39), **PREBUILT, inputs=first, gpu_driver_repackage=True, **variables))

    both = at_hand(*first.at_hand, new.filename)
    assert (delivered(fcos(39), inputs=both, **variables)[0], notices(fcos(39), inputs=both, **variables)) == (new, "")


@pytest.mark.parametrize("kind", ["rpm", "deb"])
def test_a_rollback_tells_the_two_files_on_a_node_apart(package_files, kind):
    both = [replace(one, kind=kind) for one in (package_files[0], by_first_recipe(package_files[0]))]
    for wanted in both:
        pattern = file_pattern(wanted.name, f"{wanted.version}-{wanted.release}")
        assert [one for one in both if fnmatch(one.node_path, pattern)] == [wanted]
