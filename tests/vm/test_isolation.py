"""Whether a namespace node can reach its host's kernel. The host here is a guest, which may go down."""

import shlex
import shutil

import pytest
from playbook import ROOT, boots, sh

from lab import credentials, network
from lab.guest.machine import plug_in
from lab.layout import Layout
from lab.nodes import NODES
from lab.prepare import prepare
from lab.shell import run

pytestmark = pytest.mark.lab
LAB_NODES = ["vm-cpu"]
HOST, NODE = "vm-cpu", NODES["fleet01"]
SETTINGS = {
    "/proc/sys/vm/swappiness": "17",
    "/proc/sys/kernel/panic": "3",
    "/sys/kernel/mm/transparent_hugepage/enabled": "never",
    "/sys/module/printk/parameters/time": "N",
}
HARM = [
    *(f"echo {value} >{path}" for path, value in SETTINGS.items()),
    "echo 1 >/proc/irq/default_smp_affinity",
    "mknod /dev/disk b 254 0",
    "mknod /dev/log-of-the-kernel c 1 11",
    "mknod /dev/terminal c 4 64",
]


def _fill(disk):
    """With the lab's code, and what it has prepared for such a node."""
    parts, layout = prepare(), Layout(disk / "lab")
    (disk / "lab/parts/kubernetes/layer").mkdir(parents=True)
    for name in ("base", "containerd", "images", "layers", "mirror", "preload"):
        run("cp", "--archive", parts[name], disk / "lab/parts" / name)
    credentials.create_certificates(layout, [])
    credentials.create_tokens(layout, [NODE])
    credentials.create_ssh_keys(layout, {NODE.name: 22})
    for name in ("lab", "vm"):
        shutil.copytree(ROOT / "tests" / name, disk / "tests" / name)


@pytest.fixture(scope="module")
def on_node(lab, tmp_path_factory):
    disk = tmp_path_factory.mktemp("disk")
    _fill(disk)
    plug_in(lab.layout, HOST, disk)
    shutil.rmtree(disk)
    sh(lab, HOST, "systemctl disable kubelet containerd")
    before = lab.boot_id(HOST)
    lab.exec(HOST, "systemctl", "reboot", check=False)
    lab.wait(lambda: lab.boot_id(HOST) not in ("", before), "the guest's reboot")
    # The lab's hosts have no SELinux.
    sh(lab, HOST, "setenforce 0; mount /dev/vdc /mnt")
    isolated = "unshare --mount --net --pid --fork --kill-child --mount-proc"
    sh(
        lab,
        HOST,
        f"systemd-run --unit=nested --setenv=PYTHONPATH=/mnt/tests {isolated} python3 -m vm.nested_node /mnt/lab",
    )
    enter = 'nsenter --net --target "$(systemctl show --value --property=MainPID nested)"'
    ssh = f"ssh -i /mnt/lab/ssh/key -o StrictHostKeyChecking=no -o LogLevel=ERROR root@{network.address(NODE)}"

    def execute(script):
        return lab.exec(HOST, "sh", "-c", f"{enter} {ssh} {shlex.quote(script)}", check=False)

    try:
        lab.wait(lambda: execute("systemctl is-active containerd").returncode == 0, "the nested node")
    finally:
        print(sh(lab, HOST, "journalctl --unit=nested"))
    root = "mkdir -p /srv/root/bin && cp /bin/busybox /srv/root/bin && chroot /srv/root /bin/busybox --install /bin"
    assert execute(root).returncode == 0
    return execute


def privileged(script, *options):
    start = ("ctr", "run", "--rm", "--privileged", "--env=PATH=/bin", *options, "--rootfs", "/srv/root")
    return shlex.join([*start, "one", "sh", "-c", script])


def settings(lab):
    return sh(lab, HOST, f"cat {' '.join(SETTINGS)} /sys/fs/cgroup/gpuready-nested/memory.max")


@pytest.mark.parametrize("wrap", [str, privileged], ids=["the node", "a privileged container"])
def test_the_hosts_settings_devices_and_power_are_out_of_reach(lab, on_node, wrap):
    before = settings(lab), boots(lab, HOST)
    tries = "".join(f"({command}) 2>/dev/null && echo {shlex.quote(command)}; " for command in HARM)
    result = on_node(wrap(f"{tries} echo b >/proc/sysrq-trigger; echo max >/sys/fs/cgroup/memory.max; echo ended"))
    assert result.stdout == "ended\n", result.stderr
    assert (settings(lab), boots(lab, HOST)) == before and before[0].split()[-1].isdigit()


def test_without_the_labs_runc_a_privileged_container_does_reach_them(lab, on_node):
    before = settings(lab)
    result = on_node(privileged(HARM[0], "--runc-binary=/usr/libexec/lab/runc"))
    assert settings(lab) != before, result.stderr


def test_a_reboot_as_the_pod_connection_makes_it_ends_only_the_node(lab, on_node):
    before, count = on_node("cat /proc/sys/kernel/random/boot_id").stdout, boots(lab, HOST)
    on_node(privileged("nsenter -t 1 -m -u -i -n -- systemd-run systemctl reboot", "--with-ns=pid:/proc/1/ns/pid"))
    lab.wait(lambda: on_node("cat /proc/sys/kernel/random/boot_id").stdout not in ("", before), "the node's next boot")
    assert boots(lab, HOST) == count
    assert "Call Trace" not in sh(lab, HOST, "dmesg")
