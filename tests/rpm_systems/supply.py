"""What a chroot gets to install: repositories, and the packages that the collection writes itself."""

import hashlib
import shutil
import struct
import tempfile
from gzip import compress, decompress
from pathlib import Path

from ansible_collections.gpuready.k8s.plugins.module_utils import _rpm_writer
from ansible_collections.gpuready.k8s.plugins.module_utils._rpm_writer import File
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.supply import PackageFile
from ansible_collections.gpuready.k8s.plugins.plugin_utils._supply import packaging
from lab import cache
from lab.distro import rpms, signing
from lab.shell import run, write

SERVER = "http://127.0.0.1"
OWN = "gpuready-nvidia-driver"


def published(repos):
    """A folder for /srv, with each repository under its `url`, and each signer's key as `keys/NAME`."""

    def build(top):
        signers = {name for repo in repos for name in (repo.signer, repo.metadata_signer) if name}
        with tempfile.TemporaryDirectory() as work, signing.keys(signers) as keys:
            built = rpms.build([package for repo in repos for package in repo.packages], Path(work))
            for name, key in keys.items():
                if paths := {built / p.filename for repo in repos if repo.signer == name for p in repo.packages}:
                    key.sign_packages(paths)
                write(top / "keys" / name, key.public)
            for repo in repos:
                (top / repo.url).mkdir(parents=True)
                for package in repo.packages:
                    shutil.copy(built / package.filename, top / repo.url)
                run("createrepo_c", "--quiet", "--no-database", "--general-compress-type=gz", top / repo.url)
                if repo.metadata_signer:
                    keys[repo.metadata_signer].sign_file(top / repo.url / "repodata/repomd.xml")

    return cache.cached("rpm-repositories", build, repos, Path(__file__))


def own_driver(root, version, kernel=None):
    """Writes a driver's package with each kind of file that ours has, and returns its path in the root."""
    package_file = PackageFile(OWN, version, "1.gpuready.open", "x86_64", "rpm")
    files = [
        File("/usr/bin/nvidia-modprobe", 0o4755, data=b"#!/bin/sh\n"),
        File(f"/usr/lib64/nvidia/libcuda.so.{version}", 0o755, data=version.encode()),
        File("/usr/lib64/nvidia/libcuda.so.1", link=f"libcuda.so.{version}"),
        File("/usr/share/nvidia/empty"),
    ]
    scripts = {name: f"echo {name} {version} $1 >>/scripts.log\n" for name in ("post", "postun")}
    path = root / package_file.node_path.lstrip("/")
    path.parent.mkdir(parents=True, exist_ok=True)
    packaging.write(
        package_file, "A driver", files, path, requires={"kernel-uname-r": kernel} if kernel else {}, scripts=scripts
    )
    return package_file.node_path


def one_file(root, name, check=None):
    path = f"/var/tmp/{name}.rpm"
    _rpm_writer.ensure(f"{root}{path}", name, "One file", f"/usr/share/gpuready/{name}", "text\n", check)
    return path


def with_other_content(package, old, new):
    """The bytes of a package whose header is signed, with another payload and with the MD5 sum and size of that."""

    def end_of_header(start):
        entries, size = struct.unpack_from(">2I", package, start + 8)
        return start + 16 + 16 * entries + size

    header = end_of_header(96) + -end_of_header(96) % 8
    payload = end_of_header(header)
    body = package[header:payload] + compress(decompress(package[payload:]).replace(old, new))
    signature = package[:header].replace(hashlib.md5(package[header:]).digest(), hashlib.md5(body).digest())
    return signature.replace(struct.pack(">I", len(package) - header), struct.pack(">I", len(body))) + body
