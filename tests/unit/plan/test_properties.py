"""Whatever the node, its history and the variables: applying a plan leaves an empty one."""

import random

import pytest
from in_process.world import World, kill
from samples import H100, K80, T4, V100, el7, fcos

from ansible_collections.gpuready.k8s.plugins.module_utils._paths import BOOT_SCRIPT, TOOLKIT_CONFIG

CHOICES = {
    "gpu_toolkit_version": [None, "1.20.0", "1.20.1"],
    "gpu_dcgm_exporter": [False, False, True],
    "gpu_driver_branch": [None, None, 470, 535, 550, 560, 580],
    "gpu_driver_flavor": [None, None, None, "open", "proprietary"],
}
DRIFTS = [
    lambda facts: None,
    lambda facts: facts["files"].pop(TOOLKIT_CONFIG, None),
    lambda facts: facts["files"].update({BOOT_SCRIPT: {"content": "exit 0\n", "mode": "0644"}}),
    lambda facts: facts["runtime"]["files"].update({facts["runtime"]["config_path"]: "version = 2\n# rewritten\n"}),
    lambda facts: facts["driver"].update(missing_device_nodes=["/dev/nvidia-uvm"]),
]


def some_node(chance):
    gpus = [chance.choice([T4, T4, V100, K80, H100])] * chance.randint(1, 2)
    facts = fcos(gpus=gpus) if chance.random() < 0.5 else el7(chance.choice(["rhel", "centos"]), gpus)
    facts["runtime"]["version"] = chance.choice(["1.4.4", "1.6.20", "1.7.2", "1.7.24"])
    facts["modules"] = chance.choice([[], ["nouveau"]])
    return facts


def some_plan(chance, world):
    """Variables that the node can have, with the ids of their steps."""
    for _ in range(200):
        variables = {name: chance.choice(values) for name, values in CHOICES.items()}
        if (node := world.run(check=True, **variables).node())["result"] != "blocked":
            return variables, [step["id"] for step in node["steps"]]
    raise AssertionError(f"nothing can be planned for {world.host.facts}")


@pytest.mark.parametrize("method", ["auto", "packages", "prebuilt"])
@pytest.mark.parametrize("seed", range(8))
def test_applying_a_plan_leaves_an_empty_plan(seed, method):
    chance = random.Random(f"{seed} {method}")
    world = World(some_node(chance), gpu_driver_method=method)
    for _ in range(4):
        variables, steps = some_plan(chance, world)
        if steps and chance.random() < 0.5:
            world.run(faults={chance.choice(steps): kill}, **variables)
        wanted = world.run(**variables).expect("proved").node()["driver"]
        assert world.run(**variables).expect("proved").taken == []
        assert world.host.facts["driver"]["loaded"] == {"version": wanted["version"], "flavor": wanted["flavor"]}
        chance.choice(DRIFTS)(world.host.facts)
