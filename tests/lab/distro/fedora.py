"""Fedora's packages: the CoreOS base images, the release's repositories and Koji."""

import json
from dataclasses import dataclass

from . import coreos
from .rpms import Package, Repo


@dataclass(frozen=True)
class Release:
    top: str
    metadata: str
    gcc: str
    # Each is what `fedora`, `updates-archive` and `updates` hold. The images have the archive's glibc.
    glibc: tuple[str, str, str]
    kernels: tuple[list[str], list[str], list[str]]
    has_archive: bool = True


RELEASES = {
    # Nothing is known of how long `updates-archive` keeps an ended release, so this one has none.
    "35": Release(
        top="dl.fedoraproject.org/pub/archive/fedora/linux",
        metadata="gz",
        gcc="11.2.1-1",
        glibc=("2.34-7", "2.34-35", "2.34-35"),
        kernels=(["5.14.10-300"], [], ["5.17.13-200"]),
        has_archive=False,
    ),
    "38": Release(
        top="dl.fedoraproject.org/pub/archive/fedora/linux",
        metadata="gz",
        gcc="13.2.1-1",
        glibc=("2.37-1", "2.37-4", "2.37-19"),
        kernels=(["6.2.9-300"], [], ["6.8.9-100"]),
    ),
    "39": Release(
        top="dl.fedoraproject.org/pub/archive/fedora/linux",
        metadata="gz",
        gcc="13.2.1-3",
        glibc=("2.38-7", "2.38-10", "2.38-19"),
        kernels=(["6.5.6-300"], ["6.11.7-100"], ["6.11.9-100"]),
    ),
    "44": Release(
        top="dl.fedoraproject.org/pub/fedora/linux",
        metadata="zst",
        gcc="16.0.1-1",
        glibc=("2.43-2", "2.43-5", "2.43-7"),
        kernels=(["6.19.10-300"], ["7.1.3-200", "7.1.4-200", "7.1.6-200"], ["7.1.8-200"]),
    ),
}
ARCHIVE = "fedoraproject-updates-archive.fedoraproject.org/fedora"
GRAPH = "raw-updates.coreos.fedoraproject.org/v1/graph"


def graph(platforms):
    """The update graph of the OSTree remote, without its edges. A query for that of the images gets the same."""
    followers = (one for one in platforms if one.os == "fcos" and not one.oci and not one.cluster_image)
    nodes = [{"version": i.version, "metadata": {}, "payload": i.checksum} for one in followers for i in one.images]
    return json.dumps({"nodes": nodes, "edges": []})


def base(platform, image):
    release = platform.releasever
    dist = f".fc{release}"
    return [
        *coreos.base(platform, image, dist, RELEASES[release].glibc[1] + dist),
        Package("zincati", f"0.0.25-6{dist}"),
        Package("fedora-repos", f"{release}-1", arch="noarch"),
        Package("fedora-repos-archive", f"{release}-1", arch="noarch"),
        Package(
            "fedora-release-coreos",
            f"{release}-1",
            provides=["fedora-release", "system-release", f"system-release({release})"],
            arch="noarch",
        ),
    ]


def repos(platform, key_id):
    number = platform.releasever
    release = RELEASES[number]
    dist, signer = f".fc{number}", f"fedora{number}"
    urls = (
        f"{release.top}/releases/{number}/Everything/x86_64/os",
        f"{ARCHIVE}/{number}/x86_64",
        f"{release.top}/updates/{number}/Everything/x86_64",
    )
    found = []
    for url, glibc, kernels in zip(urls, release.glibc, release.kernels, strict=True):
        packages = coreos.glibc(glibc + dist)
        for kernel in kernels:
            packages += coreos.kernel(f"{kernel}{dist}.x86_64") + coreos.headers(f"{kernel}{dist}.x86_64")
        found.append(Repo(url, signer, packages, metadata=release.metadata))
    needs_headers = {"needs_headers": "kernel-devel-uname-r"} if int(number) < 36 else {}
    found[0].packages += coreos.tools(release.gcc, dist, **needs_headers) + coreos.utilities(dist)
    found[1].folder = "."
    if not release.has_archive:
        del found[1]
    return found + coreos.koji("kojipkgs.fedoraproject.org/packages", platform, signer, key_id)
