"""Stand-in for rpm-ostree: its command line, and the commands that only reorder or drop deployments."""

import os
import shutil
import subprocess

from . import cli, ostree_change, ostree_daemon, ostree_kargs, ostree_lock, ostree_status
from .sysroot import Sysroot

ERROR_PREFIX = "error: "
_OSNAME = "os= stateroot="
_LAYER = f"""{_OSNAME} reboot|r dry-run|n assumeyes|y allow-inactive idempotent unchanged-exit-77 lock-finalization
enablerepo= disablerepo= releasever="""
_NEW_BASE = (
    f"{_OSNAME} reboot|r cache-only|C download-only lock-finalization bypass-driver unchanged-exit-77 uninstall="
)
# The options that 2022.1 does not have yet.
_LATER = {"stateroot=", "assumeyes|y", "enablerepo=", "disablerepo=", "releasever=", "quiet|q"}
_REAL_ONLY = "apply-live compose db initramfs initramfs-etc override refresh-md reload reset search usroverlay"


def _cleanup(sysroot, options):
    if options.words:
        raise cli.Error("Too few or too many arguments")
    if not options.keys() & {"base", "pending", "rollback", "repomd"}:
        raise cli.Error("At least one cleanup option must be specified")
    if "repomd" in options:
        shutil.rmtree(ostree_change.METADATA, ignore_errors=True)
    if options.keys() & {"pending", "rollback"}:
        before, index = sysroot.deployments, sysroot.deployments.index(sysroot.booted)
        kept = before[index if "pending" in options else 0 : index + 1 if "rollback" in options else None]
        sysroot.deployments = [deployment for deployment in before if deployment in kept or deployment.pinned]
        sysroot.save()
        if sysroot.deployments == before:
            print("Deployments unchanged.")


def _rollback(sysroot, _options):
    deployments = sysroot.deployments
    if len(deployments) == 1:
        raise cli.Error("No rollback deployment found")
    if deployments[0].staged:
        raise cli.Error("Staged deployment (remove with cleanup -p)")
    target = next(iter(deployments[deployments.index(sysroot.booted) + 1 :]), sysroot.booted)
    print(f"Moving '{target.name}' to be first deployment")
    deployments.remove(target)
    deployments.insert(0, target)
    sysroot.save()
    if target is not sysroot.booted:
        ostree_change.print_difference(sysroot, sysroot.booted, target)
        print(ostree_change.QUEUED)


def _finalize(sysroot, options):
    if len(options.words) > 1:
        raise cli.Error("Too many arguments passed")
    if not options.words and "allow-missing-checksum" not in options:
        raise cli.Error("Must provide expected CHECKSUM or --allow-missing-checksum")
    if options.words and "allow-missing-checksum" in options:
        raise cli.Error("Cannot specify both CHECKSUM and --allow-missing-checksum")
    staged = sysroot.deployments[0]
    if not staged.staged:
        raise cli.Error("No pending staged deployment found")
    # An image's digest stands for the base checksum.
    found = sysroot.commits[staged.base]["digest"] or staged.base
    if options.words and options.words[0] != found:
        raise cli.Error(f"Expected staged base checksum {options.words[0]}, but found {found}")
    is_locked = staged.locked if cli.rpm_ostree_version() >= (2024, 6) else sysroot.lock_file.exists()
    if not is_locked and "allow-unlocked" not in options:
        raise cli.Error("Staged deployment already unlocked")
    if is_locked:
        sysroot.lock_file.unlink(missing_ok=True)
    staged.locked = False
    sysroot.save()
    options["reboot"] = [""]


# Command -> options, function, and the D-Bus method of its transaction.
_COMMANDS = {
    "status": ("json verbose|v booted|b pending-exit-77 pretty|p", ostree_status.status, None),
    "cancel": ("", ostree_lock.cancel, None),
    "install": (
        f"{_LAYER} uninstall= cache-only|C download-only apply-live|A force-replacefiles",
        ostree_change.install,
        "UpdateDeployment",
    ),
    "uninstall": (f"{_LAYER} install= all", ostree_change.uninstall, "PkgChange"),
    "kargs": (f"{_OSNAME} {ostree_kargs.OPTIONS}", ostree_kargs.kargs, "KernelArgs"),
    "deploy": (f"{_NEW_BASE} skip-branch-check disallow-downgrade", ostree_change.deploy, "Deploy"),
    "upgrade": (f"{_NEW_BASE} allow-downgrade", ostree_change.upgrade, "Upgrade"),
    "rebase": (
        f"{_OSNAME} reboot|r skip-purge cache-only|C download-only custom-origin-description= custom-origin-url= "
        "experimental disallow-downgrade lock-finalization bypass-driver uninstall=",
        ostree_change.rebase,
        "Rebase",
    ),
    "cleanup": (f"{_OSNAME} base|b pending|p rollback|r repomd|m", _cleanup, "Cleanup"),
    "rollback": ("reboot|r", _rollback, "Rollback"),
    "finalize-deployment": (f"{_OSNAME} allow-missing-checksum allow-unlocked", _finalize, "FinalizeDeployment"),
}


def main(argv):
    if "--version" in argv:
        print(f"rpm-ostree:\n Version: '{cli.platform()['rpm_ostree']}'\n Features:\n  - rust\n  - compose")
        return 0
    command = next((word for word in argv if not word.startswith("-")), None)
    if command in _REAL_ONLY.split():
        raise cli.not_modelled(f"rpm-ostree {command}")
    if command not in _COMMANDS:
        raise cli.Error(f"Unknown command '{command}'" if command else "No command specified")
    known, function, method = _COMMANDS[command]
    lacking = _LATER if cli.platform()["rpm_ostree"] == "2022.1" else ()
    known = " ".join(entry for entry in f"{known} quiet|q peer".split() if entry not in lacking)
    options = cli.parse(argv, known, "Unknown option {}")
    del options.words[0]
    ostree_daemon.activate()
    osname = Sysroot().booted.osname
    if options.last("os", options.last("stateroot", osname)) != osname:
        raise cli.not_modelled("a second stateroot")
    if not method or (command == "kargs" and not ostree_kargs.edits(options)):
        return function(Sysroot(), options)
    if os.geteuid():
        raise cli.Error(f"rpmostreed OS operation {method} not allowed for user")
    ostree_daemon.detach()
    with ostree_lock.transaction(method, "".join(f"{word} " for word in argv)):
        ostree_daemon.inherit_limit()
        status = function(Sysroot(), options)
        if "reboot" in options and "dry-run" not in options:
            ostree_lock.REBOOTING.touch()
            subprocess.run(["systemctl", "--no-block", "reboot"], check=True)
    return status
