"""Unpacks a layer onto a base tree and runs its scriptlets in a sandbox.

As in bubblewrap, a scriptlet sees the new tree's /usr and /etc, /sys, a read-only /var and no network. A tree has no
programs of its own, so for that time it borrows the node's through symbolic links.
"""

import os
import shutil
import subprocess
from pathlib import Path

from . import cli, packages

_ALLOWED = ("/usr/", "/lib/", "/lib64/", "/bin/", "/sbin/", "/etc/", "/opt/", "/var/", "/run/")
_NEVER_BORROWED = ("usr/lib/modules", "usr/src", "usr/share/rpm", "usr/etc", "usr/local")
_BORROWED_ETC = ("alternatives", "group", "lab", "ld.so.cache", "nsswitch.conf", "os-release", "passwd")
_MOUNT_POINTS = (".node", "dev", "proc", "sys", "tmp", "var", "run")
_ENTER = """\
mount --rbind /usr .node/usr
mount --rbind /etc .node/etc
for name in dev proc sys; do mount --rbind "/$name" "$name"; done
mount --bind -o ro var var
exec chroot . "$@"
"""


def assemble(sysroot, base, tree, files, replace_files):
    shutil.copytree(sysroot.commit_tree(base), tree, symlinks=True)
    if not files:
        return
    for file in files:
        _check_importable(packages.header(file))
    headers, problems = packages.transact(tree, install=files, scripts=False, replace_files=replace_files)
    if problems:
        raise cli.Error(_conflict(files) or f"Checkout: {problems[0]}")
    _share_files(sysroot, tree, headers)
    for name in ("var", "run"):
        shutil.rmtree(tree / name, ignore_errors=True)
    for name in (*_MOUNT_POINTS, ".node/usr", ".node/etc", "etc"):
        (tree / name).mkdir(exist_ok=True)
    links = [*_borrowable(Path("usr"), tree, sysroot.tree(sysroot.booted)), *(Path("etc", n) for n in _BORROWED_ETC)]
    links = [name for name in links if not os.path.lexists(tree / name)]
    for name in links:
        (tree / name).symlink_to("/.node" / name)
    for section, tag in (("%prein", "prein"), ("%post", "postin"), ("%posttrans", "posttrans")):
        for header in headers:
            if header[tag]:
                _run_script(tree, header, section, tag)
    for name in links:
        if (tree / name).is_symlink():
            (tree / name).unlink()
    for name in _MOUNT_POINTS:
        shutil.rmtree(tree / name)
    (tree / "etc").rename(tree / "usr/etc")


def _conflict(files):
    """The last package is checked out first."""
    taken = set()
    for header in map(packages.header, reversed(files)):
        for path, digest in zip(header["filenames"], header["filedigests"], strict=True):
            if digest and path in taken:
                link = f"{digest[:2]}/{digest[2:]}.file to {Path(path).name}"
                return f"Checkout {header['nevra']}: Hardlinking {link}: File exists"
            taken.add(path)
    return None


def _share_files(sysroot, tree, headers):
    """A package's files are hard links into the repository, so what was done to one in place is in every new tree."""
    for header in headers:
        for other in (sysroot.tree(one) for one in sysroot.deployments if header["nevra"] in one.layer):
            for name in (path[1:] for path in header["filenames"] if path.startswith("/usr/")):
                if (other / name).is_file() and not (other / name).is_symlink():
                    shutil.copy(other / name, tree / name)


def _check_importable(header):
    for path in header["filenames"]:
        if not f"{path}/".startswith(_ALLOWED) or path.startswith("/usr/local/"):
            raise cli.Error(f"Importing package '{header['name']}': Analyzing {path}: Unsupported path")


def _borrowable(folder, tree, booted):
    """The entries of the node's /usr that the tree lacks, less those that come from the booted layer."""
    for entry in os.scandir("/" / folder):
        name = folder / entry.name
        if str(name) in _NEVER_BORROWED:
            continue
        is_folder = entry.is_dir(follow_symlinks=False)
        if is_folder and (tree / name).is_dir():
            yield from _borrowable(name, tree, booted)
        elif is_folder or not os.path.lexists(booted / name):
            yield name


def _run_script(tree, header, section, tag):
    name = header["name"]
    interpreter = header[f"{tag}prog"] or ["/bin/sh"]
    if interpreter[0] == "<lua>":
        raise cli.Error(f"Package '{name}' has (currently) unsupported <lua> script in '{section}'")
    (tree / "tmp/script").write_text(header[tag])
    command = ["unshare", "--mount", "--net", "sh", "-ec", _ENTER, "sh", *interpreter, "/tmp/script", "1"]
    result = subprocess.run(
        command, cwd=tree, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
    )
    identifier = f"rpm-ostree({name}.{section[1:]})"
    if result.stdout and shutil.which("systemd-cat"):
        subprocess.run(["systemd-cat", "-t", identifier], input=result.stdout, check=False)
    if result.returncode:
        # Until 2025.9 it takes an exit status for a wait status.
        how = "killed by signal" if cli.rpm_ostree_version() < (2025, 9) else "exited with code"
        raise cli.Error(
            f"Running {section} for {name}: bwrap({interpreter[0]}): Child process {how} "
            f"{result.returncode}; run `journalctl -t '{identifier}'` for more information"
        )
