"""A Debian root with gcc, kmod and the headers of a kernel that is too new, as a machine on which to compile."""

import shutil
import tempfile
from pathlib import Path

from lab import cache
from lab.archive import KEYRING, source
from lab.shell import run
from real.archive import TOO_NEW_KERNEL

_PACKAGES = ("gcc", "make", "kmod", f"linux-headers-{TOO_NEW_KERNEL}")
# The root is shared, so all that a command writes goes to a folder of its own.
_ENTER = """
root=$1 scratch=$2
shift 2
mount --bind -o ro "$root" "$root"
mount --bind "$scratch" "$root/var/tmp"
mount -t tmpfs tmp "$root/tmp"
mount -t proc proc "$root/proc"
exec env -i PATH=/usr/sbin:/usr/bin chroot "$root" "$@"
"""


def _bootstrap(root):
    run(
        *("unshare", "--mount", "mmdebstrap", "--mode=root", "--variant=essential", f"--keyring={KEYRING}"),
        "--include=" + ",".join(_PACKAGES),
        '--aptopt=Acquire::Retries "3"',
        "--dpkgopt=force-unsafe-io",
        *("bookworm", root, source("bookworm", ["main"]), source("bookworm-security", ["main"])),
    )


class Builder:
    def __init__(self):
        self.root = cache.cached("real-builder", _bootstrap, _PACKAGES)

    def _run(self, scratch, *command):
        isolated = ("unshare", "--mount", "--net", "--pid", "--fork", "--kill-child")
        return run(*isolated, "sh", "-ec", _ENTER, "sh", self.root, scratch, *command)

    def exchange(self, script, *arguments, send, receive=None):
        with tempfile.TemporaryDirectory() as scratch:
            shutil.copy(send, Path(scratch, "sent"))
            output = self._run(scratch, "sh", "-c", script, "sh", "/var/tmp/sent", "/var/tmp/result", *arguments)
            if receive:
                shutil.copy(Path(scratch, "result"), receive)
        return output

    def modinfo(self, module, field):
        return self._run(module.parent, "modinfo", f"--field={field}", f"/var/tmp/{module.name}").strip()
