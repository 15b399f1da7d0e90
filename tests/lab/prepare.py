"""Everything that a lab needs and that outlives it: downloads, the base of nodes, images and repositories."""

import contextlib
import json
import os
from concurrent.futures import ThreadPoolExecutor

from lab import cache, conda, containers, debian, distro, images, layers, real_programs
from lab.distro import runfile
from lab.guest.prepare import prepare as prepare_guests
from lab.layout import SOURCE, STANDINS
from lab.openshift.node import build_launcher
from lab.operator.prepare import prepare as prepare_operator
from lab.shell import run

FINGERPRINTS, CHECKSUMS = "fingerprints.json", "checksums.json"
OLD_KUBERNETES = "1.23.5"


def _base():
    packages = distro.NODE_APT_PACKAGES
    return cache.cached("base", lambda folder: debian.build_base(folder, packages), SOURCE / "debian.py", packages)


def _images():
    base = _base()
    inputs = (base.name, SOURCE / "images.py", STANDINS / "images", STANDINS / "labnode")
    return cache.cached("images", lambda folder: images.build(folder, base), *inputs)


def _build_mirror(folder):
    fingerprints = distro.build_mirror(folder / "hosts", STANDINS / "nvidia")
    (folder / FINGERPRINTS).write_text(json.dumps(fingerprints))
    (folder / CHECKSUMS).write_text(json.dumps(runfile.publish(folder / "hosts", STANDINS / "nvidia")))


def _layers():
    base = _base()
    return cache.cached("layers", lambda folder: layers.build(folder, base), base.name, SOURCE / "layers.py")


def _containers(parts):
    base, hosts, source = parts["base"], parts["mirror"] / "hosts", SOURCE / "containers.py"
    common = cache.cached(
        "rootfs", lambda folder: containers.build_common(folder, base, parts["layers"]), parts["layers"].name, source
    )
    # A mirror that is built again from the same inputs has other keys.
    inputs = (common.name, parts["mirror"] / FINGERPRINTS, STANDINS)
    return cache.cached("containers", lambda folder: containers.build(folder, common, base, hosts), *inputs)


def _build_preload(folder):
    run("gcc", "-shared", "-fPIC", "-Wall", "-o", folder / "proc-modules.so", STANDINS / "proc-modules.c")


def _kubernetes(nodes):
    version = OLD_KUBERNETES if any(node.needs_old_kubernetes for node in nodes) else conda.KUBERNETES
    return cache.cached(
        "kubernetes", lambda folder: conda.build_kubernetes(folder, version), SOURCE / "conda.py", version
    )


def prepare(nodes=()):
    """Return the cache's folders by name. What only CRI-O nodes or guests need is there only if `nodes` has one."""
    real = real_programs.folder()
    from_conda = SOURCE / "conda.py"
    packaged = (SOURCE / "distro", STANDINS / "nvidia", STANDINS / "labnode/elf.py")
    pool, one_by_one = ThreadPoolExecutor(4), ThreadPoolExecutor(1)
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(os.umask, os.umask(0o022))
        cleanup.callback(pool.shutdown)
        cleanup.callback(one_by_one.shutdown, cancel_futures=True)
        jobs = {
            "images": pool.submit(_images),
            "containerd": pool.submit(cache.cached, "containerd", debian.build_containerd_17, SOURCE / "debian.py"),
            "mirror": pool.submit(cache.cached, "mirror", _build_mirror, *packaged),
            "preload": pool.submit(cache.cached, "preload", _build_preload, STANDINS / "proc-modules.c"),
            "layers": pool.submit(_layers),
            # These share a package cache.
            "kubernetes": one_by_one.submit(_kubernetes, nodes),
            "python2": one_by_one.submit(cache.cached, "python2", conda.build_python2, from_conda),
            "python": one_by_one.submit(cache.cached, "python", conda.build_portable_python, from_conda),
        }
        parts = {name: job.result() for name, job in jobs.items()}
    parts["base"] = _base()
    parts["containers"] = _containers(parts)
    parts |= prepare_operator(parts["images"])
    if any(node.guest for node in nodes):
        parts |= prepare_guests(parts) | {"standin_images": parts["images"]}
    if real:
        parts |= real_programs.prepare(real, parts["base"], parts["images"])
    if any(node.crio for node in nodes):
        parts["crio"] = cache.cached("crio", build_launcher, STANDINS / "crio/crio.c")
    cache.drop_unused()
    return parts
