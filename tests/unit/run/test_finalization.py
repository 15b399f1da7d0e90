"""OSTree finishes a deployment during the shutdown. If that fails, the node boots the old one as if nothing had."""

import pytest
from in_process.journeys import change, serving


@pytest.mark.parametrize(
    ("playbook", "variables", "result"),
    [
        ("site", change("fcos-prebuilt"), "proved"),
        ("site", {"gpu_host_layer": "absent", "gpu_drain": True}, "removed"),
        ("uninstall", {"gpu_drain": True}, "uninstalled"),
    ],
    ids=["upgrade", "removal", "uninstall"],
)
def test_a_deployment_that_was_not_booted_is_a_failure_that_the_next_run_mends(playbook, variables, result):
    world = serving("fcos-prebuilt")
    packages, world.host.can_finalize = dict(world.host.facts["packages"]), False
    assert "ostree-finalize-staged" in world.run(playbook, **variables).expect("failed").output
    assert world.host.facts["packages"] == packages
    world.host.can_finalize = True
    world.run(playbook, **variables).expect(result)
    assert world.host.facts["packages"] != packages
