"""NVIDIA's archive does not arrive whole, or its module does not build or load, under the method prebuilt."""

import pytest
from playbook import is_cordoned, loaded_driver

from lab.distro.runfile import BROKEN

pytestmark = pytest.mark.lab
NODE = "fcos39"
LAB_NODES = (NODE,)


def test_a_damaged_download_is_not_kept(lab, scenario):
    variables = scenario.other_driver(NODE)
    for kind, words in (("down", "503"), ("truncated", ".run"), ("corrupt", "SHA-256")):
        with lab.faults.downloads(f"{variables['gpu_driver_version']}.run", kind):
            assert words in scenario.fails_before_the_drain(NODE, **variables)
    scenario.recover(NODE, **variables)


def test_a_module_that_does_not_build(scenario):
    variables = scenario.other_driver(NODE)
    assert "does not compile" in scenario.fails_before_the_drain(NODE, **variables | {"gpu_driver_version": BROKEN})
    scenario.recover(NODE, **variables)


def test_a_module_that_does_not_load(lab, scenario):
    variables, before = scenario.other_driver(NODE), loaded_driver(lab, NODE)
    with scenario.switched(NODE, "refused-driver", variables["gpu_driver_version"]):
        assert scenario.fail(NODE, **variables)["rollback"]["result"] == "proved"
    assert (loaded_driver(lab, NODE), is_cordoned(lab, NODE)) == (before, False)
    scenario.recover(NODE, **variables)
