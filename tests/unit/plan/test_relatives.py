"""Oracle Linux and CentOS Stream, and any other row of the platform table."""

from dataclasses import replace

import pytest
from in_process.journeys import ROCKY
from in_process.world import World
from samples import blocker, container_of, headers, ids, mutable, observe, plan, step, with_driver

from ansible_collections.gpuready.k8s.plugins.plugin_utils._data import platforms

UEK7, UEK8 = "5.15.0-205.149.5.1.el9uek.x86_64", "6.12.0-1.23.3.2.el9uek.x86_64"
ORACLE = "container-registry.oracle.com/os/oraclelinux:9"
SYSTEMS = [
    ("ol", "9.4", "5.14.0-427.13.1.el9_4.x86_64", "kernel-devel", ORACLE),
    ("ol", "9.4", UEK7, "kernel-uek-devel", ORACLE),
    ("centos", "9", "5.14.0-503.el9.x86_64", "kernel-devel", "quay.io/centos/centos:stream9"),
    ("centos", "10", "6.12.0-55.el10.x86_64", "kernel-devel", "quay.io/centos/centos:stream10"),
]


def published(kernel, name="kernel-devel"):
    return {**ROCKY, "own": [*ROCKY["own"], *headers(kernel, [name])]}


@pytest.mark.parametrize(("os_id", "version", "kernel", "name", "image"), SYSTEMS)
def test_it_gets_its_own_headers_its_releases_repositories_and_its_own_image(os_id, version, kernel, name, image):
    facts = mutable(os_id, version, "dnf", kernel)
    node = plan(facts, published(kernel, name))
    assert f"{name}-{kernel}" in step(node, "driver.packages").operation.packages
    assert f"/rhel{version.partition('.')[0]}/x86_64" in str(step(node, "driver.repositories").operation.files)
    assert f"{name} for the running kernel {kernel}" in blocker(plan(facts, ROCKY))
    container = container_of(observe(facts), kernel)
    assert container.image == image
    assert f" {name}-{kernel} " in container.attempts[1]
    assert ("--enablerepo=ol9_UEKR7" in container.attempts[1]) == (kernel == UEK7)


@pytest.mark.parametrize("method", ["packages", "prebuilt"])
@pytest.mark.parametrize(("os_id", "version", "kernel", "name"), [system[:4] for system in SYSTEMS])
def test_it_is_installed_upgraded_and_uninstalled(os_id, version, kernel, name, method):
    world = World(mutable(os_id, version, "dnf", kernel), published=published(kernel, name), gpu_driver_method=method)
    world.run(gpu_driver_branch=570).expect("proved")
    world.run(gpu_driver_branch=580, gpu_drain=True).expect("proved")
    assert not world.run().expect("proved").is_changed
    world.run("uninstall").expect("uninstalled")
    assert not world.host.facts["driver"]["installed"]


def test_a_uek_that_needs_another_compiler_is_refused_unless_it_has_a_driver():
    facts = mutable("ol", "9.6", "dnf", UEK8)
    assert "gcc-toolset" in blocker(plan(facts, published(UEK8, "kernel-uek-devel")))
    assert "driver.packages" not in ids(plan(with_driver(facts), ROCKY))


def test_a_new_row_needs_nothing_else(monkeypatch):
    (stream,) = (row for row in platforms.PLATFORMS if row.name == "CentOS Stream")
    row = replace(stream, name="Example Linux", os_ids=("example",), build_image="example:{release}")
    monkeypatch.setattr(platforms, "PLATFORMS", (*platforms.PLATFORMS, row))
    kernel = SYSTEMS[0][2]
    facts = mutable("example", "9.1", "dnf", kernel)
    assert "driver.packages" in ids(plan(facts, published(kernel)))
    node = plan(facts, published(kernel), gpu_driver_method="prebuilt", gpu_driver_builder="localhost")
    assert step(node, "build.packages").summary.endswith("in example:9")
