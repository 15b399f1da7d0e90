"""Debian 12's container image, made from its packages. It has no compiler, and a mirror for apt to get one from."""

import shutil
import subprocess
from pathlib import Path

from lab import cache
from lab.archive import KEYRING, source
from lab.shell import run, write
from real.archive import KERNEL
from real.mirror import PATH, SOURCES, mirror

NAME = "docker.io/library/debian:12"


def _build(folder):
    root = folder / "root"
    run(
        *("unshare", "--mount", "mmdebstrap", "--mode=root", "--variant=apt", f"--keyring={KEYRING}"),
        *('--aptopt=Acquire::Retries "3"', "--dpkgopt=force-unsafe-io", "bookworm", root, source("bookworm", ["main"])),
    )
    packages = mirror((root / "var/lib/dpkg/status").read_text(), "gcc", "make", f"linux-headers-{KERNEL}")
    shutil.copytree(packages, root / PATH.lstrip("/"))
    (root / "etc/apt/sources.list").unlink()
    write(root / "etc/apt/sources.list.d/debian.sources", SOURCES)
    run("tar", "--numeric-owner", "--exclude=./dev/*", "-C", root, "-cf", folder / "image.tar", ".")
    shutil.rmtree(root)


def archive():
    return cache.cached("real-image", _build, Path(__file__), KERNEL, SOURCES) / "image.tar"


def give(lab, node):
    """Puts it in podman's store on a lab node, which has no route to Docker Hub."""
    with archive().open("rb") as file:
        subprocess.run(lab.ssh_command(node, "podman", "import", "--quiet", "-", NAME), stdin=file, check=True)
