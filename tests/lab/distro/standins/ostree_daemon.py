"""rpm-ostreed. The stand-in works in a child of the client, and takes the limit of open files from this idle unit."""

import os
import resource
import subprocess
import sys
import tempfile

UNIT = "rpm-ostreed.service"


def activate():
    if not os.geteuid():
        subprocess.run(["systemctl", "start", UNIT], capture_output=True, check=False)


def detach():
    """Returns in a process that outlives the client. The client passes on its output and its exit status."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        if child := os.fork():
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            for file, stream in ((out, sys.stdout), (err, sys.stderr)):
                file.seek(0)
                stream.write(file.read())
            sys.exit(status)
        os.setsid()
        os.dup2(out.fileno(), 1)
        os.dup2(err.fileno(), 2)


def inherit_limit():
    shown = subprocess.run(["systemctl", "show", "-P", "MainPID", UNIT], capture_output=True, text=True, check=False)
    if pid := int(shown.stdout.strip() or 0):
        soft, hard = resource.prlimit(pid, resource.RLIMIT_NOFILE)[0], resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(soft, hard), hard))
