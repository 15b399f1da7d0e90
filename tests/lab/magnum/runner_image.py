"""Stands in for the image of execution-environment.yml, whose base cannot be pulled: the same layout, on Debian."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from lab import cache, containers
from lab.debian import PYTHON
from lab.layout import CHECKOUT
from lab.prepare import prepare
from lab.shell import link, run, write

NAME = "registry.example.com/gpuready:lab"
# The last release for Debian's Python.
_ANSIBLE = "ansible-core>=2.19,<2.20"
# A guest takes a second for each MB of the image, and later clients have 100 more.
_CLIENT = "kubernetes<32"
_UNUSED = (
    "usr/lib/*/libicu* usr/lib/*/libpython* usr/lib/*/libproto* usr/lib/*/libdnf* usr/lib/*/libg[il]* usr/lib/file "
    "usr/lib/*/libgnutls* usr/lib/*/librpm* usr/lib/python3/dist-packages usr/lib/python3.11/config-* usr/sbin"
)


def _compile(base, tree):
    """As pip does. The pod's root is read-only, so each of its processes would do it again."""
    script = (
        f'mount --bind "$1" "$0/mnt"; chroot "$0" /{PYTHON} -m compileall -qq --invalidation-mode=unchecked-hash /mnt'
    )
    run("unshare", "--mount", "sh", "-ec", script, base, tree)


def _build_layers(folder, base):
    tree = folder / "tree"
    site = tree / "usr/local/lib/python3.11/dist-packages"
    options = ("--quiet", "--python-version=3.11", "--only-binary=:all:", "--no-compile", f"--target={site}")
    run(sys.executable, "-m", "pip", "install", *options, _ANSIBLE, _CLIENT, "-r", CHECKOUT / "requirements.txt")
    link(tree / "usr/local/bin/python3", f"/{PYTHON}")
    script = (site / "bin/ansible-playbook").read_text().partition("\n")[2]
    write(tree / "usr/local/bin/ansible-playbook", f"#!/usr/local/bin/python3\n{script}", 0o755)
    _compile(base, tree)
    run("tar", "-C", tree, "-cf", folder / "packages.tar", ".")
    shutil.rmtree(tree)
    left_out = (f"--exclude=./{pattern}" for pattern in f"{containers.LEFT_OUT} {_UNUSED}".split())
    run("tar", "--numeric-owner", *left_out, "-C", base, "-cf", folder / "base.tar", ".")


def _collection_layer(folder, base):
    galaxy = (Path(sys.executable).with_name("ansible-galaxy"), "collection")
    options = {"stdin": subprocess.DEVNULL, "env": os.environ | {"ANSIBLE_HOME": str(folder / "home")}, "umask": 0o022}
    run(*galaxy, "build", "--output-path", folder, CHECKOUT, **options)
    target = folder / "tree/usr/share/ansible/collections"
    run(*galaxy, "install", "--offline", "--force", "-p", target, *folder.glob("*.tar.gz"), **options)
    _compile(base, target)
    run("tar", "-C", folder / "tree", "-cf", folder / "collection.tar", ".")


def _digest(path):
    with open(path, "rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()


def load(lab, node):
    """Put it on a node, with the collection as it is now."""
    base, inputs = prepare()["base"], (Path(__file__), CHECKOUT / "requirements.txt")
    kept = cache.cached("runner", lambda folder: _build_layers(folder, base), base.name, *inputs)
    with tempfile.TemporaryDirectory() as name:
        folder, layers = Path(name), ["base.tar", "packages.tar", "collection.tar"]
        _collection_layer(folder, base)
        for layer in layers[:2]:
            link(folder / layer, kept / layer)
        config = {"architecture": "amd64", "os": "linux", "config": {"Env": [containers.PATH], "User": "1000"}}
        config["rootfs"] = {"type": "layers", "diff_ids": [_digest(folder / layer) for layer in layers]}
        write(folder / "config.json", json.dumps(config))
        write(folder / "manifest.json", json.dumps([{"Config": "config.json", "RepoTags": [NAME], "Layers": layers}]))
        run("tar", "--dereference", "-cf", "image.tar", "manifest.json", "config.json", *layers, cwd=folder)
        with open(folder / "image.tar", "rb") as image:
            run(*lab.ssh_command(node, "ctr", "--namespace=k8s.io", "images", "import", "-"), stdin=image)
