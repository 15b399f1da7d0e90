"""The controller dies, or a second one starts."""

import itertools
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from playbook import Site, is_cordoned, kill, loaded_driver, read_until, sh
from scenario import Scenario

pytestmark = pytest.mark.lab
LAB_NODES = ("fcos39", "rhel7")


def killed_after(scenario, node, count, **variables):
    """A step prints its summary as it begins, so the one before it is done. Returns False if the run ends first."""
    process = scenario.start(node, **variables)
    read_until(process, "PLAY [Stage")
    lines = (line for line in process.stdout if re.match(f"{node}: [A-Z]|Create ", line))
    is_cut = next(itertools.islice(lines, count, None), None) is not None
    if is_cut:
        kill(process)
        scenario.await_reboot(node)
    else:
        scenario.site.finish(process).expect(**{node: "proved"})
    return is_cut


def test_killed_before_the_proof_of_a_bad_driver(lab, scenario):
    """The next run still knows the way back."""
    variables, before = scenario.other_driver("fcos39"), loaded_driver(lab, "fcos39")
    with scenario.switched("fcos39", "refused-driver", variables["gpu_driver_version"]):
        process = scenario.start("fcos39", **variables)
        read_until(process, "fcos39: Check that the GPUs came up")
        kill(process)
        assert is_cordoned(lab, "fcos39")
        sh(lab, "fcos39", "rpm-ostree cleanup --rollback")  # As OKD's daemon does.
        assert scenario.fail("fcos39", **variables)["rollback"]["result"] == "proved"
    assert loaded_driver(lab, "fcos39") == before
    scenario.recover("fcos39", **variables)


def test_a_second_run_started_meanwhile(scenario, tmp_path_factory):
    variables, second = scenario.other_driver("rhel7"), Site(scenario.lab, tmp_path_factory.mktemp("second"))
    first = scenario.start("rhel7", **variables)
    read_until(first, "rhel7: Download")
    assert "Another run is working on it" in second.run("--limit=rhel7", **variables).expect(rhel7="blocked").output
    scenario.ended(first, "rhel7", "proved")
    scenario.check_settled("rhel7", **variables)


def test_the_lock_of_a_dead_run_on_another_controller_expires(lab, scenario):
    variables = scenario.other_driver("rhel7")
    process = scenario.start("rhel7", **variables, gpu_lock_timeout=20)
    read_until(process, "rhel7: Download")
    kill(process)
    sh(lab, "rhel7", """sed -i 's/"table": "/&elsewhere/' /var/lib/gpuready/lock.json""")
    (blocker,) = scenario.fail("rhel7", "blocked", **variables)["blockers"]
    sh(lab, "rhel7", f"sleep {int(re.search(r'expires in ([0-9]+) s', blocker['fix'])[1]) + 1}")
    scenario.recover("rhel7", **variables)


@pytest.mark.parametrize("change", ["upgrade", "install"])
def test_killed_after_each_step(lab, tmp_path_factory, change):
    """Each node has a controller of its own, which halves the time."""
    scenarios = {node: Scenario(lab, Site(lab, tmp_path_factory.mktemp(node))) for node in LAB_NODES}
    nodes, kills = list(LAB_NODES), Counter()
    with ThreadPoolExecutor() as pool:
        while nodes:
            if change == "install":
                lab.up(*nodes)
            variables = {node: scenarios[node].other_driver(node) if change == "upgrade" else {} for node in nodes}
            cuts = {n: pool.submit(killed_after, scenarios[n], n, kills[n] + 1, **variables[n]) for n in nodes}
            nodes = [node for node, cut in cuts.items() if cut.result()]
            kills.update(nodes)
            print(f"killed after {dict(kills)} steps")
            scenarios[LAB_NODES[0]].check_ordinary_pods()
            for run in [pool.submit(scenarios[node].converge, node, **variables[node]) for node in nodes]:
                run.result()
    assert min(kills.values()) > 10
