"""A RHEL 7 node's life under yum 3, as steps for the real program and for its stand-in.

To record them again, into `yum3.json`:

    GPUREADY_REAL_PROGRAMS=FOLDER PYTHONPATH=tests:collections build/venv/bin/python -m rpm_systems.el7
"""

import json
import shutil
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

from samples import container_of, mutable, observe

from ansible_collections.gpuready.k8s.plugins.plugin_utils._data.pins import TOOLKIT_PACKAGES
from ansible_collections.gpuready.k8s.plugins.plugin_utils._platforms import repositories
from ansible_collections.gpuready.k8s.plugins.plugin_utils._platforms.repositories import Repository
from lab import prepare, real_programs
from lab.distro import el7, etc, nvidia
from lab.distro.platforms import EL7_KERNEL, PLATFORMS
from lab.distro.rpms import Link, Package, Repo, launcher, write_files
from lab.layout import SOURCE, STANDINS
from rpm_systems import supply
from rpm_systems.chroot import Chroot
from rpm_systems.supply import OWN, SERVER

RECORDING = Path(__file__).with_name("yum3.json")
OLD, NEW = "535.183.06", "550.90.07"
KMOD = "kmod-nvidia-latest-dkms"

_PLUGIN, _PLUGIN_ASIDE = "/usr/lib/yum-plugins/versionlock.py", "/opt/versionlock.py"
_YUM_CONF = """\
[main]
cachedir=/var/cache/yum/$basearch/$releasever
keepcache=0
gpgcheck=1
plugins=1
installonly_limit=3
"""
_DBPATH = {"/usr/lib/rpm/macros.d/macros.lab": "%_dbpath /var/lib/rpm\n"}
_HOLDS = "yum-plugin-versionlock"
_KEY = "/etc/pki/rpm-gpg/RPM-GPG-KEY-gpuready-{}"
_OURS = (
    Repository("cuda", f"{SERVER}/cuda", "cuda"),
    Repository("epel", f"{SERVER}/epel", "epel7", only=("dkms", "ocl-icd", "opencl-filesystem")),
    Repository("toolkit", f"{SERVER}/toolkit", "toolkit", signs_metadata=True, is_preferred=True),
)
_OPTIONS = {"enablerepo": [*(repository.id for repository in _OURS), "optional"], "exclude": ["kernel"]}
_OTHER_HEADERS = [Package("kernel-devel", f"3.10.0-{build}.el7") for build in (957, 1062, 1127)]
_IN_IMAGE = ("bash", "glibc", "yum", "kmod", "grubby", "libseccomp", "jq", "systemd", "rpm")


def _hollow(package):
    """With its name and its dependencies. Its scripts would call programs that neither root has."""
    kept = ("/etc/yum/", "/usr/src/nvidia", "/usr/src/kernels/")
    files = {path: text for path, text in package.files.items() if path.startswith(kept)}
    files |= {f"/usr/local/bin/{package.name}": "#!/bin/sh\n"} if package.name in ("gcc", "make") else {}
    files |= {_PLUGIN: Link(_PLUGIN_ASIDE)} if _PLUGIN in package.files else {}
    # Without it dnf, unlike yum, would keep the headers of only one kernel.
    provides = [*package.provides, *["installonlypkg(kernel)"] * (package.name == "kernel-devel")]
    return replace(package, scripts={}, files=files, provides=provides)


@cache
def _repos():
    """The lab's, by shorter names. `cuda-before` is `cuda` before the newer drivers came."""
    names = {
        f"{el7.CDN}/os": "os",
        f"{el7.CDN}/optional/os": "optional",
        f"{el7.EPEL}/7/x86_64": "epel",
        nvidia.CUDA: "cuda",
        f"{nvidia.TOOLKIT}/stable/rpm/x86_64": "toolkit",
    }
    found = {
        names[repo.url]: replace(repo, url=names[repo.url], packages=list(map(_hollow, repo.packages)))
        for repo in (*el7.repos(), *nvidia.repos(STANDINS / "nvidia"))
        if repo.url in names
    }
    earlier = [package for package in found["cuda"].packages if not package.version.startswith("550.")]
    more = [
        *map(_hollow, _OTHER_HEADERS),
        Package("victim", "1.0-1"),
        Package("victim", "2.0-1", scripts={"post": "kill -9 $PPID"}),
    ]
    return {"cuda-before": Repo("cuda-before", "cuda", earlier), "more": Repo("more", "redhat", more), **found}


def family():
    packages = _repos()["cuda"].packages
    return sorted(package.name for package in packages if package.version == NEW)


def _driver(version, **more):
    tools = [f"kernel-devel-{EL7_KERNEL}", _HOLDS, "gcc", "make"]
    return {**_OPTIONS, "packages": [*tools, *(f"{name}-{version}" for name in family())], "hold": family(), **more}


def _toolkit(version, **more):
    return {
        **_OPTIONS,
        "packages": [f"{name}-{version}" for name in TOOLKIT_PACKAGES],
        "hold": TOOLKIT_PACKAGES,
        **more,
    }


def _build_container(root):
    """The commands that give CentOS 7's build container its compiler."""
    facts = mutable("centos", "7", "yum", EL7_KERNEL)
    found = container_of(observe(facts, gpu_mirrors={"centos_vault": f"{SERVER}/vault"}), EL7_KERNEL)
    files = {"/build/repos/gpuready.repo": found.repositories, "/srv/vault/7.9.2009/os/x86_64": Link("/srv/os")}
    write_files(root, {**files, "/etc/pki/rpm-gpg/RPM-GPG-KEY-CentOS-7": Link("/srv/keys/redhat")})
    return f"exec >/dev/null; {found.attempts[1]}"


def _steps(root):
    own, tied = supply.own_driver(root, NEW, EL7_KERNEL), supply.own_driver(root, "570.1", "9.9-1.el7.x86_64")
    source = f"{KMOD}-{NEW}-1.el7.x86_64.rpm"
    forged = supply.with_other_content((root / "srv/cuda-after" / source).read_bytes(), b"AUTOINSTALL", b"POST_BUILD ")
    write_files(root, {"/srv/forged.rpm": forged})
    way_back = {"disablerepo": ["*"], "enablerepo": ["gpuready-*"], "exclude": []}
    no_optional = {"enablerepo": [repository.id for repository in _OURS]}
    kernel = [f"kernel-{el7.NEWER_KERNEL}", f"kernel-devel-{el7.NEWER_KERNEL}"]
    return {
        "survey": ("manager", "available", ["kernel", "kernel-devel", "make", "yum-plugin-versionlock"], 60),
        "survey of wrapped rows": ("manager", "available", ["*OpenGL", "libglvnd", "*-base"], 60, "gpuready-*,os"),
        "survey without a match": ("manager", "available", ["nothing"], 60, "optional"),
        "survey of a dead repository": ("manager", "available", ["make"], 60, "dead"),
        "survey of an unknown repository": ("manager", "available", ["make"], 60, "unknown"),
        "what the surveys left": ("shell", "find /var/cache /var/lib /var/tmp -path '*yum*/*' ! -name yumdb"),
        "a package under another key": ("ensure", {"packages": ["jq-1.6"], "enablerepo": ["other-key"]}),
        "download without optional": ("ensure", _driver(OLD, **no_optional, download_only=True)),
        "download": ("ensure", _driver(OLD, download_only=True)),
        "driver": ("ensure", _driver(OLD)),
        "driver again": ("ensure", _driver(OLD)),
        "toolkit": ("ensure", _toolkit("1.20.0")),
        # dnf counts a cache's age in whole seconds, and one of age 0 has not expired.
        "newer drivers are published": ("shell", "ln -sfn cuda-after /srv/cuda; touch /srv/cuda/repodata/*; sleep 1.1"),
        "survey with holds": ("manager", "available", ["make", KMOD], 60, "gpuready-cuda"),
        "download past the holds": ("ensure", _driver(NEW, download_only=True)),
        "update": ("command", "yum -q -y --enablerepo=gpuready-* --exclude=kernel*,victim update"),
        "source from the cache": ("unpack_source", KMOD, NEW, _KEY.format("cuda")),
        "source under another key": ("unpack_source", KMOD, NEW, _KEY.format("epel7")),
        "the cache is tampered with": (
            "shell",
            f"find /var/cache/yum -name {source} -exec cp /srv/forged.rpm {{}} ';'",
        ),
        "source that was tampered with": ("unpack_source", KMOD, NEW, _KEY.format("cuda")),
        "the cache is emptied": ("shell", f"find /var/cache/yum -name {source} -delete"),
        "upgrade": ("ensure", _driver(NEW)),
        "download of an older one": ("ensure", _driver(OLD, download_only=True)),
        "rollback": ("ensure", _driver(OLD, **way_back)),
        "older toolkit": ("ensure", _toolkit("1.17.8")),
        "holds": ("manager", "holds"),
        "a transaction is cut": ("cut", {"packages": ["victim-2.0"], "enablerepo": ["more"]}),
        "reinstall": ("reinstall", {**_OPTIONS, "packages": [KMOD]}),
        "reinstall of what is gone": ("reinstall", {"packages": [KMOD]}),
        "a version that is not there": ("ensure", {"packages": ["make-3.80"]}),
        "one unknown name of two": ("ensure", {"packages": ["strace", "nothing"]}),
        "only unknown names": ("ensure", {"packages": ["nothing"]}),
        "a dead repository": ("ensure", {"packages": ["container-selinux"], "enablerepo": ["dead"]}),
        "an excluded kernel": ("ensure", {"packages": kernel[:1], "exclude": ["kernel"]}),
        "kernel": ("ensure", {"packages": kernel}),
        "removal by name": ("ensure", {"packages": ["strace"], "state": "absent"}),
        "removal of a protected package": ("ensure", {"packages": ["systemd"], "state": "absent"}),
        "what others need": ("manager", "needed_by_others", ["make", "gcc", "jq"]),
        "uninstall": ("manager", "remove", [*family(), *TOOLKIT_PACKAGES, "dkms", "gcc", "make", _HOLDS], 60),
        "own package": ("ensure", {"files": [own]}),
        "own package's files": ("manager", "files", OWN),
        "own package verified": ("shell", f"rpm --verify {OWN} && cat /scripts.log"),
        "own package for another kernel": ("ensure", {"files": [tied]}),
        "own package removed": ("manager", "remove", [OWN], 60),
        "build container": ("shell", _build_container(root)),
    }


def _take(chroot, platform="rhel7", names=None):
    served = supply.published(list(_repos().values()))
    shutil.copytree(served, chroot.upper / "srv")
    (chroot.upper / "srv/cuda").rename(chroot.upper / "srv/cuda-after")

    def section(name, url=None, key="redhat", enabled=0):
        options = {"baseurl": f"{SERVER}/{url or name}", "enabled": enabled, "gpgkey": f"file:///srv/keys/{key}"}
        return etc.section(name, name=name, **options)

    stock = (
        section("os", enabled=1),
        *map(section, ("optional", "more", "dead")),
        section("other-key", "epel", "cuda"),
    )
    files = {
        "/srv/cuda": Link("cuda-before"),
        "/usr/lib/os-release": etc.os_release(PLATFORMS[platform], PLATFORMS[platform].image),
        "/etc/yum.conf": _YUM_CONF if platform == "rhel7" else Link("dnf/dnf.conf"),
        "/etc/yum/protected.d/systemd.conf": "systemd\n",
        "/etc/yum.repos.d/stock.repo": "".join(stock),
    }
    for repository in _OURS:
        files[f"/etc/yum.repos.d/{repository.id}.repo"] = repositories._definition(repository, False, None)
        files[repository.key_path] = (served / "keys" / repository.key).read_text()
    write_files(chroot.upper, files)
    image = [f"/srv/os/{package.filename}" for package in _repos()["os"].packages if package.name in _IN_IMAGE]
    image += [f"/srv/more/{package.filename}" for package in _repos()["more"].packages[:-1]]
    chroot.run("rpm", "--install", "--nosignature", *image, f"/srv/os/kernel-{EL7_KERNEL}.rpm")
    chroot.run("rm", "-rf", "/var/cache/yum", "/var/lib/yum")
    steps = _steps(chroot.upper)
    return chroot.take({name: steps[name] for name in names or steps})


def with_real_yum(folder):
    chroot = Chroot(folder, real_programs.tree("yum3"))
    chroot.run("mv", _PLUGIN, _PLUGIN_ASIDE)
    return _take(chroot)


def with_standin(folder):
    chroot = Chroot(folder, prepare._base(), "/usr/libexec/lab/python3")
    shutil.copytree(SOURCE / "distro/standins", chroot.upper / "usr/libexec/lab/distro/standins")
    files = {
        "/usr/bin/yum": launcher("yum"),
        "/usr/libexec/lab/distro/platform.json": json.dumps({"os": "rhel", "releasever": "7Server"}),
        **_DBPATH,
        _PLUGIN_ASIDE: "",
    }
    write_files(chroot.upper, files)
    return _take(chroot)


def with_dnf(folder, names):
    """Some of the steps under Debian's real dnf 4, which gets the same options as yum."""
    chroot = Chroot(folder, f"{prepare._layers() / 'dnf'}:{prepare._base()}", "/usr/libexec/lab/python3")
    write_files(chroot.upper, {"/etc/dnf/dnf.conf": etc.DNF_CONF, "/etc/dnf/plugins/versionlock.list": "", **_DBPATH})
    return _take(chroot, "el9", names)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        RECORDING.write_text(json.dumps(with_real_yum(Path(work)), indent=1) + "\n")
