"""Finding a Python on a node, or bringing one."""

from __future__ import annotations

import re

from ...module_utils._paths import BOOT_SCRIPT, JOURNAL, PYTHON_DIR
from ...module_utils._versions import version_key
from .._data import gpus, pins
from .._errors import CollectionError
from .._model.observation import Observation
from . import python_archive
from .remote import Remote

KEPT_INTERPRETER = f"{PYTHON_DIR}/bin/python3"
_SPACE_MIB = 400
# Beside the final place, because /tmp and /var/tmp may be noexec, and so that keeping it is a rename.
_TEMPORARY = "/var/lib/gpuready-python."
# The oldest and newest minor version of Python 3 that suit both our modules and ansible-core, by its first release.
_SUITABLE = {(2, 16): (8, 12), (2, 18): (8, 13), (2, 20): (9, 14), (2, 22): (9, 15)}

# Arguments: the oldest and the newest minor version, then the candidates.
_PROBE = r"""
echo "gpuready:user=$(id -u)"
echo "gpuready:architecture=$(uname -m)"
echo "gpuready:glibc=$(getconf GNU_LIBC_VERSION 2>/dev/null)"
[ ! -e @JOURNAL@ ] && [ ! -e @SCRIPT@ ] || echo gpuready:prepared=yes
echo "gpuready:free=$(df -Pm /var/lib | { read -r _; read -r _ _ _ free _; echo "$free"; })"
check="import sys, ssl, ctypes, lzma, bz2, zlib; sys.exit(not (3, $1) <= sys.version_info[:2] <= (3, $2))"
shift 2
for python; do
    if "$python" -B -c "$check" >/dev/null 2>&1; then echo "gpuready:python=$(command -v "$python")"; break; fi
done
""".replace("@JOURNAL@", JOURNAL).replace("@SCRIPT@", BOOT_SCRIPT)

# The first line clears copies that an interrupted run left over a day ago.
_UNPACK = rf"""
find /var/lib -maxdepth 1 -path '{_TEMPORARY}??????' -mtime +0 -exec rm -rf {{}} +
folder=$(mktemp -d {_TEMPORARY}XXXXXX) || exit
if tar -xzf - --no-same-owner -C "$folder" && "$folder/python/bin/python3" -c 'import ssl'; then
    echo "gpuready:folder=$folder"
else
    rm -rf "$folder"; exit 1
fi
"""
_KEEP = 'mkdir -p -m 755 "${2%/*}" && rm -rf "$2" && mv "$1/python" "$2" && rmdir "$1" && sync'


def suitable_versions(ansible_version: str) -> tuple[int, int]:
    releases = [release for release in _SUITABLE if release <= version_key(ansible_version)[:2]]
    if not releases:
        oldest = ".".join(map(str, min(_SUITABLE)))
        raise CollectionError(
            f"The controller has ansible-core {ansible_version}, and gpuready.k8s needs {oldest} or later.",
            f"Upgrade it, for example with `pip install 'ansible-core>={oldest}'` on Python 3.10 or later.",
        )
    return _SUITABLE[max(releases)]


def _answers(output: str) -> dict[str, str]:
    """The prefix sets them apart from login banners."""
    return {key: value.strip() for key, value in re.findall(r"gpuready:(\w+)=(.*)", output)}


def _check_portable_fits(found: dict[str, str], custom: bool) -> None:
    if not custom and version_key(found["glibc"]) < version_key(pins.PYTHON_GLIBC):
        raise CollectionError(
            f"It has no suitable Python, and the portable one needs glibc {pins.PYTHON_GLIBC}: it has "
            f"{found['glibc'] or 'none'}.",
            "This OS is not supported. Take the host out of gpu_nodes.",
        )
    if found["free"].isdigit() and int(found["free"]) < _SPACE_MIB:
        raise CollectionError(
            f"/var/lib has {found['free']} MiB free, and a Python needs {_SPACE_MIB}.", "Free some space."
        )


def ensure_python(
    remote: Remote, host: Observation, chosen: str | None, ansible_version: str, even_without_gpu: bool
) -> None:
    """Give the node an interpreter: the user's choice, its own, ours from an earlier run, or a temporary copy."""
    oldest, newest = suitable_versions(ansible_version)
    own = ["/usr/bin/python3", *(f"python3.{minor}" for minor in range(newest, oldest - 1, -1))]
    # The user's choice may be newer than Ansible has been tested with, and may be a command like `env python3`.
    limits = (str(oldest), "99" if chosen else str(newest))
    candidates = [chosen] if chosen else [KEPT_INTERPRETER, *own, "/usr/libexec/platform-python"]
    found = _answers(remote.shell(gpus.PROBE + _PROBE, *limits, *candidates))
    if found.get("user") != "0":
        raise CollectionError(
            "Ansible is not root on it.", "Let the remote user use sudo, and do not set ansible_become: false."
        )
    host.has_gpu, host.is_prepared = "gpu" in found, "prepared" in found
    host.interpreter = found.get("python") or (chosen if chosen and " " in chosen else None)
    if host.interpreter or not (host.has_gpu or host.is_prepared or even_without_gpu):
        return
    if chosen:
        raise CollectionError(
            f"ansible_python_interpreter is {chosen}, which on this node is not a whole Python 3.{oldest} or later.",
            "Unset it, and a portable Python is brought along.",
        )
    _check_portable_fits(found, custom=bool(host.settings.python_sha256))
    archive = python_archive.obtain(host.settings, found["architecture"])
    host.temporary_python = _answers(remote.shell(_UNPACK, stdin=archive))["folder"]
    host.interpreter = f"{host.temporary_python}/python/bin/python3"


def keep(remote: Remote, host: Observation) -> None:
    if host.temporary_python:
        remote.shell(_KEEP, host.temporary_python, PYTHON_DIR)
        host.temporary_python, host.interpreter = None, KEPT_INTERPRETER


def remove_temporary(remote: Remote, host: Observation) -> None:
    if host.temporary_python:
        remote.shell('rm -rf "$1"', host.temporary_python)
        host.temporary_python = host.interpreter = None
