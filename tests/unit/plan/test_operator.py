import json

import pytest
import yaml
from operator_samples import (
    OPERANDS,
    VERSIONS,
    adopted,
    by_helm,
    given_values,
    gpu_member,
    mig_for,
    operand,
    plan_with,
    rhcos,
    run_blocker,
    spec_of,
)
from samples import H100, K80, V100, blocker, el7, fcos, ids, step, with_driver

from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster import documents
from ansible_collections.gpuready.k8s.plugins.plugin_utils._data.pins import TOOLKIT_CVES
from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.cluster_operations import HoldOperands
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.node_operations import StopPlugin
from ansible_collections.gpuready.k8s.plugins.plugin_utils._operator import target
from ansible_collections.gpuready.k8s.plugins.plugin_utils._operator.model import Catalog, Installation, OperatorState
from ansible_collections.gpuready.k8s.plugins.plugin_utils._settings.load import load

ALL_CVES = list(TOOLKIT_CVES)
KEEP_BOTH = {"gpu_operator_manages": "driver-and-toolkit", "gpu_accept_cves": ALL_CVES}
KEEP_TOOLKIT = {"gpu_operator_manages": "toolkit", "gpu_accept_cves": ALL_CVES}
# The chart's own values.yaml has no default for these. Its templates read the first three, and its subchart the rest.
UNLISTED = {
    ("validator", "cuda", "env"),
    ("dcgm", "imagePullSecrets"),
    ("dcgmExporter", "imagePullSecrets"),
    ("node-feature-discovery", "master", "tolerations"),
    ("node-feature-discovery", "gc", "tolerations"),
}
CATALOG = Catalog("certified-operators", "openshift-marketplace", {"1.11.1": "v1.11", "23.9.2": "v23.9"})


@pytest.fixture
def helm(shared_data):
    return lambda version="26.7.0", **more: by_helm(shared_data, version, **more)


def chosen(found, **variables):
    return target.choose(load(variables, variables.get)[0], found)


def strategy(spec):
    return documents.variable(spec["devicePlugin"], "DEVICE_LIST_STRATEGY")


@pytest.mark.parametrize(
    ("kubernetes", "version"),
    [("v1.22.3", "23.9.2"), ("v1.29.9+k3s1", "23.9.2"), ("v1.31.0", "26.7.0"), ("v1.40", "26.7.0")],
)
def test_the_default_version_follows_kubernetes(kubernetes, version):
    assert chosen(OperatorState(kubernetes)) == Installation("helm", "gpuready", version)


def test_a_catalog_is_preferred_and_limits_the_versions():
    found = OperatorState("v1.31.0", catalog=CATALOG)
    assert chosen(found) == Installation("olm", "gpuready", "23.9.2")
    assert chosen(found, gpu_operator_source="Helm").source == "helm"
    with pytest.raises(CollectionError, match=r"Choose from 1\.11\.1, 23\.9\.2"):
        chosen(found, gpu_operator_version="v26.7.0")
    with pytest.raises(CollectionError, match="No catalog"):
        chosen(OperatorState("v1.23.5"), gpu_operator_source="olm")


@pytest.mark.parametrize(
    ("source", "installed", "variables", "message"),
    [
        ("helm", "23.9.2", {"gpu_operator_version": "26.7.0"}, "skips 24.3, .* a release of 24.3"),
        ("helm", "26.7.0", {"gpu_operator_version": "25.3.2"}, "skips 25.10, 26.3, .* a release of 26.3"),
        ("olm", "26.7.0", {"gpu_operator_version": "26.3.3"}, "OLM cannot take the operator back"),
        ("adopt", "26.3.3", {"gpu_operator_version": "26.7.0"}, "somebody else installed it"),
        ("adopt", "26.7.0", {"gpu_operator_source": "helm"}, "can have only one"),
        ("adopt", "1.9.1", {}, "too old"),
        ("adopt", "1.11.0", {}, r"too old.*1\.11\.1 or later"),
    ],
)
def test_an_installed_operator_is_not_changed_rashly(source, installed, variables, message):
    found = OperatorState("v1.34.0", policy={"spec": {}}, installed=Installation(source, "gpuready", installed))
    with pytest.raises(CollectionError, match=message):
        chosen(found, **variables)


def test_an_installed_version_stays_unless_the_next_is_asked_for():
    found = OperatorState("v1.34.0", policy={"spec": {}}, installed=Installation("helm", "gpuready", "25.10.1"))
    assert chosen(found).version == "25.10.1"
    assert chosen(found, gpu_operator_version="26.3.3").version == "26.3.3"


def test_olm_upgrades_only_to_the_head_of_a_channel():
    offered = Catalog("c", "n", dict.fromkeys(("26.3.1", "26.3.2", "26.3.3"), "v26.3"), frozenset(("26.3.1", "26.3.2")))
    assert chosen(OperatorState("v1.34.0", catalog=offered), gpu_operator_version="26.3.2").version == "26.3.2"
    found = OperatorState("v1.34.0", {"spec": {}}, catalog=offered, installed=Installation("olm", "gpuready", "26.3.1"))
    with pytest.raises(CollectionError, match=r"Choose from 26\.3\.3\."):
        chosen(found, gpu_operator_version="26.3.2")


def leaves(document, path=()):
    for key, value in document.items():
        yield from leaves(value, (*path, key)) if isinstance(value, dict) else [(*path, key)]


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("on_okd", [False, True])
def test_every_value_exists_in_the_chart(helm, version, on_okd):
    found = helm(version, on_okd=on_okd, on_openshift=on_okd)
    everything = {"gpu_image_registry": "mirror:5000", "gpu_image_pull_secrets": "login", "gpu_dcgm_exporter": True}
    hosts = [(fcos(gpus=[H100]), mig_for(version)), (el7(), {**KEEP_TOOLKIT, "gpu_time_slices": 2})]
    values = given_values(plan_with(found, *hosts, **everything))
    assert set(leaves(values)) - set(leaves(found.chart.values)) <= UNLISTED
    assert '"repository": "nvcr.io' not in json.dumps(documents.merged(found.chart.values, values))
    assert values["validator"]["imagePullSecrets"] == ["login"]


def test_prepared_nodes_are_held_and_then_get_neither_driver_nor_toolkit(helm):
    run = plan_with(helm(), fcos())
    assert [found.id for found in run.steps] == ["cluster.hold", "cluster.operator", "cluster.policy"]
    assert (spec_of(run)["driver"], spec_of(run)["toolkit"]) == ({"enabled": False}, {"enabled": False})
    node = run.nodes["gpu-0"]
    assert ids(node).index("boot.reboot") < ids(node).index("labels.node") < ids(node).index("proof.operator")
    labels = step(node, "labels.node").operation.labels
    assert [labels[OPERANDS + key] for key in ("driver", "container-toolkit", "operands")] == ["false", "false", None]


def test_a_node_outside_the_run_that_has_a_plugin_is_held_too(helm):
    others = [gpu_member(7, offered=1), gpu_member(8)]
    assert plan_with(helm(), fcos(), others=others).steps[0].operation == HoldOperands(["worker-0", "worker-7"])


@pytest.mark.parametrize(
    ("version", "runtimes", "has_cdi"),
    [("26.7.0", ["1.7.24"], True), ("26.7.0", ["1.7.24", "1.6.20"], False), ("23.9.2", ["1.7.24"], False)],
)
def test_cdi_only_where_every_runtime_has_it(helm, version, runtimes, has_cdi):
    spec = spec_of(plan_with(helm(version), *(fcos(containerd=runtime) for runtime in runtimes)))
    assert spec["cdi"]["enabled"] is has_cdi
    assert strategy(spec) == ("cdi-annotations,cdi-cri" if has_cdi else "volume-mounts")


def test_a_limited_run_takes_nothing_from_the_other_nodes(helm):
    found = helm(
        policy={"spec": {"driver": {"enabled": True}, "toolkit": {"enabled": True}}}, sharing={"2-slices": "{}"}
    )
    old = gpu_member(7, offered=2, labels={"gpuready.k8s/device-plugin": "operator"})
    spec = spec_of(plan_with(found, fcos(containerd="1.7.24"), others=[old]))
    assert (spec["driver"]["enabled"], spec["toolkit"]["enabled"], spec["cdi"]["enabled"]) == (True, True, False)
    assert spec["devicePlugin"]["config"]["name"] == "gpuready-sharing"


def test_feature_discovery_is_reused(helm):
    assert given_values(plan_with(helm(), fcos()))["nfd"] == {"enabled": True}
    labelled = [gpu_member(7, annotations={"nfd.node.kubernetes.io/feature-labels": "cpu"})]
    run = plan_with(helm(), fcos(), others=labelled)
    assert given_values(run)["nfd"] == {"enabled": False}
    labels = step(run.nodes["gpu-0"], "labels.node").operation.labels
    assert labels["feature.node.kubernetes.io/pci-10de.present"] == "true", "that one does not run on our node"
    ours = helm(release={"status": "deployed", "values": {"nfd": {"enabled": True}}})
    assert given_values(plan_with(ours, fcos(), others=labelled))["nfd"] == {"enabled": True}


def test_features_go_by_file_where_no_api_takes_them(helm):
    without = {"gpu_operator_values": {"nfd": {"enabled": False}}}
    assert documents.variable(spec_of(plan_with(helm(), fcos(), **without))["gfd"], "USE_NODE_FEATURE_API") == "false"
    assert "gfd" not in spec_of(plan_with(helm(), fcos()))
    assert "gfd" not in spec_of(plan_with(helm("23.9.2"), fcos(), **without))


@pytest.mark.parametrize("own", [{}, {"operator": {"use_ocp_driver_toolkit": False}}])
def test_okd_gets_false_as_text_from_helm_and_as_a_boolean_in_the_policy(helm, own):
    run = plan_with(helm("1.11.1", on_okd=True, on_openshift=True), fcos(), gpu_operator_values=own)
    assert given_values(run)["operator"]["use_ocp_driver_toolkit"] == "false"
    assert spec_of(run)["operator"]["use_ocp_driver_toolkit"] is False


def test_the_users_values_merge_last_without_dropping_our_variables(helm):
    own = {"devicePlugin": {"env": [{"name": "GDS_ENABLED", "value": "true"}]}, "dcgmExporter": {"enabled": True}}
    run = plan_with(helm(), fcos(), gpu_operator_values=own)
    assert [entry["name"] for entry in given_values(run)["devicePlugin"]["env"]] == [
        "DEVICE_LIST_STRATEGY",
        "GDS_ENABLED",
    ]
    assert spec_of(run)["dcgmExporter"] == {"enabled": True}


def test_a_diff_shows_no_secret(helm):
    variables = {"NGC_API_KEY": "hunter2", "HTTPS_PROXY": "http://me:hunter3@proxy:3128"}
    variables |= {"HTTP_PROXY": "me:hunter4@proxy:3128", "REPOSITORY": "https://mirror/rpms?token=hunter5"}
    run = plan_with(helm(), fcos(), gpu_operator_values={"driver": {"env": documents.environment(variables)}})
    shown = json.dumps([found.diffs for found in run.steps])
    assert "proxy:3128" in shown
    assert "hunter" not in shown


def test_a_second_run_plans_nothing_for_the_cluster(helm):
    first = plan_with(helm(), fcos())
    release = {"status": "deployed", "values": json.loads(json.dumps(given_values(first)))}
    labels = {"gpuready.k8s/device-plugin": "operator"}

    def again(**changes):
        found = helm(**{"release": release, "policy": {"spec": spec_of(first)}, **changes})
        found.installed = found.target
        return [one.id for one in plan_with(found, fcos(), labels=labels).steps]

    assert again() == []
    assert again(release={**release, "status": "failed"}) == ["cluster.operator", "cluster.policy"]
    assert again(policy={"spec": {**spec_of(first), "devicePlugin": {}}}) == ["cluster.policy"]


def test_no_driver_image_exists_for_fedora(helm):
    assert "nvcr.io/nvidia/driver:550.54.14-fedora39" in run_blocker(plan_with(helm("23.9.2"), fcos(), **KEEP_BOTH))


@pytest.mark.parametrize(
    ("driver", "image"),
    [
        ({"version": "550.54.15"}, "example.com/gpu/driver:550.54.15-fedora39"),
        ({"version": 550, "usePrecompiled": True}, "example.com/gpu/driver:550-6.5.11-300.fc39.x86_64-fedora39"),
        ({"version": "sha256:abc"}, "example.com/gpu/driver@sha256:abc"),
    ],
)
def test_the_exact_tag_of_a_custom_driver_is_printed(helm, driver, image):
    own = {"driver": {"repository": "example.com/gpu", **driver}}
    run = plan_with(helm("23.9.2"), fcos(), gpu_operator_values=own, **KEEP_BOTH)
    assert f"The operator pulls {image} for gpu-0." in run.notices
    assert ids(run.nodes["gpu-0"]) == ["labels.node", "proof.operator", "proof.pods"]


def test_the_tag_may_be_that_of_any_node_whatever_it_runs(helm):
    assert "595.91.07-fedora39 for gpu-0" in run_blocker(plan_with(helm(), rhcos(), fcos()))
    assert "595.91.07-fedora39 for gpu-1" in run_blocker(plan_with(helm(), fcos(), rhcos()))


@pytest.mark.parametrize(
    ("version", "facts", "tag"),
    [
        ("1.11.1", fcos(), "v1.10.0-ubi8"),
        ("1.11.1", el7(), "v1.10.0-centos7"),
        ("23.9.2", el7(), "v1.14.6-ubi8"),
        ("23.9.2", {**fcos(), "ldconfig": "/sbin/ldconfig.real"}, "v1.14.6-ubuntu20.04"),
        ("26.7.0", el7(), "v1.20.0"),
    ],
)
def test_the_toolkit_image_suits_glibc_and_ldconfig(helm, version, facts, tag):
    run = plan_with(helm(version), facts, **KEEP_TOOLKIT)
    assert spec_of(run)["toolkit"]["version"] == tag
    assert not {"toolkit.packages", "runtime.config"} & set(ids(run.nodes["gpu-0"]))


@pytest.mark.parametrize(("facts", "cause"), [(fcos(), "ldconfig.real"), (el7(), "glibc")])
def test_an_unsuited_toolkit_image_of_the_users_blocks(helm, facts, cause):
    own = {"toolkit": {"version": "v1.14.6-ubuntu20.04"}}
    message = run_blocker(plan_with(helm("23.9.2"), facts, gpu_operator_values=own, **KEEP_TOOLKIT))
    assert cause in message
    assert message.endswith("to v1.14.6-ubi8.")


def test_the_operators_toolkit_below_the_floor_blocks(helm):
    assert "CVE-2024-0132" in run_blocker(plan_with(helm("23.9.2"), fcos(), gpu_operator_manages="toolkit"))
    old = {"toolkit": {"version": "v1.18.1"}}
    assert "CVE-2026-24260" in run_blocker(plan_with(helm(), rhcos(), gpu_operator_values=old))
    assert not plan_with(helm(), rhcos()).blocked


def test_two_drivers_or_toolkits_are_refused(helm):
    for variables, part in ((KEEP_BOTH, "driver"), (KEEP_TOOLKIT, "toolkit")):
        assert f"manage its {part}" in blocker(plan_with(helm(), with_driver(fcos()), **variables).nodes["gpu-0"])


def test_sharing_goes_by_node(helm):
    run = plan_with(helm(), (fcos(), {"gpu_time_slices": 4}), (fcos(gpus=[H100]), {"gpu_mig_layout": "1g.10gb"}), el7())
    labels = [step(node, "labels.node").operation.labels for node in run.nodes.values()]
    assert [one.get("nvidia.com/device-plugin.config") for one in labels] == ["4-slices", "mig-single", None]
    assert labels[1][OPERANDS + "mig-manager"] == "false"
    assert spec_of(run)["mig"] == {"strategy": None}
    assert "has no MPS" in run_blocker(plan_with(helm("23.9.2"), fcos(), gpu_mps_slices=2))


@pytest.mark.parametrize(
    ("version", "gpu", "driver", "runs"),
    [
        ("23.9.2", K80, "470.256.02", True),
        ("26.7.0", H100, "580.95.05", True),
        ("26.7.0", H100, "560.35.03", False),
        ("26.7.0", V100, "580.95.05", False),
    ],
)
def test_the_validators_sample_runs_only_where_its_cuda_can(helm, version, gpu, driver, runs):
    spec = spec_of(plan_with(helm(version), with_driver(fcos(gpus=[gpu]), driver)))
    assert spec.get("validator") == (None if runs else {"cuda": {"env": [{"name": "WITH_WORKLOAD", "value": "false"}]}})


def test_an_operator_that_overrules_a_nodes_mig_strategy_blocks(helm):
    run = plan_with(helm("1.11.1"), fcos(gpus=[H100]), gpu_mig_layout="1g.10gb")
    assert "overrules each node's MIG strategy" in run_blocker(run)


def test_the_operator_runs_where_all_nodes_are_tainted_or_cordoned(helm):
    values = given_values(plan_with(helm(), fcos(), gpu_taint=True))
    for component in (values["operator"], values["node-feature-discovery"]["master"]):
        keys = [toleration.get("key") for toleration in component["tolerations"]]
        assert all(keys)
        assert {"nvidia.com/gpu", "node.kubernetes.io/unschedulable"} <= set(keys)


def test_adopting_touches_only_what_our_nodes_need(shared_data):
    csv = yaml.safe_load((shared_data / "operator/csv-v26.7.0.yaml").read_text())
    example = json.loads(csv["metadata"]["annotations"]["alm-examples"])[0]
    serving = [gpu_member(7, offered=1, labels={OPERANDS + "device-plugin": "true"}, runtime="containerd://2.0.0")]
    run = plan_with(adopted(example), with_driver(fcos(containerd="1.7.24"), "580.95.05"), others=serving)
    assert [one.id for one in run.steps] == ["cluster.hold"]

    assert "gpu_takeover: true" in run_blocker(plan_with(adopted(example), fcos(), others=serving))
    spec = spec_of(plan_with(adopted(example), fcos(), others=serving, gpu_takeover=True, gpu_driver_branch=550))
    assert sorted(spec) == ["cdi", "devicePlugin", "toolkit", "validator"]
    assert documents.variable(spec["toolkit"], "ACCEPT_NVIDIA_VISIBLE_DEVICES_AS_VOLUME_MOUNTS") == "true"


def in_container(*units):
    facts = fcos()
    facts["driver"].update(in_container=True, container_units=list(units))
    facts["driver"]["loaded"], facts["modules"] = {"version": "550.54.15", "flavor": "proprietary"}, ["nvidia"]
    return facts


def test_a_driver_container_is_left_alone_unless_asked(helm):
    assert "gpu_takeover: true" in blocker(plan_with(helm(), in_container("gpu.service")).nodes["gpu-0"])
    node = plan_with(helm(), in_container("gpu.service"), gpu_takeover=True).nodes["gpu-0"]
    assert ids(node).index("drain.node") < ids(node).index("boot.takeover") < ids(node).index("boot.reboot")
    assert "gpu.service.d/" in step(node, "boot.takeover").operation.files[0]["path"]


def test_a_driver_container_that_we_cannot_stop_blocks():
    found = adopted({"spec": {}})
    assert "neither a systemd unit" in blocker(plan_with(found, in_container(), gpu_takeover=True).nodes["gpu-0"])
    run = plan_with(found, in_container(), pods=[operand("driver")], gpu_takeover=True)
    assert "cluster.hold" not in [one.id for one in run.steps], "its driver would be unloaded before the drain"
    assert ids(run.nodes["gpu-0"]).index("drain.node") < ids(run.nodes["gpu-0"]).index("drain.plugin")


def test_our_plugin_replaces_the_operators_only_if_that_is_ours_or_allowed():
    def planned(labels, **variables):
        serving = {"labels": {OPERANDS + "device-plugin": "true", **labels}, "offered": 1}
        found, mode = OperatorState(policy={"spec": {}}), {"gpu_cluster_mode": "device-plugin", **variables}
        return plan_with(found, with_driver(fcos()), pods=[operand("device-plugin")], **serving, **mode).nodes["gpu-0"]

    assert "gpu_cluster_mode: operator" in blocker(planned({}))
    for node in (planned({}, gpu_takeover=True), planned({"gpuready.k8s/device-plugin": "operator"})):
        assert step(node, "drain.plugin").operation == StopPlugin(has_operator=True)
        assert ids(node).index("drain.plugin") < ids(node).index("labels.node")


def test_no_host_is_skipped_while_the_operator_changes(helm):
    hosts = [(fcos(), {}), (el7(), {"gpu_driver_branch": 580})]
    run = plan_with(helm("26.7.0"), *hosts, gpu_skip_blocked=True)
    assert (len(run.blocked_hosts), run.blocked) == (1, True)
    assert any("reaches the blocked hosts too" in notice for notice in run.notices)
