"""Runs in the chroot: takes steps with the collection's module_utils, while /srv is served on the loopback.

A step is the name of an action and its arguments. Its record has the result or the error, the commands of the package
manager, and the packages that came and went.
"""

import contextlib
import http.server
import json
import os
import shlex
import shutil
import subprocess
import sys
import threading
from functools import partial

from plugins.module_utils import _dkms, _rpm_download
from plugins.module_utils._errors import NodeError
from plugins.module_utils._journal import restore_points, store
from plugins.module_utils._ostree import layer
from plugins.module_utils._packages import managers, rpm
from plugins.module_utils._packages.base import Request
from plugins.module_utils._packages.ensure import ensure
from plugins.module_utils._packages.reinstall import reinstall
from plugins.module_utils._system import run

_run, _commands = subprocess.run, []


class _Quiet(http.server.SimpleHTTPRequestHandler):
    def send_error(self, code, *_):
        """With the status's usual name."""
        super().send_error(code)

    def log_message(self, *_):
        pass


def _noting(argv, **options):
    done = _run(argv, **options)
    if argv[0] in ("yum", "dnf"):
        streams = {"out": done.stdout.splitlines(), "err": done.stderr.splitlines()}
        _commands.append({"line": shlex.join(argv), "status": done.returncode, **streams})
    return done


def _manager(method, *arguments):
    result = getattr(managers.current(), method)(*arguments)
    return sorted(result) if isinstance(result, set) else result


def _unpack_source(package, version, key):
    shutil.rmtree(_dkms.PREBUILT_DIR, ignore_errors=True)
    os.makedirs(f"{_dkms.PREBUILT_DIR}/usr/src", exist_ok=True)
    _dkms._unpack_rpm(package, version, key, 60)
    return sorted(os.listdir(f"{_dkms.PREBUILT_DIR}/usr/src"))


def _cut_and_repair(request):
    before = managers.current().listing()
    with contextlib.suppress(NodeError):
        ensure(Request(**request), check_mode=False)
    left = sorted(row[1] for row in managers.current().listing() if row[0] == "victim")
    managers.current().repair(before)
    return {"left": left, "is_busy": managers.current().is_busy()}


def _own(names):
    with store.editing() as journal:
        journal["original"]["packages"] = dict.fromkeys(names)


def _open_point(is_armed=True):
    restore_points.begin([], [], anew=False)
    if is_armed:
        restore_points.arm()


def _until_killed(request):
    """In a process of its own, whose id is in /victim.pid. Returns whether that was killed."""
    if not (pid := os.fork()):
        with open("/victim.pid", "w") as file:
            file.write(str(os.getpid()))
        try:
            ensure(Request(**request), check_mode=False)
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(pid, 0)[1])


_ACTIONS = {
    "own": _own,
    "open_point": _open_point,
    "until_killed": _until_killed,
    "restore": lambda name: restore_points.restore(name, None, 60)["kept"],
    "cut": _cut_and_repair,
    "ensure": lambda request: ensure(Request(**request), check_mode=False)["changed"],
    "reinstall": lambda request: reinstall(Request(**request), check_mode=False)["changed"],
    "manager": _manager,
    "unpack_source": _unpack_source,
    "download": lambda urls, key: _rpm_download.ensure(urls, "/var/tmp/downloads", key, None)["changed"],
    "layer_name": layer._request_name,
    "command": lambda line: run(shlex.split(line), timeout=300).out,
    "shell": lambda script: run(["sh", "-c", script], timeout=300).out,
}


def _installed():
    """Keys have other ids in every run."""
    packages = rpm.installed()
    keys = sum(package["name"] == "gpg-pubkey" for package in packages)
    labels = {"{name}-{version}-{release}".format(**package) for package in packages if package["name"] != "gpg-pubkey"}
    return labels | {f"key {number + 1}" for number in range(keys)}


def main():
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 80), partial(_Quiet, directory="/srv"))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    subprocess.run = _noting
    with open(sys.argv[1]) as file:
        steps = json.load(file)
    records, before = {}, _installed()
    for name, (action, *arguments) in steps.items():
        try:
            outcome = {"result": _ACTIONS[action](*arguments)}
        except NodeError as error:
            outcome = {"error": str(error)}
        after = _installed()
        changes = {"came": sorted(after - before), "went": sorted(before - after)}
        records[name], before = {**outcome, **changes, "commands": _commands.copy()}, after
        _commands.clear()
    json.dump(records, sys.stdout)


main()
