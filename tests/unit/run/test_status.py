import pytest
from browser import needs_browser, probe
from in_process import copied
from in_process.cluster import refusal
from in_process.journeys import JOURNEYS, change, fresh, serving
from in_process.world import World, kill
from samples import fcos

from ansible_collections.gpuready.k8s.plugins.plugin_utils._status import files, metrics, page, text

FCOS, ROCKY = "fcos-prebuilt", "rocky-packages"
DRIFT_ONLY = {"gpu_status_fail_on": "drift"}


def fleet(count=1):
    """With a driver that has no known CVE."""
    world = World(*[fcos()] * count)
    world.run().expect(*["proved"] * count)
    return world


@pytest.mark.parametrize("name", JOURNEYS)
def test_it_agrees_with_site_and_changes_nothing(name):
    world = fresh(name)
    before = copied(world.host.facts)
    assert world.run("status").expect("drift", status=2).node()["drift"]
    assert world.host.facts == before

    world = serving(name)
    status, site = world.run("status", **DRIFT_ONLY), world.run()
    node = status.node()
    assert (status.status, status.is_changed, node["drift"], bool(node["proved_at"])) == (0, False, [], True)
    assert [node[key] for key in ("installed", "driver", "driver_method")] == [
        site.node()[key] for key in ("installed", "driver", "driver_method")
    ]
    assert world.run("status", **JOURNEYS[name][3]).expect("drift", status=2).taken == []


def test_a_healthy_fleet_with_its_gpus_in_use():
    world = fleet(2)
    world.cluster.add_pod("gpu-1", "training", gpus=1)
    run = world.run("status").expect("ok", "ok")
    assert [node["usage"] for node in run.report["nodes"]] == [
        {"nvidia.com/gpu": {"offered": 1, "in_use": count}} for count in (0, 1)
    ]
    assert "gpu-1  1 x T4  1 of 1  580.178.04 open  prebuilt  1.20.0   just now  ok" in run.output
    assert 'gpuready_node_gpus_in_use{host="gpu-1",resource="nvidia.com/gpu"} 1\n' in run.files["gpuready.prom"]


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"gpu_driver_branch": 595}, "The driver must change: gpu_driver_branch is 595."),
        ({"gpu_toolkit_version": "1.20.1"}, "The toolkit must change: gpu_toolkit_version is 1.20.1."),
        ({"gpu_time_slices": 4}, "the variables ask for handler-4-slices"),
        ({"gpu_taint": True}, "gpu_taint is true"),
        ({"gpu_device_plugin_version": "0.21.0"}, "the variables ask for nvcr.io/nvidia/k8s-device-plugin:v0.21.0"),
        ({"gpu_mig_layout": "1g.10gb"}, "site.yml would be blocked"),
    ],
)
def test_drift_has_its_reason(variables, words):
    (reason,) = fleet().run("status", **variables).expect("drift", status=2).node()["drift"]
    assert words in reason


def test_the_variables_of_one_run_are_no_drift():
    fleet().run("status", gpu_update_os=True, gpu_prove_again=True, gpu_reboot="never").expect("ok")


def test_a_pinned_release_is_shown_without_asking_a_repository():
    world = serving("rhel7-packages")
    world.host.published = None
    assert "550.90.07 proprietary -> 550.163.01 proprietary" in world.run("status", **change("rhel7-packages")).output


def test_a_host_that_is_down_or_misconfigured_hides_no_other():
    world = fleet(3)
    world.hosts["gpu-0"].is_reachable = False
    run = world.run("status", by_host={"gpu-1": {"gpu_drain": "maybe"}})
    assert run.expect("unreachable", "unreachable", "ok", status=2).node()["installed"] is None
    world.run("status", **DRIFT_ONLY).expect("unreachable", "ok", "ok")


@pytest.mark.parametrize("name", JOURNEYS)
@pytest.mark.parametrize("fact", ["kernel", "modules", "packages", "blacklist_arguments"])
def test_a_fact_that_could_not_be_read_is_named(name, fact):
    world = serving(name)
    world.host.facts[fact] = None
    drift = world.run("status").expect("drift", status=2).node()["drift"]
    assert f"site.yml would be blocked: The node's {fact} could not be read." in drift


def test_during_a_rollout_it_tells_of_the_lock_and_the_cordon():
    world = serving(FCOS)
    world.run(faults={"boot.reboot": kill}, **change(FCOS))
    world.host.facts["lock"]["run"]["table"] = "another controller's"
    lock = copied(world.host.facts["lock"])
    node = world.run("status", **change(FCOS)).expect("drift", status=2).node()
    assert (node["cordoned_by_us"], node["proved_at"], world.host.facts["lock"]) == (True, None, lock)
    assert "has its lock" in node["notices"][0] and "A change has not passed its proof." in node["drift"]


def test_a_staged_change_owes_a_reboot():
    world = serving(FCOS)
    world.run(gpu_reboot="never", **change(FCOS)).expect("staged")
    assert "has staged driver 580.178.04 open" in world.run("status", **change(FCOS)).node()["reboot_owed"]


def test_a_proof_ends_with_its_boot_and_fails_the_run_only_if_asked():
    world = fleet()
    world.host.reboot()
    world.cluster.settle()
    assert world.run("status").expect("unproved").node()["proved_at"] is None
    world.run("status", gpu_status_fail_on="unproved, cve").expect("unproved", status=2)


def test_cves_fail_it_until_they_are_accepted():
    world = serving(FCOS)
    run = world.run("status").expect("cve", status=2)
    node = run.node()
    assert "CVE-2026-24187" in node["cves"]["driver"] and "CVE-2025-23244" not in node["cves"]["driver"]
    assert "branch ended on 2025-04-17" in run.output and "holds back any OS update" in node["held_updates"][0]
    world.run("status", gpu_accept_cves=node["cves"]["driver"]).expect("ok")


def test_a_cluster_that_does_not_answer_is_not_taken_for_a_healthy_one():
    def forbid(_method, _path):
        raise refusal(403, "nodes is forbidden")

    world = fleet()
    world.cluster.intercept = forbid
    run = world.run("status").expect("unreachable", status=2)
    assert run.node()["installed"] and "gpuready_status_blocked 1" in run.files["gpuready.prom"]


@pytest.mark.parametrize(
    ("name", "newer"),
    [
        (ROCKY, {"driver": ["580.173.02"], "toolkit": "1.20.1", "error": None}),
        (FCOS, {"driver": ["570.211.01", "580.178.04", "595.91.07"], "toolkit": None, "error": None}),
    ],
)
def test_what_is_newer_is_told_only_when_asked(name, newer):
    world = serving(name)
    assert [world.run("status", gpu_status_newer=asked).node()["newer"] for asked in (False, True)] == [None, newer]


def test_a_source_that_does_not_answer_is_named():
    world = serving(ROCKY)
    del world.host.published["cuda/repos"]
    assert "404" in world.run("status", gpu_status_newer=True).node()["newer"]["error"]


HOSTILE = "<img src=x onerror=\"document.title='ran'\">\\"


def report_of(count):
    """Every fortieth node has drifted, and every hundredth is down."""
    world = fleet(3)
    world.hosts["gpu-2"].is_reachable = False
    well, drifted, down = world.run("status", by_host={"gpu-1": {"gpu_driver_branch": 595}}).report["nodes"]
    kinds = (down if number % 100 == 2 else drifted if number % 40 == 1 else well for number in range(count))
    nodes = [{**node, "host": f"gpu-{number:04}.example.org"} for number, node in enumerate(kinds)]
    nodes[1]["host"] = HOSTILE
    return files.build(nodes, check_mode=False)


def test_text_stays_text_in_the_metrics_and_the_terminal_names_few_hosts():
    report = report_of(1000)
    assert r"""{host="<img src=x onerror=\"document.title='ran'\">\\",concern="drift"} 1""" in metrics.render(report)
    assert "and 17 more:\n  The driver must change" in text.summary(report)


PROBE = """<iframe src="status.html" width="1200" height="900" onload="
const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
document.body.textContent = JSON.stringify({
  title: page.title.slice(0, 10), active: all('script, img, link, iframe, [src]').length,
  groups: all('h2').map(each => each.textContent), nodes: all('.nodes li').length,
  height: page.documentElement.scrollHeight, width: page.documentElement.scrollWidth})"></iframe>"""


@needs_browser
@pytest.mark.parametrize(
    ("count", "groups"),
    [
        (3, ["1 node: unreachable", "1 node: drift", "1 node: ok"]),
        (1000, ["10 nodes: unreachable", "25 nodes: drift", "965 nodes: ok"]),
    ],
)
def test_the_page_fits_one_screen_in_a_browser(tmp_path, count, groups):
    (tmp_path / "status.html").write_text(page.render(report_of(count)))
    expected = {"title": "GPU status", "active": 0, "groups": groups, "nodes": count, "height": 900, "width": 1200}
    assert probe(tmp_path, PROBE) == expected
