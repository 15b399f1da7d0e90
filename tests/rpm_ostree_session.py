"""A session with rpm-ostree on the platform fcos39, and what the real program has answered in it.

vm/test_ostree_session.py plays it to the real program, and integration/test_rpm_ostree_standin.py to the stand-in.
"""

import base64
import io
import json
import re
from pathlib import Path

from ansible_collections.gpuready.k8s.plugins.module_utils._rpm_writer import File, Package, write
from lab.distro import PLATFORMS

VERSION = "2024.9"
RECORDING = Path(__file__).with_name("recordings") / f"rpm-ostree-{VERSION}.json"
FOLDER = "/var/tmp/rpms"
KERNEL = PLATFORMS["fcos39"].image.kernel
# Whoever plays the session waits for the next boot after these.
REBOOT = "systemctl reboot"
FINALIZE = "rpm-ostree finalize-deployment --allow-missing-checksum --allow-unlocked"
_STATUS = "rpm-ostree status --json"
_LAYER = "rpm-ostree install --idempotent --allow-inactive --lock-finalization --cache-only"
_UPGRADE = "rpm-ostree upgrade --bypass-driver --lock-finalization"
_LOCK = "touch /run/ostree/staged-deployment-locked"
_FILE = "usr/bin/driver"
_COPIES = f"/ostree/deploy/*/deploy/*/{_FILE}"
_SIZES = f"stat --format=%s {_COPIES} | sort"
_KILL_CLIENT = (
    f"({_LAYER} {FOLDER}/slow.rpm & until pgrep -xf 'sleep 999'; do sleep 1; done; kill -9 $!; wait) >/dev/null 2>&1"
)
_WRITABLY = """unshare --mount sh -c 'mount -o remount,bind,rw /sysroot 2>/dev/null; exec "$@"' sh"""
# The daemon shows the lock file only if that was there when it last read the deployments.
_VARYING = {"timestamp", "base-commit-meta", "layered-commit-meta", "gpg-enabled", "finalization-locked"}
_VARYING |= {"pending-base-checksum", "pending-base-timestamp", "pending-base-version"}
_PROGRESS = re.compile(r"\.\.\.done$|rpm-md|^Freed: |^Will download: |objects imported|deployment count change")


def _driver(version, kernel=KERNEL):
    module = File(f"/usr/lib/modules/{kernel}/extra/nvidia/nvidia.ko", data=f"version={version}\n".encode())
    files = [module, File(f"/{_FILE}", 0o755, f"{version}\n".encode()), File("/etc/driver.conf", data=b"a\n")]
    more = {"requires": {"kernel-uname-r": kernel}, "scripts": {"post": f"depmod -a {kernel}\n"}}
    return Package("driver", version, "1", "x86_64", "A driver", files, **more)


def _one_file(name, path, **scripts):
    return Package(name, "1", "1", "noarch", name, [File(path, data=name.encode())], scripts=scripts)


PACKAGES = {
    "driver-1": _driver("1"),
    "driver-2": _driver("2"),
    "driver-3": _driver("3", "6.0.0-1.fc39.x86_64"),
    "posttrans": _one_file("posttrans", "/usr/share/posttrans", posttrans="exit 3\n"),
    # For a kernel that a repository has, as Fedora's archive has each one that an update leaves behind.
    "driver-4": _driver("4", "6.5.6-300.fc39.x86_64"),
    "rival": _one_file("rival", f"/{_FILE}"),
    "slow": _one_file("slow", "/usr/share/slow", post="exec sleep 999\n"),
}
COMMANDS = f"""\
{_STATUS}
rpm-ostree rollback
rpm-ostree finalize-deployment --allow-missing-checksum
rpm-ostree cleanup --pending
rpm-ostree kargs --deploy-index=1
rpm-ostree kargs --delete=nothing
rpm-ostree install --frobnicate strace
rpm-ostree install nothing
rpm-ostree install runc
rpm-ostree uninstall strace
rpm-ostree kargs --lock-finalization --append=list=a,b --append=list=c --append=mark '--append=text="a b"'
{_STATUS}
rpm-ostree kargs --deploy-index=0
rpm-ostree rollback
ostree admin pin 0
{REBOOT}
{_STATUS}
{_LAYER} {FOLDER}/driver-3.rpm
{_LAYER} {FOLDER}/posttrans.rpm
{_KILL_CLIENT}; {_STATUS} | grep -A1 '"transaction"'; rpm-ostree cleanup --pending; rpm-ostree cancel
{_STATUS}
{_LAYER} strace
{_LAYER} runc {FOLDER}/driver-1.rpm
{_LOCK}
{_STATUS}
{_LAYER} {FOLDER}/driver-1.rpm
{_LAYER} {FOLDER}/driver-2.rpm
{_LAYER} {FOLDER}/rival.rpm
rpm-ostree install {FOLDER}/driver-1.rpm
ostree admin pin 1
{FINALIZE}
{_STATUS}
rpm -q driver && cat /{_FILE} /etc/driver.conf && grep -c nvidia /usr/lib/modules/*/modules.dep
rpm-ostree upgrade
{_UPGRADE}
{_UPGRADE} --uninstall=driver-1-1.x86_64
{_STATUS}
{_UPGRADE}
rpm-ostree cleanup --pending
{_WRITABLY} rm {_COPIES}
rpm-ostree kargs --lock-finalization --append=mark
{_SIZES}
{_STATUS}
rpm-ostree kargs --lock-finalization --delete=mark
{_STATUS}
rpm-ostree install --uninstall=driver-1-1.x86_64 tmux {FOLDER}/driver-2.rpm
{_STATUS}
rpm-ostree finalize-deployment --allow-missing-checksum
{FINALIZE}
{_STATUS}
rpm-ostree rollback
{_STATUS}
rpm-ostree finalize-deployment --allow-missing-checksum
{REBOOT}
{_STATUS}
rpm-ostree cleanup --rollback
ostree admin pin --unpin 1
rpm-ostree uninstall --lock-finalization runc
{_WRITABLY} truncate --size=0 {_COPIES}
rpm-ostree kargs --lock-finalization --append=mark
{_SIZES}
rpm-ostree uninstall --lock-finalization driver-1-1.x86_64
{_STATUS}
{FINALIZE}
rpm-ostree cleanup --rollback
{_LAYER} {FOLDER}/driver-1.rpm
{_SIZES}
rpm-ostree install --uninstall=driver-1-1.x86_64 {FOLDER}/driver-4.rpm
""".splitlines()


def package_script():
    """A shell script that puts the packages into FOLDER."""
    lines = [f"mkdir -p {FOLDER}"]
    for name, package in PACKAGES.items():
        write(package, content := io.BytesIO())
        lines.append(f"echo {base64.b64encode(content.getvalue()).decode()} | base64 -d >{FOLDER}/{name}.rpm")
    return "\n".join(lines)


def play(run, reboot):
    """`run(command)` gives a CompletedProcess, and `reboot(command)` returns in the boot after that command."""
    for command in COMMANDS:
        if command in (REBOOT, FINALIZE):
            reboot(command)
            yield {"command": command}
            continue
        done = run(command)
        stdout = json.loads(done.stdout) if command == _STATUS else done.stdout.splitlines()
        yield {"command": command, "status": done.returncode, "stdout": stdout, "stderr": done.stderr.splitlines()}


def recorded():
    return json.loads(RECORDING.read_text())


def _essence(answer):
    """Without what tells of the work in progress, or of the system under rpm-ostree."""
    stdout = answer.get("stdout", [])
    if answer["command"] == _STATUS:
        deployments = [{key: one[key] for key in sorted(one.keys() - _VARYING)} for one in stdout["deployments"]]
        stdout = [*deployments, {key: stdout[key] for key in ("transaction", "update-driver")}]
    else:
        stdout = [re.sub(r".* (?=list=a,b)", "", line) for line in stdout if not _PROGRESS.search(line)]
    stderr = [re.sub(r"[0-9a-f]{2}/?[0-9a-f]{62}", "DIGEST", line) for line in answer.get("stderr", [])]
    # The solver's explanation, whose order and repository names differ from one libdnf to the next.
    details = re.sub(r" from \S+", "", "".join(line for line in stderr if line.startswith(" ")))
    stderr = [line for line in stderr if not line.startswith(" ")]
    return {**answer, "stdout": stdout, "stderr": stderr, "details": sorted(details.split())}


def essence(answers):
    """Commits are numbered as they first appear, so it shows which are the same and which are new."""
    numbers = {}
    text = json.dumps(list(map(_essence, answers)))
    return json.loads(re.sub(r"[0-9a-f]{64}", lambda found: f"#{numbers.setdefault(found[0], len(numbers))}", text))
