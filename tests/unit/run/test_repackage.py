"""Whole runs on a proved node whose driver package is by the first recipe."""

from pathlib import Path

import pytest
from in_process.world import World
from samples import el7, fcos

from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.supply import RECIPE
from ansible_collections.gpuready.k8s.plugins.plugin_utils._supply import bundle


def has_todays_recipe(world):
    return f".{RECIPE}." in world.host.facts["prebuilt_release"]


@pytest.fixture(params=[fcos, el7])
def world(request, tmp_path):
    """It was set up from a bundle of that time, and now has the internet."""
    pattern = World(request.param(), gpu_driver_method="prebuilt")
    world = pattern.copy()
    pattern.run().expect("proved")
    world.cache = {name.replace(f".{RECIPE}.unsigned.", ".unsigned.") for name in pattern.cache}
    bundle.add(str(tmp_path), dict.fromkeys(world.cache, Path(__file__)), [])
    world.run(gpu_bundle=str(tmp_path)).expect("proved")
    assert not has_todays_recipe(world)
    world.cluster.add_pod("gpu-0", "job", gpus=1)
    return world


def test_it_is_left_alone_even_where_a_drain_is_allowed(world):
    run = world.run(gpu_drain=True).expect("proved")
    assert (run.steps(), run.is_changed) == ([], False)
    assert "gpu_driver_repackage" in run.output


def test_a_new_package_needs_consent_to_drain_and_comes_once(world):
    world.run(gpu_driver_repackage=True).expect("blocked")
    world.run(gpu_driver_repackage=True, gpu_drain=True).expect("proved")
    assert has_todays_recipe(world)
    assert world.run(gpu_driver_repackage=True, gpu_drain=True).expect("proved").steps() == []
