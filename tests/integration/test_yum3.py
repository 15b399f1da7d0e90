"""The collection under yum 3, and the lab's yum against the real one.

rpm_systems/yum3.json is a recording of yum 3.4.3 (its source of April 2020) with versionlock, on rpm 4.11.3.
"""

import json
import os
import re

import pytest
from rpm_systems import el7
from rpm_systems.el7 import KMOD, NEW, OLD
from rpm_systems.supply import OWN

from lab import real_programs

RECORDED = json.loads(el7.RECORDING.read_text())
# With the words that the error must have. All other steps succeed.
FAILURES = {
    "survey of a dead repository": "One of the configured repositories failed (dead).\nfailure: repodata/repomd.xml",
    "survey of an unknown repository": "repository not found",
    "a package under another key": "Public key for jq-1.6-2.el7.x86_64.rpm is not installed",
    "download without optional": "Requires: vulkan-filesystem",
    "source under another key": "is not signed with",
    "source that was tampered with": "igest",
    "reinstall of what is gone": f"Installed package 3:{KMOD}-{OLD}-1.el7.x86_64 (from gpuready-cuda) not available.",
    "a version that is not there": "No package make-3.80 available.",
    "one unknown name of two": "yum did not install nothing:\nNo package nothing available.",
    "only unknown names": "No package nothing available.",
    "a dead repository": "One of the configured repositories failed (dead).\nfailure: repodata/repomd.xml",
    "an excluded kernel": "No package kernel-3.10.0-1160.119.1.el7.x86_64 available.",
    "removal of a protected package": "which is protected",
    "own package for another kernel": "kernel-uname-r = 9.9-1.el7.x86_64 is needed",
}
# RHEL's plugins, the rows of a transaction without their sizes, and a warning of rpm's that yum moves to stdout.
OWN_LINES = r"Loaded plugins: .*|\S+ (x86_64|noarch) \S+ \S+|warning: \S+ saved as \S+"

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="mounts need root")


@pytest.fixture(scope="module")
def standin(tmp_path_factory):
    return el7.with_standin(tmp_path_factory.mktemp("standin"))


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    if not real_programs.tree("yum3"):
        pytest.skip("GPUREADY_REAL_PROGRAMS has no yum3")
    return el7.with_real_yum(tmp_path_factory.mktemp("real"))


@pytest.fixture(params=["recorded", "standin", "real"])
def steps(request):
    return RECORDED if request.param == "recorded" else request.getfixturevalue(request.param)


def steady(text):
    return re.sub(r"gpuready-yum-\w+", "gpuready-yum-", " ".join(text.split()))


def effects(record):
    commands = [(steady(command["line"]), command["status"]) for command in record["commands"]]
    return {**record, "error": "error" in record, "commands": commands}


def test_what_fails_says_why(steps):
    errors = {name: record["error"] for name, record in steps.items() if "error" in record}
    assert errors.keys() == FAILURES.keys()
    assert {name: error for name, error in errors.items() if FAILURES[name] not in error} == {}


def test_a_survey_reads_every_row_and_trusts_no_key(steps):
    record = steps["survey of wrapped rows"]
    (command,) = record["commands"]
    assert any(line.startswith(" ") for line in command["out"])
    assert len(record["result"]) == sum(".x86_64" in line for line in command["out"]) == 7
    assert steps["what the surveys left"]["result"] == ""


def test_the_driver_comes_without_a_kernel_and_leaves_other_kernels_headers(steps):
    assert f"{KMOD}-{OLD}-1.el7" in steps["driver"]["came"]
    assert not any(name.startswith("kernel-3") for name in steps["driver"]["came"])
    assert steps["driver"]["went"] == []
    assert steps["driver again"] == {"result": False, "came": [], "went": [], "commands": []}


def test_holds_stop_an_update_but_not_our_own_changes(steps):
    assert steps["download past the holds"]["came"] == steps["update"]["came"] == []
    assert steps["source from the cache"]["result"] == [f"nvidia-{NEW}"]
    assert steps["upgrade"]["came"] == steps["rollback"]["went"] == [f"{name}-{NEW}-1.el7" for name in el7.family()]
    assert set(steps["holds"]["result"].values()) == {OLD, "1.17.8"}


def test_a_cut_transaction_is_repaired(steps):
    record = steps["a transaction is cut"]
    assert record["result"] == {"left": ["1.0", "2.0"], "is_busy": False}
    assert (record["came"], record["went"]) == (["victim-2.0-1"], ["victim-1.0-1"])


def test_our_own_package_installs_and_verifies(steps):
    assert [OWN, "/usr/lib64/nvidia/libcuda.so.1"] in steps["own package's files"]["result"]
    assert steps["own package verified"]["result"] == f"post {NEW} 1\n"


@pytest.mark.parametrize("which", ["standin", "real"])
def test_the_same_commands_have_the_recorded_effects(which, request):
    steps = request.getfixturevalue(which)
    assert {name: effects(record) for name, record in steps.items()} == {
        name: effects(record) for name, record in RECORDED.items()
    }


def test_the_standin_says_nothing_that_yum_does_not(standin):
    invented = []
    for name, record in standin.items():
        for ours, theirs in zip(record["commands"], RECORDED[name]["commands"], strict=True):
            for stream in ("out", "err"):
                said = {"", *map(steady, theirs[stream])}
                lines = (line for line in map(steady, ours[stream]) if not re.fullmatch(OWN_LINES, line))
                invented += [(name, stream, line) for line in lines if line not in said]
            if " list " in ours["line"]:
                assert ours["out"] == theirs["out"], name
    assert invented == []


def test_dnf_too_leaves_other_headers_and_sees_what_is_newly_published(tmp_path):
    names = ["driver", "newer drivers are published", "download past the holds", "source from the cache"]
    steps = el7.with_dnf(tmp_path, names)
    assert [steps[name].get("error") or steps[name]["result"] for name in names] == [True, "", True, [f"nvidia-{NEW}"]]
    assert steps["driver"]["went"] == []
