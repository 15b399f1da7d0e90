"""rpm-ostreed. The stand-in works in the client, and takes the limit of open files from this idle unit."""

import os
import resource
import subprocess

UNIT = "rpm-ostreed.service"


def activate():
    if not os.geteuid():
        subprocess.run(["systemctl", "start", UNIT], capture_output=True, check=False)


def inherit_limit():
    shown = subprocess.run(["systemctl", "show", "-P", "MainPID", UNIT], capture_output=True, text=True, check=False)
    if pid := int(shown.stdout.strip() or 0):
        soft, hard = resource.prlimit(pid, resource.RLIMIT_NOFILE)[0], resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(soft, hard), hard))
