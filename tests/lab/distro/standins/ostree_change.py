"""rpm-ostree install, uninstall, deploy, upgrade and rebase: edit the pending deployment and stage the result."""

import hashlib
import re
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from . import cli, ostree_status

METADATA = Path("/var/cache/rpm-ostree/repomd")
_POLICY = Path("/usr/lib/coreos/coreos-containers-policy.json")
REBOOT = 'Run "systemctl reboot" to start a reboot'
QUEUED = f"Changes queued for next boot. {REBOOT}"


def install(sysroot, options):
    if not options.words:
        raise cli.Error("At least one PACKAGE must be specified")
    for name in ("enablerepo", "disablerepo"):
        if name in options:
            raise cli.Error(f"--{name} currently only works in a container build")
    if "apply-live" in options:
        raise cli.not_modelled("rpm-ostree install --apply-live")
    return _change(sysroot, options, add=options.words)


def uninstall(sysroot, options):
    if not options.words and "all" not in options:
        raise cli.Error("At least one PACKAGE must be specified")
    if "install" not in options:
        options["cache-only"] = [""]
    pending = sysroot.deployments[0]
    remove = pending.requested + pending.local if "all" in options else options.words
    return _change(sysroot, options, add=options.get("install", []), remove=remove)


def deploy(sysroot, options):
    if not options.words:
        raise cli.Error("REVISION must be specified")
    _check_driver(options)
    wanted = options.words[0].removeprefix("version=").removeprefix("revision=")
    for checksum, commit in sysroot.commits.items():
        if wanted in (checksum, commit["version"], commit["digest"]):
            return _change(sysroot, options, base=checksum)
    raise cli.Error(f"Version {wanted} not found in fedora:fedora/x86_64/coreos/stable")


def upgrade(sysroot, options):
    _check_driver(options)
    # The OSTree remote has none of the releases that came as images.
    is_image = bool(sysroot.commits[sysroot.deployments[0].base]["digest"])
    followed = [checksum for checksum, commit in sysroot.commits.items() if bool(commit["digest"]) == is_image]
    return _change(sysroot, options, base=followed[-1])


def rebase(sysroot, options):
    """To the stream's image, or as the machine-config-operator calls it: by digest, or with a custom origin."""
    _check_driver(options)
    if not options.words:
        raise cli.Error("Must specify refspec, or -b branch or -r remote")
    if "custom-origin-url" in options and "custom-origin-description" not in options:
        raise cli.Error("--custom-origin-description must be supplied with --custom-origin-url")
    target = options.words[0]
    if target.startswith("ostree-image-signed:") and not _POLICY.exists():
        raise cli.Error(
            "Preparing import: Fetching manifest: containers-policy.json specifies a default of "
            "`insecureAcceptAnything`; refusing usage"
        )
    for checksum, commit in reversed(sysroot.commits.items()):
        if target != (ostree_status.image_reference(commit) if commit["digest"] else checksum):
            continue
        if commit["digest"] and checksum == sysroot.deployments[0].base:
            raise cli.Error(f"Old and new refs are equal: {target}")
        return _change(sysroot, options, base=checksum)
    raise cli.not_modelled(f"rpm-ostree rebase {target}")


def reassemble(sysroot, options, kargs):
    """New kernel arguments make a new tree from the cached packages, and not a copy of the present one."""
    options["cache-only"] = [""]
    return _change(sysroot, options, kargs=kargs)


def _check_driver(options):
    # Under the machine-config-operator, no Zincati ever runs to register itself.
    if "bypass-driver" in options or cli.platform()["cluster_image"]:
        return
    if not subprocess.run(["systemctl", "--quiet", "is-active", "zincati.service"], check=False).returncode:
        raise cli.Error(
            "Updates and deployments are driven by Zincati (zincati.service)\nSee Zincati's documentation\n"
            "Use --bypass-driver to bypass Zincati and perform the operation anyways"
        )


def _change(sysroot, options, add=(), remove=(), base=None, kargs=None):
    # Loading libdnf takes longer than all that the other commands do.
    from . import ostree_assemble, ostree_solve

    for name in ("cache-only", "dry-run"):
        if name in options and "download-only" in options:
            raise cli.Error(f"Can't specify {name} and download-only")
    pending = sysroot.deployments[0]
    new = replace(pending, base=base or pending.base, requested=list(pending.requested), local=list(pending.local))
    new.kargs = pending.kargs if kargs is None else kargs
    solver = ostree_solve.Solver(sysroot.commit_tree(new.base), METADATA)
    for request in (*remove, *options.get("uninstall", [])):
        _remove_request(new, request, "idempotent" in options)
    for request in add:
        _add_request(new, request, solver, options)
    new.requested.sort()
    new.local.sort()
    new.active = [request for request in new.requested if not solver.in_base(request)]
    if inactive := [request for request in new.requested if request not in new.active]:
        providers = (f"{request} (already provided by {solver.in_base(request)[0]})" for request in inactive)
        print("Inactive requests:", *providers, sep="\n  ")
    imported = {label for deployment in sysroot.deployments for label in deployment.layer}
    # The real one asks again only when its metadata has expired, which a caller with local RPMs cannot count on.
    solver.refresh = bool(add) and all(map(_is_local, add))
    new.layer = solver.solve(new.active, new.local, imported if "cache-only" in options else None)
    if "dry-run" in options:
        print(f"Installing {len(new.layer)} packages:", *new.layer, sep="\n  ")
        print("Exiting because of '--dry-run' option")
        return 0
    if new == pending:
        print("No upgrade available." if base and not options.words else "No change.")
        options.pop("reboot", None)
        return 77 if "unchanged-exit-77" in options else 0
    files = solver.download(new.layer)
    if "download-only" in options:
        print("Update downloaded.")
        return 0
    new.timestamp = int(time.time()) if files else sysroot.commits[new.base]["timestamp"]
    new.checksum = hashlib.sha256(f"{new}{time.time()}".encode()).hexdigest() if files else new.base
    with tempfile.TemporaryDirectory(dir="/ostree") as work:
        tree = Path(work, "tree")
        ostree_assemble.assemble(sysroot, new.base, tree, files, "force-replacefiles" in options)
        sysroot.stage(new, tree, "lock-finalization" in options)
    print("Staging deployment...done")
    print_difference(sysroot, sysroot.booted, new)
    print(REBOOT if base and not options.words else QUEUED)
    return 0


def print_difference(sysroot, before, after):
    def versions(deployment):
        form = "--queryformat=%{NAME} %{EVR} %{NEVRA}\\n"
        listed = subprocess.check_output(["rpm", "-qa", "--root", sysroot.tree(deployment), form], text=True)
        return {name: rest for name, *rest in map(str.split, sorted(listed.splitlines()))}

    old, new = versions(before), versions(after)
    found = {"Upgraded": [], "Downgraded": []}
    for name in (name for name in old if name in new and old[name] != new[name]):
        keys = [list(map(int, re.findall(r"\d+", one[name][0]))) for one in (old, new)]
        found["Upgraded" if keys[0] < keys[1] else "Downgraded"].append(f"{name} {old[name][0]} -> {new[name][0]}")
    found["Removed"] = [old[name][1] for name in old if name not in new]
    found["Added"] = [new[name][1] for name in new if name not in old]
    for title, lines in found.items():
        if lines:
            print(f"{title}:", *lines, sep="\n  ")


def _remove_request(deployment, request, idempotent):
    local = [nevra for nevra in deployment.local if request in (nevra, nevra.rsplit("-", 2)[0])]
    if request in deployment.requested:
        deployment.requested.remove(request)
    elif local:
        deployment.local.remove(local[0])
    elif not idempotent:
        raise cli.Error(f"Package/capability '{request}' is not currently requested")


def _is_local(request):
    return request.endswith(".rpm") or request.startswith("file://")


def _add_request(deployment, request, solver, options):
    if _is_local(request):
        nevra = solver.import_local(request)
        if solver.in_base(nevra):
            raise cli.Error(f"Package '{nevra}' is already in the base")
        digest = hashlib.sha256(nevra.encode()).hexdigest()
        requests, request, repeated = deployment.local, nevra, f"Package '{digest}:{nevra}' is already layered"
    else:
        if "allow-inactive" not in options and (providers := solver.in_base(request)):
            raise cli.Error(
                f'"{request}" is already provided by: {" ".join(providers)}. '
                "Use --allow-inactive to explicitly require it."
            )
        requests, repeated = deployment.requested, f"Package/capability '{request}' is already requested"
    if request not in requests:
        requests.append(request)
    elif "idempotent" not in options:
        raise cli.Error(repeated)
