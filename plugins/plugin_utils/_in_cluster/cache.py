"""The runner's downloads and builds, which outlast a visit in a folder of the node on which its pod runs."""

from __future__ import annotations

import shlex
from contextlib import closing

from ...module_utils._system import tail, text_of
from .._cluster import nodes
from .._cluster.api import Api
from .._errors import CollectionError
from .._pod.session import Session
from .._settings.schema import Settings
from .._waiting import Progress

ON_NODE, IN_POD = "/var/lib/gpuready-runner/cache", "/cache"
# Draws later pods to that node.
LABEL = "gpuready.k8s/runner-cache"
USER = 1000
_KEPT_DAYS = 30

# What it holds is installed as root on other nodes, so the node's own user of that number must not reach it. Each pod
# has other SELinux categories, which it leaves on its files.
SCRIPT = f"""
set -e
PATH=$PATH:/usr/sbin:/sbin
chmod 700 "${{1%/*}}"
find "$1" -mindepth 1 -maxdepth 1 \\( -mtime +{_KEPT_DAYS} -o -name '.*' \\) -exec rm -rf {{}} +
chown -hR {USER} "$1"
! selinuxenabled 2>/dev/null || chcon -hR -t container_file_t -l s0 "$1"
"""


def take_up(api: Api, settings: Settings, own_node: str, say: Progress) -> bool:
    """Make it writable for this pod. A visit can do without, so a failure is only told."""
    try:
        with closing(Session(settings, own_node, say)) as session:
            status, _, errors = session.run(shlex.join(["sh", "-c", SCRIPT, "sh", ON_NODE]).encode())
        if status:
            raise CollectionError(tail(text_of(errors), 3))
        api.merge(nodes.path(own_node), {"metadata": {"labels": {LABEL: "true"}}})
    except CollectionError as error:
        say(f"{ON_NODE} on {own_node} cannot be used, so this visit keeps nothing for the next: {error}")
        return False
    return True
