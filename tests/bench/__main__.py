"""Runs the benchmark, prints its tables and writes build/bench.json."""

import argparse
import json
import os
import signal
import tempfile
from contextlib import contextmanager
from pathlib import Path

from ansible.release import __version__ as ansible_version
from playbook import ROOT, Site

from lab.api import Lab
from lab.nodes import FLEET

from . import changes, fleet, new_node, no_change

HEADLINE_SIZE = 20
RESULTS = ROOT / "build/bench.json"


def parse():
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    sizes = {"choices": range(1, len(FLEET) + 1), "metavar": "N", "help": f"{HEADLINE_SIZE} is always among them"}
    parser.add_argument("--sizes", type=int, nargs="+", default=[5, 20, 50], **sizes)
    parser.add_argument("--repeats", type=int, choices=range(1, 100), default=3, metavar="N")
    return parser.parse_args()


@contextmanager
def site_of(*nodes):
    with tempfile.TemporaryDirectory(prefix="bench-", dir=ROOT / "build") as folder:
        lab = Lab(Path(folder, "lab"))
        lab.up(*nodes)
        try:
            site = Site(lab, Path(folder))
            site.echoes, site.timeout = False, 3600
            yield site
        finally:
            lab.down()


def show(title, rows):
    """`rows` maps a name to its figures."""
    table = [["", *next(iter(rows.values()))]]
    table += [[name, *(round(v, 2) if isinstance(v, float) else v for v in row.values())] for name, row in rows.items()]
    widths = [max(len(str(cell)) for cell in column) for column in zip(*table, strict=True)]
    lines = ("  ".join(str(cell).rjust(width) for cell, width in zip(row, widths, strict=True)) for row in table)
    print(f"\n{title}", *lines, sep="\n", flush=True)


def measure_no_change(sizes, repeats):
    fleets, found = [FLEET[:size] for size in sizes], {"no_change": {}}
    with site_of(fleet.TEMPLATE, *fleets[-1]) as site:
        no_change.prepare(site, fleets[-1])
        for hosts in fleets:
            rows = found["no_change"][len(hosts)] = no_change.timings(site, hosts, repeats)
            for row in rows.values():
                row["seconds_per_node"] = row["seconds"] / len(hosts)
            show(f"{len(hosts)} nodes, medians", rows)
        found["planning"] = no_change.planning(site, repeats)
        show("Planning, by the number of nodes", found["planning"])
        found["among_many"] = no_change.among_many(site, (fleets[0], fleets[-1]))
        for size, rows in found["among_many"].items():
            show(f"{size} nodes among {no_change.MANY} Node objects", rows)
    return found


def main(options):
    found = measure_no_change(sorted({*options.sizes, HEADLINE_SIZE}), options.repeats)
    with site_of(*changes.VERSIONS) as site:
        found |= changes.measure(site)
    show("A fresh install", {"": found["install"]})
    show("A driver upgrade, while each node is unschedulable", found["upgrade"])
    with site_of(*new_node.NODES) as site:
        found["new_node"] = new_node.measure(site)
    show("From a new Node to its first GPU pod", found["new_node"])
    rows = found["no_change"][HEADLINE_SIZE]
    headline = {
        "baseline_ratio": rows["baseline"]["seconds"] / rows["site"]["seconds"],
        "floor_ratio": rows["site"]["seconds"] / rows["floor"]["seconds"],
        "status_floor_ratio": rows["status"]["seconds"] / rows["floor"]["seconds"],
        "remote_commands_per_node": rows["site"]["remote_commands_per_node"],
    }
    show(f"site.yml at {HEADLINE_SIZE} nodes", {"": headline})
    machine = {"cores": os.process_cpu_count(), "ansible_core": ansible_version, "repeats": options.repeats}
    RESULTS.write_text(json.dumps(headline | machine | found, indent=2) + "\n")
    print(f"\nResults: {RESULTS}")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    main(parse())
