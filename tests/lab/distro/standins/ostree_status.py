"""rpm-ostree status."""

import json

from . import cli, ostree_lock

_REF = "fedora:fedora/x86_64/coreos/stable"
_IMAGE = "ostree-image-signed:docker://quay.io/fedora/fedora-coreos:stable"
_ZINCATI = {"driver-name": "Zincati", "driver-sd-unit": "zincati.service"}


def _cluster_image():
    return cli.platform()["cluster_image"]


def image_reference(commit):
    return f"ostree-unverified-registry:{_cluster_image()}@{commit['digest']}" if _cluster_image() else _IMAGE


def status(sysroot, options):
    shown = [sysroot.booted] if "booted" in options else sysroot.deployments
    deployments = [_describe(sysroot, deployment) for deployment in shown]
    running = ostree_lock.current()
    if "json" in options:
        report = {
            "deployments": deployments,
            "transaction": running
            and [running["method"], f":1.{running['pid']}", "/org/projectatomic/rpmostree1/fedora_coreos"],
            "cached-update": None,
            "update-driver": None if _cluster_image() else _ZINCATI,
        }
        print(json.dumps(report, indent=2, separators=(",", " : ")))
    else:
        _print_text(deployments, running)
    return 77 if "pending-exit-77" in options and sysroot.deployments[0].name != sysroot.booted_name else 0


def _describe(sysroot, deployment):
    commit = sysroot.commits[deployment.base]
    entry = {
        "id": f"{deployment.osname}-{deployment.name}",
        "osname": deployment.osname,
        "checksum": deployment.checksum,
        "serial": deployment.serial,
        "version": commit["version"],
        "timestamp": deployment.timestamp,
        "booted": deployment.name == sysroot.booted_name,
        "staged": deployment.staged,
        "pinned": deployment.pinned,
        "unlocked": "none",
        "regenerate-initramfs": False,
        "requested-packages": deployment.requested,
        "requested-local-packages": deployment.local,
        "requested-local-fileoverride-packages": [],
        "requested-base-removals": [],
        "requested-base-local-replacements": [],
        "packages": deployment.active,
        "base-removals": [],
        "base-local-replacements": [],
        "base-remote-replacements": {},
    }
    if cli.platform()["rpm_ostree"] == "2022.1":
        del entry["base-remote-replacements"]
    bootable = {"version": commit["version"], "ostree.linux": commit["kernel"], "ostree.bootable": True}
    if commit["digest"]:
        labels = {"fedora-coreos.stream": "stable", "org.opencontainers.image.version": commit["version"]}
        entry["container-image-reference"] = image_reference(commit)
        entry["container-image-reference-digest"] = commit["digest"]
        entry["base-commit-meta"] = {
            "ostree.manifest-digest": commit["digest"],
            "ostree.container.image-config": json.dumps({"architecture": "amd64", "config": {"Labels": labels}}),
        }
    elif "custom_origin" in commit:
        entry |= {"origin": deployment.base, "custom-origin": commit["custom_origin"], "base-commit-meta": bootable}
    else:
        entry |= {"origin": _REF, "gpg-enabled": True}
        entry["base-commit-meta"] = {"fedora-coreos.stream": "stable", **bootable}
    if deployment.checksum != deployment.base:
        entry["base-checksum"] = deployment.base
        entry["base-version"] = commit["version"]
        entry["base-timestamp"] = commit["timestamp"]
        entry["layered-commit-meta"] = {"rpmostree.clientlayer": True, **({} if commit["digest"] else bootable)}
    if deployment.staged and sysroot.lock_file.exists():
        entry["finalization-locked"] = True
    return entry


def _print_text(deployments, running):
    print(f"State: busy\nTransaction: {running['title']}" if running else "State: idle")
    print("Deployments:" if _cluster_image() else "AutomaticUpdatesDriver: Zincati\nDeployments:")
    for entry in deployments:
        print(f"{'*' if entry['booted'] else ' '} {entry.get('origin') or entry['container-image-reference']}")
        rows = {
            "Version": entry["version"],
            "LayeredPackages": " ".join(entry["packages"]),
            "LocalPackages": " ".join(entry["requested-local-packages"]),
        }
        print("".join(f"{key:>25}: {value}\n" for key, value in rows.items() if value))
