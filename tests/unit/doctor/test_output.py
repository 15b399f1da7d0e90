"""doctor.yml without an inventory, its summary, and its page in a browser."""

import sys
from pathlib import Path

import pytest
from browser import needs_browser, probe
from cases import healthy, logged, unloaded
from playbook import Site

from ansible_collections.gpuready.k8s.plugins.plugin_utils._doctor.output import page, report, text

HOSTILE = "</pre><script>document.title='ran'</script><img src=x> {{ 6 * 7 }} \x1b]0;title\x07"
# What the browser has made of the page, as a second page reads it.
PROBE = """<iframe src="report.html" width="1200" height="900" onload="
const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
document.body.textContent = JSON.stringify({
  title: page.title, active: all('script, img, link, iframe, [src]').length,
  rows: all('tbody tr').map(row => [...row.cells].map(cell => cell.className || cell.firstChild.textContent)),
  colours: [...new Set(all('td').map(cell => this.contentWindow.getComputedStyle(cell).backgroundColor))].length,
  quotes: all('article pre').map(each => each.textContent),
  targets: all('a').every(link => page.querySelector(link.getAttribute('href'))),
  fits: page.documentElement.scrollWidth <= 1200})"></iframe>"""


@pytest.fixture
def site(tmp_path):
    return Site(None, tmp_path, Path(sys.executable).parent)


def test_logs_need_no_inventory_and_decide_the_exit_status(site, tmp_path):
    (tmp_path / "bad log").write_text(f"{HOSTILE} Driver/library version mismatch", "utf-16")
    (tmp_path / "good").write_text("nvidia: loading out-of-tree module taints kernel.")
    run = site.doctor(gpu_doctor_logs="bad log").expect(**{"bad log": "broken"})
    assert (run.status, run.report["format"], run.report["playbook"]) == (2, 1, "doctor")
    assert "{{ 6 * 7 }}" in run.output
    assert "\x1b" not in run.output
    assert (tmp_path / "gpu-report/report.html").exists()
    assert site.doctor(gpu_doctor_logs="good").expect(good="incomplete").status == 0


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({}, "no hosts in the group gpu_nodes"),
        ({"gpu_doctor_logs": "typo"}, "does not exist on the controller"),
        ({"gpu_doctor_logs": ".", "gpu_doctor_bundel": True}, "Did you mean gpu_doctor_bundle?"),
    ],
)
def test_a_run_that_can_read_nothing_fails(site, variables, message):
    run = site.doctor(**variables)
    assert run.status != 0
    assert message in " ".join(run.output.split())


def test_the_summary_groups_nodes_and_stays_short():
    cases = [*(unloaded(healthy(f"bad-{number}")) for number in range(50)), *(healthy(f"ok-{n}") for n in range(50))]
    lines = text.summary(list(map(report.node, cases))).splitlines()
    assert lines[0].endswith("bad-7 and 42 more: module-not-loaded (Kernel module)")
    assert len(lines) < 10


@needs_browser
def test_the_page_in_a_browser(tmp_path):
    message = f"{HOSTILE} no kernel image is available for execution on the device {'x' * 300}"
    cases = [healthy("fine"), logged(healthy("<b>odd"), message), unloaded(healthy("down"))]
    cases[2].cluster.clear()
    (tmp_path / "report.html").write_text(page.render(report.build(list(map(report.node, cases)), "now", False)))
    seen = probe(tmp_path, PROBE)
    assert seen["rows"] == [
        ["<b>odd", *["pass"] * 8, "broken"],
        ["down", "pass", "broken", *["pass"] * 4, *["unknown"] * 3],
        ["fine", *["pass"] * 9],
    ]
    assert [seen[key] for key in ("title", "active", "colours", "targets", "fits")] == [
        "GPU doctor, now",
        0,
        3,
        True,
        True,
    ]
    assert any(quote.startswith("</pre><script>document.title='ran'</script><img src=x>") for quote in seen["quotes"])
