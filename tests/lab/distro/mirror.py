"""Builds the tree that the lab serves under the real repositories' host names."""

import gzip
import hashlib
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from . import bookworm, container, cuda, debs, el7, el9, fedora, flatcar, noble, nvidia, rpms, signing, stream
from .container import IMAGES
from .platforms import PLATFORMS
from .rpms import run, write_files
from .standins import kmod

PUBLISHED_KEYS = {
    "rpmfusion": f"{nvidia.RPMFUSION}/RPM-GPG-KEY-rpmfusion-nonfree-fedora-2020",
    "cuda": f"{nvidia.CUDA}/D42D0685.pub",
    "toolkit": f"{nvidia.TOOLKIT}/gpgkey",
    "epel7": f"{el7.EPEL}/RPM-GPG-KEY-EPEL-7",
    "epel9": f"{stream.EPEL}/RPM-GPG-KEY-EPEL-9",
    "epel10": f"{stream.EPEL}/RPM-GPG-KEY-EPEL-10",
    "rpmfusion_el10": f"{nvidia.RPMFUSION_EL}/RPM-GPG-KEY-rpmfusion-nonfree-el-10",
    stream.SIGNER: stream.KEY,
}
_REPOMD = "http://linux.duke.edu/metadata/repo"


def build_mirror(dest: Path, payload: Path) -> dict:
    """Fills dest/HOST/PATH, packing NVIDIA's programs from `payload`. Returns the third parties' key fingerprints."""
    dest = dest.resolve()
    vendors = {"debian", "ubuntu", *(signer for platform in PLATFORMS.values() for signer in platform.keys.values())}
    with tempfile.TemporaryDirectory(prefix="mirror") as work, signing.keys([*PUBLISHED_KEYS, *vendors]) as keys:
        repos = [*el7.repos(), *el9.repos(), *nvidia.repos(payload), cuda.repo(payload)]
        images = []
        for name, platform in PLATFORMS.items():
            if platform.os in ("debian", "ubuntu", "flatcar"):
                continue
            family = {"fcos": fedora, "scos": stream, "rhcos": stream, "rocky": el9}.get(platform.os, el7)
            images += [(name, image, family.base(platform, image)) for image in platform.images]
            if platform.os in ("fcos", "scos"):
                images.append((name, container.IMAGE, container.packages(platform)))
            if family is fedora:
                repos += fedora.repos(platform, keys[f"fedora{platform.releasever}"].fingerprint[-8:].lower())
            elif platform.os == "scos":
                repos += stream.repos(platform, keys[stream.SIGNER].fingerprint[-8:].lower())
        for host in {IMAGES, *(repo.url.split("/")[0] for repo in repos)}:
            shutil.rmtree(dest / host, ignore_errors=True)
        packages = [p for repo in repos for p in repo.packages] + [p for _, _, base in images for p in base]
        built = rpms.build(packages, Path(work))
        with ThreadPoolExecutor(4) as pool:
            jobs = [pool.submit(_publish, dest, repo, built, keys) for repo in repos]
            jobs += [pool.submit(_install_image, dest, *image, built) for image in images]
            jobs.append(pool.submit(_publish_toolkit_debs, dest, payload, keys["toolkit"]))
            jobs.append(pool.submit(bookworm.publish, dest, payload, keys["debian"]))
            jobs.append(pool.submit(noble.publish, dest, payload, keys["ubuntu"]))
            jobs.append(pool.submit(flatcar.publish, dest, payload))
            for job in jobs:
                job.result()
        write_files(dest, {path: keys[name].public for name, path in PUBLISHED_KEYS.items()})
        write_files(dest, {fedora.GRAPH: fedora.graph(PLATFORMS.values())})
        write_files(dest, {f"{cuda.URL}/D42D0685.pub": keys["cuda"].public})
        write_files(dest, {f"{IMAGES}/keys/{name}": keys[name].public for name in vendors})
        return {name: keys[name].fingerprint for name in PUBLISHED_KEYS}


def _publish(dest, repo, built, keys):
    top = dest / repo.url
    for signer, packages in {repo.signer: repo.packages, **repo.copies}.items():
        paths = []
        for package in packages:
            folder = top / repo.folder.format(initial=package.name[0].lower())
            folder.mkdir(parents=True, exist_ok=True)
            paths.append(shutil.copy(built / package.filename, folder))
        if signer:
            keys[signer].sign_packages(paths)
    if repo.metadata:
        run("createrepo_c", "--quiet", "--no-database", "--general-compress-type=gz", top)
    if repo.modules:
        write_files(top, {"modules.yaml": repo.modules})
        run("modifyrepo_c", "--mdtype=modules", top / "modules.yaml", top / "repodata")
        (top / "modules.yaml").unlink()
    if repo.metadata == "zst":
        _recompress(top)
    if repo.metadata_signer:
        keys[repo.metadata_signer].sign_file(top / "repodata/repomd.xml")


def _publish_toolkit_debs(dest, payload, key):
    top = dest / nvidia.TOOLKIT / "stable/deb/amd64"
    for deb in nvidia.toolkit_debs(payload):
        debs.build(deb, top)
    debs.publish_flat(top, key)


def _recompress(top):
    """Turns gzip metadata into zstd, which createrepo_c writes only from version 1."""
    ElementTree.register_namespace("", _REPOMD)
    repomd = ElementTree.parse(top / "repodata/repomd.xml")
    for data in repomd.iterfind(f"{{{_REPOMD}}}data"):
        location = data.find(f"{{{_REPOMD}}}location")
        old, plain = top / location.get("href"), top / "repodata/plain"
        plain.write_bytes(gzip.decompress(old.read_bytes()))
        old.unlink()
        run("zstd", "--quiet", "--rm", plain)
        packed = plain.with_suffix(".zst")
        digest = hashlib.sha256(packed.read_bytes()).hexdigest()
        location.set("href", f"repodata/{digest}-{data.get('type')}.xml.zst")
        data.find(f"{{{_REPOMD}}}checksum").text = digest
        data.find(f"{{{_REPOMD}}}size").text = str(packed.stat().st_size)
        packed.rename(top / location.get("href"))
    repomd.write(top / "repodata/repomd.xml", encoding="UTF-8", xml_declaration=True)


def _install_image(dest, name, image, packages, built):
    tree = dest / IMAGES / name / image.version
    tree.mkdir(parents=True)
    database = ["--root", tree, "--dbpath", PLATFORMS[name].dbpath, "--define=_db_backend sqlite"]
    run("rpm", "--install", "--noscripts", "--noplugins", *database, *(built / p.filename for p in packages))
    if image.kernel:
        kmod.write_dependencies(tree / "usr/lib/modules" / image.kernel)
