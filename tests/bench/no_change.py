"""Times runs that change nothing, on fleets of several sizes."""

import json
import subprocess
import sys
from pathlib import Path
from statistics import median

from playbook import ROOT, node_object

from . import fleet, meter

PLAYBOOKS = {
    "floor": Path(__file__).with_name("floor.yml"),
    "baseline": Path(__file__).with_name("baseline.yml"),
    "site": ROOT / "site.yml",
    "status": ROOT / "status.yml",
    "doctor": ROOT / "doctor.yml",
}
MANY = 1000
_TOO_LONG_TO_REPEAT = 300


def _medians(samples):
    return {key: median(sample[key] for sample in samples) for key in samples[0]}


def prepare(site, names):
    fleet.mark(site.lab)
    site.run(f"--limit={fleet.TEMPLATE}").expect(**{fleet.TEMPLATE: "proved"})
    run = site.run(f"--limit={fleet.TEMPLATE}", playbook=PLAYBOOKS["baseline"])
    if run.status:
        raise RuntimeError(run.output[-6000:])
    fleet.multiply(site.lab, names)


def timings(site, hosts, repeats):
    """The playbooks take turns, so that a slow spell of the machine hits all of them."""
    samples = {name: [] for name in PLAYBOOKS}
    for _ in range(repeats):
        for name, found in samples.items():
            if not found or found[0]["seconds"] < _TOO_LONG_TO_REPEAT:
                found.append(meter.measure(site, PLAYBOOKS[name], hosts))
    return {name: {"runs": len(found), **_medians(found)} for name, found in samples.items()}


def among_many(site, fleets):
    """API requests, by the number of hosts."""
    fleet.pad(site.lab, MANY)
    return {
        len(hosts): {n: meter.measure(site, PLAYBOOKS[n], hosts) for n in ("site", "status", "doctor")}
        for hosts in fleets
    }


def planning(site, repeats):
    """By the number of nodes."""
    facts = site.tasks(fleet.TEMPLATE, {"gpuready.k8s.gpu_facts": {}})[0]["ansible_facts"]["gpu_node"]
    saved = site.folder / "saved.json"
    saved.write_text(json.dumps({"facts": facts, "node": node_object(site.lab, fleet.TEMPLATE)}))

    def once(count):
        commands = ([sys.executable, "-m", f"bench.{name}", saved, str(count)] for name in ("planning", "status"))
        return {key: value for argv in commands for key, value in json.loads(subprocess.check_output(argv)).items()}

    return {count: _medians([once(count) for _ in range(repeats)]) for count in (MANY // 4, MANY // 2, MANY)}
