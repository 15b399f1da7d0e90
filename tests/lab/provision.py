"""Makes a node's disk: an overlay on the shared base, with the node's identity, platform and stand-ins."""

import json
import shutil
import uuid

import yaml

from lab import distro, identity, images, isolation
from lab.layout import SOURCE, STANDINS
from lab.magnum import heat
from lab.openshift.node import convert
from lab.shell import install, link, run, write

ENABLED = ("containerd", "kubelet", "lab-images")
# These would reach for the host's kernel.
MASKED = (
    "dev-hugepages.mount proc-sys-fs-binfmt_misc.automount sys-fs-fuse-connections.mount sys-kernel-config.mount "
    "sys-kernel-debug.mount sys-kernel-tracing.mount systemd-binfmt.service systemd-journald-audit.socket "
    "systemd-pstore.service systemd-remount-fs.service systemd-sysctl.service console-getty.service getty.target"
)


def provision(layout, node, parts, old_kubernetes):
    folder = layout.node(node.name)
    root = _mount_root(folder, node, parts)
    _install_standins(root, node, parts)
    _configure_system(root, layout, node, parts)
    _configure_kubernetes(root, layout, node)
    if old_kubernetes:
        _configure_old_kubelet(root, node)
    if node.crio:
        convert(root, node, parts)
    distro.install_platform(root, node.platform, parts["mirror"] / "hosts")
    if node.magnum:
        heat.convert(root, node, parts)
    if node.ostree:
        _link_into_var(root)
    run("chroot", root, "chown", "-R", f"{node.user}:", f"/home/{node.user}")
    write(folder / "product_uuid", f"{uuid.uuid4()}\n")


def _mount_root(folder, node, parts):
    layers = [*(parts["layers"] / name for name in node.layers), parts["kubernetes"] / "layer", parts["base"]]
    if node.containerd == "1.7":
        layers.insert(0, parts["containerd"])
    if node.platform in ("rhel7", "centos7"):
        layers.insert(0, parts["python2"])
    if "real" in parts:
        layers.insert(0, parts["real"])
    for name in ("root", "upper", "work", "containerd", "podman", "kubelet"):
        (folder / name).mkdir()
    # Short relative names, because mount options cannot hold every character that a path can.
    for number, layer in enumerate(layers):
        link(folder / f"lower{number}", layer)
    lower = ":".join(f"lower{number}" for number in range(len(layers)))
    options = f"lowerdir={lower},upperdir=upper,workdir=work,volatile"
    run("mount", "-t", "overlay", "-o", options, "root", "root", cwd=folder)
    return folder / "root"


def _link_into_var(root):
    for path, target in (("usr/local", "../var/usrlocal"), ("home", "var/home"), ("opt", "var/opt")):
        shutil.copytree(root / path, (root / path).parent / target, symlinks=True, dirs_exist_ok=True)
        shutil.rmtree(root / path)
        link(root / path, target)


def _install_standins(root, node, parts):
    private = root / "usr/libexec/lab"
    for program in ("usr/bin/uname", "usr/bin/getconf", "usr/bin/stat", "usr/sbin/runc"):
        shutil.move(root / program, private)
    install(STANDINS / "system", root / "usr")
    install(STANDINS / "labnode", private / "labnode")
    run("chroot", root, "/usr/libexec/lab/python3", "-m", "compileall", "-q", "/usr/libexec/lab/labnode")
    write(private / "glibc-version", f"{node.glibc}\n")
    write(private / "read-only-paths", json.dumps(isolation.READ_ONLY) + "\n")
    shutil.copy(parts["preload"] / "proc-modules.so", private)
    write(root / "etc/ld.so.preload", "/usr/libexec/lab/proc-modules.so\n")


def _configure_system(root, layout, node, parts):
    install(SOURCE / "etc", root / "etc")
    for unit in ENABLED if node.kubelet else ENABLED[:1]:
        link(root / f"etc/systemd/system/multi-user.target.wants/{unit}.service", f"../{unit}.service")
    for unit in MASKED.split():
        link(root / "etc/systemd/system" / unit, "/dev/null")
    write(root / "etc/machine-id", uuid.uuid4().hex + "\n")
    run("chroot", root, "useradd", "--create-home", "--shell=/bin/bash", node.user)
    identity.write_system(root, layout, node, parts["mirror"] / "hosts")


def _configure_kubernetes(root, layout, node):
    identity.write_kubernetes(root, layout, node)
    write(root / "var/lib/lab" / images.ARCHIVE, "")
    for name in ("containerd", "kubelet"):
        (root / "var/lib" / name).mkdir(exist_ok=True)


def _configure_old_kubelet(root, node):
    """kubelet 1.23 takes its runtime from flags, and has a feature gate where later ones have a setting."""
    path, unit = root / "etc/kubernetes/kubelet.yaml", root / "etc/systemd/system/kubelet.service"
    config = yaml.safe_load(path.read_text())
    config["featureGates"]["LocalStorageCapacityIsolation"] = config.pop("localStorageCapacityIsolation")
    endpoint = config.pop("containerRuntimeEndpoint")
    flags = "--container-runtime=remote" + ("" if node.crio else f" --container-runtime-endpoint={endpoint}")
    write(path, yaml.safe_dump(config))
    write(unit, unit.read_text().replace("--node-ip", f"{flags} --node-ip"))
