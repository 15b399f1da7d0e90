"""Run in a guest: one namespace node on the guest's kernel, with no control plane. The argument is the lab's folder."""

import sys
from pathlib import Path

from lab import cgroups, network, supervisor
from lab.layout import Layout
from lab.nodes import NODES

if __name__ == "__main__":
    layout = Layout(sys.argv[1])
    (parent,) = cgroups.locate("gpuready-nested")
    cgroups.create_parent(parent)
    network.create_bridge()
    parts = {path.name: path for path in Path(layout.folder, "parts").iterdir()}
    supervisor.run_node(layout, NODES["fleet01"], parts, [parent], old_kubernetes=False)
