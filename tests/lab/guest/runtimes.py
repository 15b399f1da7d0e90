"""Real container runtimes to put in place of a running guest's own."""

import json
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from lab import archive, cache, images, real_programs
from lab.guest.root import SUITE
from lab.nodes import NODES
from lab.prepare import prepare
from lab.shell import run, write

_ARCHIVE = f"/var/lib/lab/{images.ARCHIVE}"
_UNITS = "containerd crio docker cri-docker"
_CRIO_CONFIG = f"""\
[crio.runtime]
selinux = true

[crio.image]
pause_image = "{images.PAUSE}"
pause_command = ""

[crio.network]
plugin_dirs = ["/usr/lib/cni"]
disable_hostport_mapping = true
"""
_DOCKER_CONFIG = {
    "bridge": "none",
    "iptables": False,
    "selinux-enabled": True,
    "exec-opts": ["native.cgroupdriver=systemd"],
}


@dataclass(frozen=True)
class Runtime:
    socket: str
    units: tuple[str, ...]
    packages: str
    suite: str = SUITE
    brought: str | None = None  # The folder in $GPUREADY_REAL_PROGRAMS with more programs.
    files: dict[str, str] = field(default_factory=dict)
    load: str = "true"  # The command that gives it the lab's images.

    @property
    def programs(self):
        return self.brought and real_programs.tree(self.brought)


def _unit(command, after):
    service = f"[Service]\nType=notify\nExecStart={command}\nRestart=on-failure\n"
    return f"[Unit]\nAfter={after}\nBefore=kubelet.service\n\n{service}\n[Install]\nWantedBy=multi-user.target\n"


def _crio(version):
    files = {
        "etc/crio/crio.conf.d/10-lab.conf": _CRIO_CONFIG,
        "etc/systemd/system/crio.service": _unit("/usr/bin/crio", "network.target"),
    }
    names = " ".join(name for name in images.IMAGES if "dcgm" not in name and "cuda10" not in name)
    load = f"for name in {names}; do skopeo copy --quiet docker-archive:{_ARCHIVE}:$name containers-storage:$name; done"
    return Runtime("/run/crio/crio.sock", ("crio",), "conmon crun skopeo", SUITE, f"crio/{version}", files, load)


def _docker():
    options = f"--network-plugin=cni --cni-bin-dir=/usr/lib/cni --pod-infra-container-image={images.PAUSE}"
    files = {
        "etc/docker/daemon.json": json.dumps(_DOCKER_CONFIG, indent=2) + "\n",
        "etc/systemd/system/cri-docker.service": _unit(f"/usr/bin/cri-dockerd {options}", "docker.service"),
    }
    units, load = ("containerd", "docker", "cri-docker"), f"docker load --input {_ARCHIVE}"
    return Runtime("/run/cri-dockerd.sock", units, "docker.io docker-cli", SUITE, "cri-dockerd", files, load)


RUNTIMES = {
    "cri-o://1.23.3": _crio("1.23.3"),
    "cri-o://1.34.3": _crio("1.34.3"),
    "docker://26": _docker(),
    "containerd://2": Runtime("/run/containerd/containerd.sock", ("containerd",), "containerd", "sid"),
}


def _unpack(tree, runtime, root):
    """The packages and what the guest lacks of their dependencies. Their scripts do not run."""
    status = (root / "var/lib/dpkg/status").read_text()
    with archive.private_apt(status, archive.source(runtime.suite, ["main"])) as (apt, lists):
        run(*apt, "install", "--download-only", *runtime.packages.split())
        for deb in lists.with_name("archives").glob("*.deb"):
            run("dpkg-deb", "--extract", deb, tree)
    for name in ("doc", "man", "locale"):
        shutil.rmtree(tree / "usr/share" / name, ignore_errors=True)


def _send(lab, name, runtime):
    root = prepare([NODES[name]])["guest_root"]
    inputs = (root.name, runtime.suite, runtime.packages)
    packaged = cache.cached("guest-runtime", lambda to: _unpack(to, runtime, root), *inputs)
    with tempfile.TemporaryDirectory() as folder:
        tree, bundle = Path(folder, "tree"), Path(folder, "tree.tar")
        shutil.copytree(packaged, tree, symlinks=True)
        if runtime.programs:
            shutil.copytree(runtime.programs, tree / "usr/bin", dirs_exist_ok=True)
        for path, text in runtime.files.items():
            write(tree / path, text)
        # The guest keeps its own.
        run("tar", "--exclude=./etc/containerd", "-C", tree, "-cf", bundle, ".")
        unpack = "tar -xvf - -C / --no-overwrite-dir --keep-directory-symlink | sed s/^.// | restorecon -F -f -"
        with open(bundle, "rb") as stream:
            run(*lab.ssh_command(name, "sh", "-c", unpack), stdin=stream)


def switch(lab, name, runtime):
    """Return when the guest is Ready with it, in a new boot."""

    def sh(script):
        lab.exec(name, "sh", "-ec", script)

    sh("systemctl disable --now kubelet")
    _send(lab, name, runtime)
    sh(f"""
        getent group docker || groupadd --system docker
        # As under Fedora's policy, all of these run in the engine's one domain.
        find /usr/bin -regex '.*/\\(crio\\|conmon\\|cri-dockerd\\)' -exec chcon --type=dockerd_exec_t {{}} +
        sed -i '/^Wants=containerd/d' /etc/systemd/system/kubelet.service
        sed -i 's|unix://.*|unix://{runtime.socket}|' /etc/kubernetes/kubelet.yaml
        for unit in {_UNITS}; do rm -f /etc/systemd/system/*.wants/$unit.*; done
        systemctl enable {" ".join(runtime.units)}
    """)
    before = lab.boot_id(name)
    lab.exec(name, "systemctl", "reboot", check=False)
    lab.wait(lambda: lab.boot_id(name) not in ("", before), f"{name} to reboot")
    sh(f"systemctl start {' '.join(runtime.units)}; {runtime.load}; systemctl enable --now kubelet")
    lab.await_ready(name)
