"""magnum.yml on nodes of the Heat driver, as a cluster grows. The scenario `magnum` has the first run in detail."""

import pytest
import yaml
from playbook import OLDEST, ROOT, Site, boots, fingerprint, read_until, run_pod, sh

from lab.nodes import NODES

pytestmark = [pytest.mark.lab, pytest.mark.slow]
LAB_NODES = ["heat-cpu", "heat1", "heat2"]
CPU, FIRST, SECOND = (NODES[name].hostname for name in LAB_NODES)


@pytest.fixture
def hook(lab, tmp_path_factory):
    """A user who has a cluster's name and OpenStack credentials."""
    variables = yaml.safe_load(lab.layout.inventory.read_text())["gpu_nodes"]["vars"]
    folder = tmp_path_factory.getbasetemp() / "magnum-user"
    folder.mkdir(exist_ok=True)
    site = Site(None, folder, playbook=ROOT / "magnum.yml")
    site.environment |= variables.pop("magnum_environment")
    del variables["gpu_kubeconfig"]

    def run(*names, ansible=site.ansible, growing_to=None, **more):
        lab.resize(*names)
        site.ansible = ansible
        process = site.start("-vvvv", **variables, **more)
        if growing_to:
            read_until(process, "PLAY [Observe and plan]")
            lab.resize(*growing_to)
        return site.finish(process)

    return run


def test_a_cluster_without_a_gpu_is_a_failure(hook):
    run = hook("heat-cpu")
    assert run.status and run.results == {CPU: "no-gpu"}, run
    assert f"There are no GPU nodes in the cluster gpuready-lab-ca: there is no NVIDIA device in {CPU}" in run.output


def test_a_resize_that_magnum_shows_late_is_not_missed(hook):
    run = hook("heat-cpu", growing_to=LAB_NODES)
    assert run.status and "Magnum has added nodes to default-worker since this run began" in run.output, run


def test_after_a_resize_only_the_new_node_changes(lab, hook):
    hook("heat-cpu", "heat1", ansible=OLDEST).expect(**{CPU: "no-gpu", FIRST: "proved"})
    before = fingerprint(lab, "heat1"), boots(lab, "heat1")
    run = hook(*LAB_NODES).expect(**{CPU: "no-gpu", FIRST: "proved", SECOND: "proved"})
    assert run.nodes[SECOND]["driver_method"] == "prebuilt"
    assert not run.steps(FIRST) and not run.report["cluster_steps"]
    assert (fingerprint(lab, "heat1"), boots(lab, "heat1")) == before
    assert "Test PASSED" in run_pod(lab, "heat2", gpus=1)
    assert sh(lab, "heat2", '. /etc/sysconfig/heat-params; echo "$TRUSTEE_PASSWORD"') not in run.output
    assert lab.cloud.requests("POST /v1/certificates") == 1
