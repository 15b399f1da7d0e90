"""Where CentOS Stream keeps kernel headers, and the tools that build with them.

Nothing is expected of the image's own repositories. The URLs name the release, since the first images call themselves
by the cluster's version.
"""

from __future__ import annotations

from ..._data import platforms
from ..._model.observation import Observation
from ..._supply.keys import fingerprint
from .. import repositories
from ..repositories import Repository
from . import headers

_KEY = "centos_keys"
# akmods, and what it and RPM Fusion's libraries require that one release or another of CentOS Stream lacks.
_FROM_EPEL = (
    "akmods", "kmodtool", "fakeroot", "fakeroot-libs", "egl-gbm", "egl-wayland", "egl-x11", "libvdpau", "ocl-icd",
    "OpenCL-ICD-Loader", "opencl-filesystem",
)  # fmt: skip


def sources(host: Observation) -> list[Repository]:
    release, machine = platforms.release_of(host.facts), host.facts["architecture"]
    stream, epel = f"{host.settings.mirror('centos_stream')}/{release}-stream", f"epel{release}"
    return [
        *(
            Repository(f"stream-{name.lower()}", f"{stream}/{name}/{machine}/os", _KEY)
            for name in ("AppStream", "BaseOS", "CRB")
        ),
        Repository("epel", f"{host.settings.mirror(epel)}/{release}/Everything/{machine}", epel, only=_FROM_EPEL),
    ]


def compiler_repositories(host: Observation) -> list[Repository]:
    for repository in sources(host):
        repositories.require(host, repository)
    return sources(host)


def container_sources(host: Observation) -> tuple[list[Repository], str]:
    return [source for source in sources(host) if not source.only], "RPM-GPG-KEY-centosofficial*"


def koji(host: Observation) -> headers.Koji:
    key_path = sources(host)[0].key_path
    return headers.Koji(host.settings.mirror("centos_koji"), key_path, fingerprint(host.settings, _KEY))


def needs_matched(host: Observation) -> bool:
    return True
