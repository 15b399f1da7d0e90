"""A root under a throw-away overlay, with no network but its own loopback, and without the host's /dev or /sys."""

import json
import subprocess
from pathlib import Path

from lab.shell import run

_CHECKOUT = Path(__file__).parents[2]
_ENTER = """\
ip link set lo up
mount -t overlay root -o "lowerdir=$LOWER,upperdir=upper,workdir=work" merged
cd merged
mkdir -p code/plugins code/rpm_systems
mount -t proc -o ro proc proc
mount --bind -o ro "$CHECKOUT/plugins" code/plugins
mount --bind -o ro "$CHECKOUT/tests/rpm_systems" code/rpm_systems
exec chroot . env PYTHONPATH=/code PYTHONDONTWRITEBYTECODE=1 "$@"
"""


class Chroot:
    def __init__(self, folder, lower, python="python3"):
        """Files that are put in `upper` between two commands appear in the root."""
        self._folder, self._lower, self._python, self.upper = folder, lower, python, folder / "upper"
        for name in ("upper", "work", "merged"):
            (folder / name).mkdir(parents=True)

    def run(self, *command):
        namespaces = ("unshare", "--mount", "--net", "--pid", "--ipc", "--uts", "--fork", "--kill-child")
        env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root", "LOWER": self._lower, "CHECKOUT": _CHECKOUT}
        options = {"cwd": self._folder, "env": env, "stdin": subprocess.DEVNULL, "timeout": 600}
        return run(*namespaces, "sh", "-ec", _ENTER, "sh", *command, **options)

    def take(self, steps):
        """What came of each of these steps of `inside.py`, by name."""
        (self.upper / "steps.json").write_text(json.dumps(steps))
        return json.loads(self.run(self._python, "-m", "rpm_systems.inside", "/steps.json"))
