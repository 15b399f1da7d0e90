import pytest
import samples
import tomllib

from ansible_collections.gpuready.k8s.plugins.module_utils._runtime.runtimes import RUNTIMES
from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.requirements import Requirements
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan import runtime

NOTHING = Requirements(None, None, reboot=False)
GLIBC = "/lib64/libc.so.6: version `GLIBC_2.27' not found"


def node(root, name, version):
    observed = RUNTIMES[name].observe(str(root), version=version)
    return {**samples.el7(), "runtime": {**observed, "running": True}}


def step(plan, step_id):
    return next((found for found in plan.steps if found.id == step_id), None)


@pytest.mark.parametrize("management_pods", [False, True])
@pytest.mark.parametrize(
    ("name", "version", "profile"),
    [
        ("containerd", "1.6.20", "handler"),
        ("containerd", "1.7.2", "cdi-compat"),
        ("containerd", "2.1.4", "cdi"),
        ("crio", "1.16.6", "mounts"),
        ("crio", "1.24.6", "handler"),
        ("crio", "1.25.0", "cdi-compat"),
        ("crio", "1.30.0", "cdi"),
        ("docker", "20.10.27", "mounts"),
    ],
)
def test_management_pods_add_the_handler_and_keep_the_profile(tmp_path, name, version, profile, management_pods):
    plan = runtime.plan(node(tmp_path, name, version), NOTHING, management_pods)
    cdi_alone = "cdi" in profile and not management_pods
    assert plan.profile == profile
    toolkit = tomllib.loads(step(plan, "toolkit.config").diffs[0]["after"])
    assert toolkit["accept-nvidia-visible-devices-as-volume-mounts"] is not cdi_alone
    assert toolkit["accept-nvidia-visible-devices-envvar-when-unprivileged"] is False
    assert toolkit["nvidia-container-runtime"]["mode"] == ("legacy" if version == "1.16.6" else "jit-cdi")
    if "cdi" in profile and management_pods:
        assert step(plan, "runtime.config").operation.handler == "always"


def test_a_program_that_needs_a_newer_glibc_blocks_only_where_it_is_used(tmp_path):
    facts = {**node(tmp_path, "crio", "1.34.3"), "toolkit_faults": {"/usr/bin/nvidia-container-runtime": GLIBC}}
    assert runtime.plan(facts, NOTHING).profile == "cdi"
    with pytest.raises(CollectionError, match=r"needs glibc 2\.27"):
        runtime.plan(facts, NOTHING, management_pods=True)
    assert runtime.plan(facts, Requirements(None, "1.20.0", reboot=False), management_pods=True).profile == "cdi"
