"""image.yml on a system whose packages change in place, and the nodes that boot the result."""

import pytest
from in_process.journeys import JOURNEYS, UBUNTU
from in_process.world import World
from samples import B200, K80, T4, as_image, el7, gpu, mutable

from ansible_collections.gpuready.k8s.plugins.module_utils._paths import PERSISTENCE_LINK
from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster.nodes import PROFILE_LABEL
from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError

MUTABLE = ("rhel7-packages", "centos7-prebuilt", "rocky-packages", "rocky-prebuilt", "ubuntu-packages")


def builder(name="ubuntu-packages", **changes):
    facts, published, variables, _ = JOURNEYS[name]
    return World(as_image(facts, **changes), published=published, gpu_target_gpus="T4", **variables)


def launched(world, device_id=T4):
    """The world with a node that has booted the image."""
    facts = world.host.facts
    facts.update(image=None, gpus=[gpu(device_id)], kubelet_running=True)
    facts["runtime"].update(running=True, config_in_use=True)
    world.host.reboot(into_deployment=False)
    return world


def set_up(world):
    """A cached build spares the compiler and its repositories. The fake host does not show the daemon's unit."""
    facts = world.host.facts
    files = {path: state for path, state in facts["files"].items() if path != PERSISTENCE_LINK and "vault" not in path}
    return (
        facts["driver"]["installed"],
        {name: one for name, one in facts["packages"].items() if "nvidia" in name},
        files,
    )


def entry(run):
    return run.report["nodes"][0]


@pytest.mark.parametrize("name", MUTABLE)
def test_an_image_gets_all_that_a_node_would_and_nothing_is_started(name):
    world = builder(name)
    world.cluster.send = None
    run = world.run("image").expect("prepared")
    assert {step["disruption"] for step in entry(run)["steps"]} == {"none"}
    assert (world.host.reboots, world.host.facts["driver"]["loaded"], world.host.facts["lock"]) == (0, None, None)
    assert not world.host.facts["journal"]["open"]
    assert entry(run)["gpus"] == {"T4": 1}
    assert not world.run("image").expect("prepared").taken


@pytest.mark.parametrize("name", MUTABLE)
def test_a_node_from_it_is_only_proved_and_can_be_upgraded(name):
    world = builder(name)
    labels = entry(world.run("image").expect("prepared"))["labels"]
    run = launched(world).run().expect("proved")
    steps = {step["id"]: step for step in entry(run)["steps"]}
    assert [one for one, step in steps.items() if step["phase"] == "activate"] == ["labels.node"]
    assert all(f"{key}={value}" in steps["labels.node"]["summary"] for key, value in labels.items())
    assert world.host.reboots == 1, "the first boot is the only one"
    before = world.host.facts["driver"]["loaded"]
    world.run(**JOURNEYS[name][3], gpu_drain=True).expect("proved")
    assert world.host.facts["driver"]["loaded"] != before


@pytest.mark.parametrize("name", MUTABLE)
def test_a_failure_at_any_step_fails_the_build_and_the_next_run_finishes_it(name):
    def fail(take):
        raise CollectionError("The disk is full.")

    whole = builder(name)
    for _, step_id in whole.run("image").taken:
        world = builder(name)
        run = world.run("image", faults={step_id: fail})
        assert run.status, step_id
        world.run("image").expect("prepared")
        assert world.host.reboots == 0
        assert set_up(world) == set_up(whole), step_id


@pytest.mark.parametrize(
    ("playbook", "variables", "result"), [("uninstall", {}, "uninstalled"), ("site", {"gpu_time_slices": 2}, "proved")]
)
def test_the_label_that_a_node_has_registered_with_can_go(playbook, variables, result):
    world = builder()
    labels = entry(world.run("image"))["labels"]
    launched(world).cluster._patch_node(world.cluster.node("gpu-0"), {"metadata": {"labels": labels}}, "kubelet", False)
    world.run().expect("proved")
    world.run(playbook, gpu_drain=True, **variables).expect(result)
    assert world.cluster.node("gpu-0")["metadata"]["labels"].get(PROFILE_LABEL) != labels[PROFILE_LABEL]


def test_an_image_that_lacks_the_module_fails():
    def lose_module(take):
        world.host.facts["driver"]["installed"] = None
        take()

    world = builder()
    run = world.run("image", faults={"image.seal": lose_module}).expect("failed")
    assert "no NVIDIA module" in run.output
    assert world.host.facts["journal"]["open"]


def test_check_mode_changes_nothing():
    world = builder()
    assert not world.run("image", check=True).expect("planned").taken


def test_the_driver_is_for_the_named_gpus():
    world = World(as_image(el7()), gpu_target_gpus=["T4", f"10de:{K80}"])
    assert entry(world.run("image").expect("prepared"))["driver"]["branch"] == "470"
    assert "No driver serves B200" in World(as_image(el7()), gpu_target_gpus=f"10de:{B200}").run("image").output


def test_a_board_with_switches_gets_fabric_manager():
    world = builder("rocky-prebuilt")
    world.run("image", gpu_target_gpus="H100, NVSwitch").expect("prepared")
    assert "gpuready-nvidia-fabricmanager" in world.host.facts["packages"]


def test_a_node_with_another_gpu_is_told_why_its_driver_changes():
    world = World(as_image(el7()), gpu_target_gpus="T4")
    world.run("image").expect("prepared")
    launched(world, K80).host.facts["driver"]["loaded"] = None
    run = world.run(check=True)
    assert "K80 (Kepler, 10de:102d) is served only up to branch 470" in entry(run)["reasons"]["driver"]


@pytest.mark.parametrize(
    ("changes", "variables", "words"),
    [
        ({}, {"gpu_target_gpus": None}, "gpu_target_gpus is not set"),
        ({}, {"gpu_target_gpus": "T5"}, "gpu_target_gpus has 'T5', which is neither"),
        ({"has_been_node": True}, {}, "kubelet has run on it"),
        ({}, {"gpu_driver_method": "container", "gpu_driver_image": "a/b:1"}, "gains nothing from an image"),
        ({}, {"gpu_cluster_mode": "operator", "gpu_operator_manages": "toolkit"}, "gpu_operator_manages leaves"),
    ],
)
def test_what_is_refused(changes, variables, words):
    run = builder(**changes).run("image", **variables).expect("blocked")
    assert words in run.output
    assert not run.taken


def test_what_belongs_to_a_node_stays_out(tmp_path):
    world = builder()
    run = world.run("image", gpu_mig_layout="1g.10gb", gpu_vgpu_token=str(tmp_path / "t.tok")).expect("prepared")
    assert "The image has no MIG layout" in run.output
    assert "token stays out of the image" in run.output
    assert "mig" not in str(entry(run)["labels"])


def test_an_image_without_a_runtime_expects_one_with_cdi():
    facts = {**mutable("ubuntu", "22.04", "apt", "6.8.0-60-generic"), "runtime": None}
    run = World(as_image(facts), published=UBUNTU, gpu_target_gpus="T4").run("image", check=True)
    assert entry(run)["labels"]["gpuready.k8s/device-plugin"] == "cdi-compat-x86-64"
    assert "neither containerd nor CRI-O" in run.output


def test_the_owners_signing_key_is_named():
    run = builder(dkms_keys=["/var/lib/dkms/mok.key"]).run("image").expect("prepared")
    assert "will have the private key /var/lib/dkms/mok.key" in run.output
