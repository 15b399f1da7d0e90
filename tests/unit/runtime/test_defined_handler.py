"""The handler beside CDI that only a RuntimeClass reaches."""

import pytest
from cases import CONFIG, healthy
from samples import journal

from ansible_collections.gpuready.k8s.plugins.plugin_utils._doctor import wiring
from ansible_collections.gpuready.k8s.plugins.plugin_utils._doctor.judge import judge
from ansible_collections.gpuready.k8s.plugins.plugin_utils._doctor.rules.toolkit import PLUGIN_KIND
from ansible_collections.gpuready.k8s.plugins.plugin_utils._runtime.containerd import plan_edit


@pytest.mark.parametrize(
    ("runtime", "release"), [("containerd", "1.7.24"), ("containerd", "2.1.4"), ("crio", "1.25.0"), ("crio", "1.34.3")]
)
def test_the_default_stays(tree_of, runtime, release):
    tree = tree_of(runtime)
    tree.write("version = 2\n" if runtime == "containerd" else "[crio.runtime]\n")
    before, default = tree.snapshot(), wiring.of(tree.observe(release), {}).default

    tree.defines_handler = True
    edit = tree.apply(release)
    tree.defines_handler = False
    assert (edit.mode, edit.handler, edit.restart_needed) == ("cdi", "nvidia", True)
    found = wiring.of(tree.observe(release), {})
    assert (found.default, found.defines_default, found.handlers) == (default, True, {"nvidia": tree.LAUNCHER})
    assert not tree.plan(release).changed

    tree.apply(release, "absent")
    assert tree.snapshot() == before


def test_someone_elses_handler_stays(tree):
    table = 'plugins."io.containerd.cri.v1.runtime".containerd.runtimes.nvidia'
    tree.write(f'version = 3\n[{table}.options]\nBinaryName = "/usr/bin/nvidia-container-runtime"\n')
    tree.defines_handler = True
    assert not tree.plan("2.1.4").changed


def cdi_case(defined):
    case = healthy()
    runtime = case.facts["runtime"]
    runtime["version"], runtime["files"][CONFIG] = "1.7.24", "version = 2\n"
    runtime["files"] |= plan_edit(runtime, defined=defined).files
    case.facts["journal"] = journal()
    case.cluster["pods"][0]["strategy"] = "cdi-annotations,cdi-cri"
    case.state["cdi"].append({"path": "/a", "kind": PLUGIN_KIND, "version": "0.5.0", "absent": [], "uvm_major": None})
    return case


def errors(case):
    return [finding.id for finding in judge(case).findings if finding.severity == "error"]


def test_the_doctor_judges_such_a_node_by_its_cdi():
    assert errors(cdi_case(defined=True)) == []
    case = cdi_case(defined=True)
    files = case.facts["runtime"]["files"]
    files[CONFIG] = files[CONFIG].replace("enable_cdi = true", "enable_cdi = false")
    assert errors(case)[0] == "runtime-not-configured"


def test_the_doctor_needs_no_spec_on_a_node_that_awaits_its_plugin():
    case = cdi_case(defined=False)
    case.state["cdi"], case.cluster = [], {}
    assert errors(case) == []
