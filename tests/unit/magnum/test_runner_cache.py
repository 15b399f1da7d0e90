"""A kernel's driver is compiled once, however many visits its nodes arrive in."""

import os
import subprocess

import pytest
from in_process.journeys import JOURNEYS
from in_process.world import World
from samples import fcos

from ansible_collections.gpuready.k8s.plugins.plugin_utils._in_cluster import cache, variables


def for_the_run(**given):
    found = variables.for_the_run(given, "config", "/work", "own")
    return {name: found[name] for name in (*given, "gpu_prefer_prebuilt", "gpu_never_upgrade")}


@pytest.mark.parametrize("system", [JOURNEYS["ubuntu-packages"][:2], JOURNEYS["rocky-packages"][:2], (fcos(44), None)])
def test_the_second_node_of_a_kernel_causes_no_compile(system):
    first, second = (World(system[0], published=system[1], **for_the_run()) for _ in range(2))
    second.cache = first.cache
    for world in (first, second):
        assert world.run().expect("proved").node()["driver_method"] == "prebuilt"
    assert (first.compilers, second.compilers) == (["gpu-0"], [])


@pytest.mark.parametrize("given", [{"gpu_prefer_prebuilt": False}, {"gpu_driver_method": "packages"}])
def test_the_distributions_packages_can_still_be_had(given):
    facts, published = JOURNEYS["ubuntu-packages"][:2]
    run = World(facts, published=published, **for_the_run(**given)).run()
    assert run.expect("proved").node()["driver_method"] == "packages"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_the_folder_is_the_pods_alone_and_loses_what_is_old_or_unfinished(tmp_path):
    folder = tmp_path / "the runner's/cache"
    (folder / ".work-1").mkdir(parents=True)
    for name in ("old.rpm", "new.rpm", ".new.rpm.part"):
        (folder / name).touch()
    os.utime(folder / "old.rpm", (0, 0))
    (folder / "link").symlink_to(tmp_path)
    subprocess.run(["sh", "-c", cache.SCRIPT, "sh", folder], check=True)
    assert {path.name: path.lstat().st_uid for path in folder.iterdir()} == {"new.rpm": 1000, "link": 1000}
    assert (folder.stat().st_uid, folder.parent.stat().st_mode & 0o777, tmp_path.stat().st_uid) == (1000, 0o700, 0)
