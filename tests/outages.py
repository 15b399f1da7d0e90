"""Watching when Nodes are unschedulable, and what is downloaded or compiled meanwhile."""

import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

from playbook import sh

from lab.nodes import NODES

_NAMES = {node.hostname: name for name, node in NODES.items()}
_MODULES = "find /lib/modules/$(uname -r)/ -name 'nvidia*.ko*' -printf '%T@\\n'"


@dataclass
class Outage:
    node: str
    # The nodes that were out when it began, itself included.
    together: frozenset
    began: float
    ended: float = 0
    downloads: tuple = ()

    def has_compiled(self, lab):
        """A module keeps its time from the build to its place. One that came in a package has the package's."""
        return max(map(float, sh(lab, self.node, _MODULES).split())) > self.began


@contextmanager
def outages(lab):
    """From a watch, which misses none."""
    watch = lab.watch("nodes", '--output=jsonpath={.metadata.name} {.spec.unschedulable}{"\\n"}')
    seen, open_ones = [], {}

    def read():
        for hostname, *is_out in map(str.split, watch.stdout):
            node, log = _NAMES[hostname], lab.layout.access_log.read_text().splitlines()
            if is_out and node not in open_ones:
                seen.append(Outage(node, frozenset([*open_ones, node]), time.time()))
                open_ones[node] = seen[-1], len(log)
            elif not is_out and node in open_ones:
                outage, first = open_ones.pop(node)
                outage.ended, outage.downloads = time.time(), tuple(log[first:])

    thread = threading.Thread(target=read)
    thread.start()
    try:
        yield seen
    finally:
        watch.kill()
        thread.join()
