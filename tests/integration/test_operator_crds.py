"""What the real API server keeps of our ClusterPolicy, under each release's own CRD."""

import json

import pytest
import yaml
from operator_samples import VERSIONS, by_helm, given_values, mig_for, plan_with, spec_of
from samples import H100, el7, fcos

from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster import documents
from ansible_collections.gpuready.k8s.plugins.plugin_utils._data.pins import TOOLKIT_CVES
from lab.operator.helpers import NO_DATA

pytestmark = [pytest.mark.lab, pytest.mark.skipif(bool(NO_DATA), reason=str(NO_DATA))]
LAB_NODES = ("cpu",)
CRD = "crd/clusterpolicies.nvidia.com"
KEEP_TOOLKIT = {"gpu_operator_manages": "toolkit", "gpu_accept_cves": list(TOOLKIT_CVES), "gpu_time_slices": 2}
EVERYTHING = {"gpu_image_registry": "mirror:5000", "gpu_image_pull_secrets": "login", "gpu_dcgm_exporter": True}


def stored(lab, policy):
    arguments = ("create", "--filename=-", "--dry-run=server", "--validate=false", "--output=json")
    return json.loads(lab.kubectl(*arguments, input=json.dumps(policy)))["spec"]


@pytest.mark.parametrize("version", VERSIONS)
def test_no_field_is_pruned(lab, shared_data, version):
    lab.kubectl("delete", CRD, "--ignore-not-found")
    lab.kubectl("create", "--filename", shared_data / f"operator/clusterpolicy-crd-v{version}.yaml")
    lab.await_definition(CRD)
    chart = ("gpu-operator", "--repo", lab.operator.charts_url, "--version", f"v{version}", "--values=-")
    mixed = [(fcos(gpus=[H100]), mig_for(version)), (el7(), KEEP_TOOLKIT)]
    for run in (
        plan_with(by_helm(shared_data, version), fcos(containerd="1.7.2")),
        plan_with(by_helm(shared_data, version, on_okd=True, on_openshift=True), *mixed, **EVERYTHING),
    ):
        rendered = yaml.safe_load_all(lab.operator.helm("template", *chart, input=json.dumps(given_values(run))))
        (policy,) = (item for item in rendered if item and item["kind"] == "ClusterPolicy")
        assert documents.lacking(stored(lab, policy), spec_of(run)) == []

    policy["spec"]["driver"]["unheardOf"] = True
    assert "unheardOf" not in stored(lab, policy)["driver"], "this server prunes nothing"
