"""Installing for another kernel and other GPUs than the host has, as the builder of an image must."""

from dataclasses import replace

import pytest
from samples import EL7_KERNEL, _answer, el7, headers, observe, with_driver, world

from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import Blocker
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.host_operations import Reboot
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.module_calls import AwaitUnits, BuildWithDkms
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.step import any_does
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.target import Target
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan import requirements
from ansible_collections.gpuready.k8s.plugins.plugin_utils._platforms.registry import life_cycle_of

OTHER_KERNEL, K80, B200 = "3.10.0-1160.99.1.el7.x86_64", "102d", "2901"


def installing(facts, device_id):
    host = replace(observe(facts), other_target=Target(OTHER_KERNEL, el7(gpus=[device_id])["gpus"]))
    published = world(facts)
    published["own"] += headers(OTHER_KERNEL)
    host.survey = _answer(requirements.question(host), published)
    return life_cycle_of(facts).install(host, requirements.assess(host))


@pytest.mark.parametrize("builder", [el7(gpus=[]), with_driver(el7())], ids=["without a GPU", "with its own driver"])
def test_the_driver_is_for_the_targets_gpu_and_kernel_and_nothing_is_activated(builder):
    packages = installing(builder, K80)
    assert packages.driver.branch == 470
    assert {step.operation.kernel for step in packages.steps if step.does(BuildWithDkms)} == {OTHER_KERNEL}
    assert f"kernel-devel-{OTHER_KERNEL}" in str(packages.steps)
    assert EL7_KERNEL not in str(packages.steps)
    assert not any_does(packages.steps, Reboot | AwaitUnits)


def test_a_target_that_no_driver_serves_is_refused_whatever_the_host_has():
    with pytest.raises(Blocker, match=r"No driver serves .*B200"):
        installing(el7(), B200)
