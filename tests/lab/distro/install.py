"""Dresses a node's root as one of the platforms."""

import hashlib
import json
import re
import shlex
import shutil
from datetime import datetime, timezone
from pathlib import Path

from . import bookworm, etc, flatcar, noble
from .container import IMAGES
from .platforms import PLATFORMS
from .rpms import Link, launcher, write_files
from .standins import grub, initramfs
from .standins.sysroot import Deployment, Sysroot

_ZINCATI_UNIT = """\
[Unit]
Description=Zincati Update Agent

[Service]
ExecStart=/usr/bin/sleep infinity

[Install]
WantedBy=multi-user.target
"""
_DAEMON_UNIT = """\
[Unit]
Description=rpm-ostree System Management Daemon

[Service]
Type=exec
ExecStart=/usr/bin/sleep infinity
"""


def install_platform(root: Path, platform: str, mirror: Path) -> None:
    """Call once, before the node's first boot, with a mirror from build_mirror()."""
    row = PLATFORMS[platform]
    images = mirror / IMAGES
    # Debian's rpm and python3-dnf bring these, and none of the platforms has them.
    for program in ("rpmbuild", "rpmsign", "rpmspec"):
        (root / "usr/bin" / program).unlink(missing_ok=True)
    shutil.rmtree(root / "etc/dnf", ignore_errors=True)
    (root / "etc/lab").mkdir(parents=True, exist_ok=True)
    shutil.copytree(
        Path(__file__).parent / "standins",
        root / "usr/libexec/lab/distro/standins",
        ignore=shutil.ignore_patterns("__pycache__"),
        dirs_exist_ok=True,
    )
    settings = {"os": row.os, "releasever": row.releasever, "rpm_ostree": row.rpm_ostree}
    settings["cluster_image"] = row.cluster_image
    write_files(
        root, {"/usr/libexec/lab/distro/platform.json": json.dumps(settings), "/usr/sbin/depmod": launcher("depmod")}
    )
    if system := {"debian": bookworm, "ubuntu": noble, "flatcar": flatcar}.get(row.os):
        system.install(root, row, images)
        return
    write_files(
        root,
        {
            **etc.release_files(row),
            **etc.repo_files(row),
            **{f"/etc/pki/rpm-gpg/{name}": (images / "keys" / key).read_text() for name, key in row.keys.items()},
            "/usr/lib/rpm/macros.d/macros.lab": f"%_dbpath {row.dbpath}\n",
        },
    )
    (_install_ostree if row.rpm_ostree else _install_el)(root, row, images / platform)


def _fcos_files(platform):
    key = f"RPM-GPG-KEY-fedora-{platform.releasever}"
    files = {
        f"/etc/pki/rpm-gpg/{key}-x86_64": Link(f"{key}-primary"),
        "/etc/systemd/system/multi-user.target.wants/zincati.service": Link("/usr/lib/systemd/system/zincati.service"),
        "/usr/lib/systemd/system/zincati.service": _ZINCATI_UNIT,
    }
    if platform.oci:
        signed = {"type": "signedBy", "keyType": "GPGKeys", "keyPaths": [f"/etc/pki/rpm-gpg/{key}-primary"]}
        policy = {"default": [{"type": "reject"}], "transports": {"docker": {"quay.io/fedora/fedora-coreos": [signed]}}}
        files["/usr/lib/coreos/coreos-containers-policy.json"] = json.dumps(policy)
    if platform.cluster_image:
        files["/etc/systemd/system/zincati.service.d/mco-disabled.conf"] = "[Unit]\nConditionPathExists=/enoent\n"
    return files


def _rebase_arguments(platform, checksum, commit):
    if commit["digest"]:
        return ["--experimental", f"ostree-unverified-registry:{platform.cluster_image}@{commit['digest']}"]
    url, description = commit["custom_origin"]
    return [checksum, "--custom-origin-url", url, "--custom-origin-description", description]


def _install_ostree(root, platform, images):
    files = {
        "/etc/rpm-ostreed.conf": "[Daemon]\n",
        "/usr/bin/ostree": launcher("ostree"),
        "/usr/bin/rpm-ostree": launcher("rpm_ostree"),
        "/usr/lib/systemd/system/rpm-ostreed.service": _DAEMON_UNIT,
        "/usr/lib/tmpfiles.d/ostree-booted.conf": "f /run/ostree-booted 0644 root root -\n",
        "/usr/lib/tmpfiles.d/ostree-run.conf": "L /run/ostree - - - - /ostree/run\n",
    }
    if platform.update:
        files["/etc/lab/os-update"] = f"{platform.update.version}\n"
    if platform.os == "fcos":
        files |= _fcos_files(platform)
        (root / "etc/zincati/config.d").mkdir(parents=True, exist_ok=True)
    write_files(root, files)
    for folder in ("etc/modprobe.d", "etc/pki/rpm-gpg", "etc/yum.repos.d"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    sysroot = Sysroot(root)
    for image in platform.images:
        checksum = image.checksum
        day = datetime.strptime(re.search(r"\d{8}", image.version)[0], "%Y%m%d").replace(tzinfo=timezone.utc)
        digest = f"sha256:{hashlib.sha256(checksum.encode()).hexdigest()}"
        commit = sysroot.commits[checksum] = {
            "version": image.version,
            "kernel": image.kernel,
            "timestamp": int(day.timestamp()),
            "digest": digest if platform.oci else None,
        }
        if platform.cluster_image and not platform.oci:
            url = f"pivot://{platform.cluster_image}@{digest}"
            commit["custom_origin"] = [url, "Managed by machine-config-operator"]
        if platform.cluster_image and image is platform.update:
            write_files(root, {"/etc/lab/os-rebase": shlex.join(_rebase_arguments(platform, checksum, commit)) + "\n"})
        tree = sysroot.commit_tree(checksum)
        shutil.copytree(images / image.version, tree, symlinks=True)
        links = {name: Link(f"usr/{name}") for name in ("bin", "sbin", "lib", "lib64")}
        write_files(tree, {"usr/lib/os-release": etc.os_release(platform, image), **links})
    base = next(iter(sysroot.commits))
    first = Deployment(base, base, platform.kargs.split(), sysroot.commits[base]["timestamp"])
    first.osname = "fedora-coreos" if platform.os == "fcos" else platform.os
    shutil.copytree(sysroot.commit_tree(base), sysroot.tree(first), symlinks=True)
    sysroot.deployments = [first]
    sysroot.booted_name = first.name
    sysroot.save()


def _package_manager(root, platform):
    if platform.os == "rocky":
        for folder in ("aliases.d", "modules.d", "modules.defaults.d", "plugins"):  # Those of the package dnf-data.
            (root / "etc/dnf" / folder).mkdir(parents=True, exist_ok=True)
        return {
            "/etc/dnf/dnf.conf": etc.DNF_CONF,
            "/etc/dnf/vars/contentdir": "pub/rocky\n",
            "/usr/bin/yum": Link("dnf-3"),
        }
    (root / "etc/yum/pluginconf.d").mkdir(parents=True, exist_ok=True)
    return {
        "/etc/yum.conf": "[main]\ncachedir=/var/cache/yum/$basearch/$releasever\nkeepcache=0\ngpgcheck=1\nplugins=1\n",
        "/usr/bin/yum": launcher("yum"),
    }


def _install_el(root, platform, images):
    kernel = platform.image.kernel
    shutil.copytree(images / platform.image.version, root, symlinks=True, dirs_exist_ok=True)
    extra_kargs = platform.kargs.partition(" ro ")[2]
    files = {
        "/etc/default/grub": f'GRUB_TIMEOUT=1\nGRUB_DEFAULT=saved\nGRUB_CMDLINE_LINUX="{extra_kargs}"\n',
        "/etc/grub2.cfg": Link("../boot/grub2/grub.cfg"),
        f"/boot/vmlinuz-{kernel}": f"Linux version {kernel}\n",
        **_package_manager(root, platform),
        "/usr/bin/dracut": launcher("dracut"),
        "/usr/sbin/dracut": Link("../bin/dracut"),
        "/usr/bin/lsinitrd": launcher("lsinitrd"),
        "/usr/sbin/grubby": launcher("grubby"),
    }
    if platform.os == "centos":
        files["/etc/yum/vars/infra"] = "stock\n"
    if not platform.nouveau_in_initramfs:
        files["/etc/dracut.conf.d/image.conf"] = 'omit_drivers+=" nouveau "\n'
    write_files(root, files)
    for folder in ("etc/dracut.conf.d", "etc/modprobe.d"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    initrd = f"/boot/initramfs-{kernel}.img"
    initramfs.build(root, kernel, root / initrd.lstrip("/"))
    entry = grub.Entry(f"Linux ({kernel})", f"/boot/vmlinuz-{kernel}", platform.kargs.split(), initrd)
    grub.Menu([entry], entry.title).save(root)
