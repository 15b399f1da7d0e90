"""A runtime's real daemon on a copy of a Tree, in namespaces of its own and with no device of the host.

The rest of /usr is a lab node's, with its runc and conmon.
"""

import functools
import subprocess
import tempfile
import threading
from contextlib import contextmanager

import pytest

from lab import archive, cache, prepare, real_programs
from lab.isolation import DROPPED
from lab.shell import run

_ENTER = """\
mount -t tmpfs root "$ROOT"
cd "$ROOT"
mkdir -p usr proc sys/fs/cgroup dev etc run tmp var/lib program
cp --archive "$TREE/." .
mount -t overlay usr -o "lowerdir=$ROOT/usr:$USR" usr
for name in bin sbin lib lib64; do ln -s usr/$name $name; done
ln -s ../run var/run
mount --bind -o ro "$PROGRAMS" program
mount -t proc -o ro proc proc
for name in null urandom; do touch dev/$name; mount --bind /dev/$name dev/$name; done
ip link set lo up
# A config can have containerd look for the default route's address.
ip link add eth0 up type veth peer name nowhere
ip address add 192.0.2.2/24 dev eth0
ip route add default via 192.0.2.1
exec chroot . setpriv --bounding-set="$DROPPED" env PATH=/program:/usr/bin:/usr/sbin "$@"
"""


def releases(name, *others):
    """Parameters for a fixture: those in $GPUREADY_REAL_PROGRAMS, and the others."""
    folder = real_programs.tree(name)
    found = [*others, *sorted(path.name for path in folder.iterdir())] if folder else list(others)
    return found or [pytest.param(None, marks=pytest.mark.skip(f"{real_programs.VARIABLE} has no {name}"))]


def programs(name, release):
    """The folder that has them. The release `unstable` is Debian's package of that name."""

    def unpack(folder):
        with archive.private_apt(line=archive.source("sid", ["main"])) as (apt, lists):
            run(*apt, "download", name, cwd=lists)
            run("dpkg-deb", "--extract", *lists.glob("*.deb"), folder)

    if release != "unstable":
        return real_programs.tree(f"{name}/{release}")
    usr = cache.cached(f"unstable-{name}", unpack, name) / "usr"
    return usr / "sbin" if (usr / "sbin").is_dir() else usr / "bin"


@functools.cache
def _usr():
    return f"{prepare._layers()}/podman/usr:{prepare._base()}/usr"


@contextmanager
def started(tree, programs, *command):
    """Yields the lines of its log. The programs in that folder come first on its PATH."""
    namespaces = ("unshare", "--mount", "--net", "--pid", "--ipc", "--uts", "--cgroup", "--fork", "--kill-child")
    with tempfile.TemporaryDirectory() as root:
        env = {"PATH": "/usr/sbin:/usr/bin", "ROOT": root, "TREE": tree.root, "PROGRAMS": programs, "DROPPED": DROPPED}
        env["USR"] = _usr()
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen([*namespaces, "sh", "-ec", _ENTER, "sh", *command], env=env, text=True, **streams) as one:
            deadline = threading.Timer(60, one.kill)
            deadline.start()
            try:
                yield one.stdout
            finally:
                deadline.cancel()
                one.kill()
