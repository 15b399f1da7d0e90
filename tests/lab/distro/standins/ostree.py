"""Stand-in for `ostree admin pin` and `ostree remote show-url`."""

import os

from . import cli
from .sysroot import Sysroot

ERROR_PREFIX = "error: "


def main(argv):
    if argv == ["remote", "show-url", "fedora"] and cli.platform()["os"] == "fcos":
        print("https://ostree.fedoraproject.org")
        return
    if argv[:2] != ["admin", "pin"]:
        raise cli.not_modelled(f"ostree {' '.join(argv[:2])}")
    options, sysroot = cli.parse(argv[2:], "unpin|u", "Unknown option {}"), Sysroot()
    if os.geteuid():
        raise cli.Error("You must be root to perform this command")
    if not options.words:
        raise cli.Error("INDEX must be specified")
    index, wanted = int(options.words[0]), "unpin" not in options
    if index >= len(sysroot.deployments):
        raise cli.Error(f"Out of range deployment index {index}, expected < {len(sysroot.deployments)}")
    deployment = sysroot.deployments[index]
    if deployment.staged and wanted:
        raise cli.Error("Cannot pin staged deployment")
    print(f"Deployment {index} is {'already' if deployment.pinned == wanted else 'now'} {'un' * (not wanted)}pinned")
    deployment.pinned = wanted
    sysroot.save()
