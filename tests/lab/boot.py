"""One boot of a node: new namespaces, /dev, /proc and /sys, then systemd. Exits with systemd's status.

The supervisor runs this with a JSON argument. systemd-nspawn would do, but leaves no room for a /sys of our own.
"""

import json
import os
import socket
import stat
import sys
import uuid
from pathlib import Path

from lab import cgroups, firmware, images, isolation
from lab.shell import link, run, write

CLONE_NEWCGROUP = 0x02000000  # A Python built for an old glibc lacks it.
KERNEL = Path("run/lab/kernel")
FIRMWARE_PATH = "sys/module/firmware_class/parameters/path"
# kubelet writes these unless they already have its values, and the real ones are the host's.
SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}


def mount(kind, target, options="rw"):
    Path(target).mkdir(parents=True, exist_ok=True)
    run("mount", "-n", "-t", kind, "-o", options, kind, target)


def bind(source, target, options="ro"):
    if Path(source).is_dir():
        Path(target).mkdir(parents=True, exist_ok=True)
    run("mount", "-n", "--bind", "-o", options, source, target)


def mount_dev():
    mount("tmpfs", "dev", "mode=755")
    for name, numbers in isolation.DEVICES.items():
        os.mknod(f"dev/{name}", stat.S_IFCHR, os.makedev(*numbers))
        os.chmod(f"dev/{name}", 0o666)
    mount("devpts", "dev/pts", "newinstance,ptmxmode=666,mode=620,gid=5")
    link(Path("dev/ptmx"), "pts/ptmx")
    Path("dev/char").mkdir()
    Path("dev/kmsg").touch()  # kubelet does not start without one.


def mount_proc(state):
    mount("proc", "proc")
    for path in (path[1:] for path in isolation.READ_ONLY if path.startswith("/proc/")):
        if os.path.exists(path):
            bind(path, path)
    bind("proc/sys/net", "proc/sys/net")
    run("mount", "-n", "-o", "remount,bind,rw", "proc/sys/net")  # These belong to the network namespace.
    files = {f"sys/{name}": value for name, value in SYSCTLS.items()}
    files |= {"sys/kernel/osrelease": state["release"], "sys/kernel/random/boot_id": uuid.uuid4()}
    files |= {"version": f"Linux version {state['release']}", "cmdline": state["cmdline"]}
    files |= {"devices": "", "modules": "", "sysrq-trigger": ""}
    for name, text in files.items():
        write(KERNEL / "proc" / name, f"{text}\n")
        if Path("proc", name).exists():
            bind(KERNEL / "proc" / name, f"proc/{name}")
    (KERNEL / "proc/driver").mkdir()
    bind(KERNEL / "proc/driver", "proc/driver")


def mount_sys(product_uuid, hierarchies, certificates):
    mount("tmpfs", "sys", "mode=755")
    mount("sysfs", "run/sysfs", "ro")
    for name in ("block", "dev", "devices", "kernel", "class/net", "class/block"):
        bind(f"run/sysfs/{name}", f"sys/{name}")
    run("umount", "-n", "run/sysfs")
    os.rmdir("run/sysfs")
    for name in ("bus", "module"):
        (KERNEL / "sys" / name).mkdir(parents=True)
        bind(KERNEL / "sys" / name, f"sys/{name}")
    write(KERNEL / FIRMWARE_PATH, "\n")
    bind(KERNEL / FIRMWARE_PATH, FIRMWARE_PATH)
    run("mount", "-n", "-o", "remount,bind,rw", FIRMWARE_PATH)
    write(Path("sys/class/dmi/id/product_uuid"), product_uuid, 0o400)
    write(Path("sys/class/dmi/id/product_name"), "OpenStack Nova\n", 0o444)
    Path("sys/firmware").mkdir()
    if certificates:
        firmware.show("sys", certificates)
        write(KERNEL / "sys/module/module/parameters/sig_enforce", "Y\n")
    if cgroups.unified():
        mount("cgroup2", "sys/fs/cgroup")
    else:
        mount("tmpfs", "sys/fs/cgroup", "mode=755")
        for name, controllers, _ in hierarchies:
            mount("cgroup" if controllers else "cgroup2", f"sys/fs/cgroup/{name}", controllers or "rw")
            for alias in set(name.split(",")) - {name}:
                link(Path("sys/fs/cgroup", alias), name)
        run("mount", "-n", "-o", "remount,bind,ro", "sys/fs/cgroup")
    run("mount", "-n", "-o", "remount,bind,ro", "sys")


def become_init(job):
    folder = Path(job["folder"])
    hierarchies = list(cgroups.hierarchies())
    for path in job["cgroups"]:
        Path(path, "cgroup.procs").write_text("0")
    with open(folder / "netns") as namespace:
        os.setns(namespace, os.CLONE_NEWNET)
    os.unshare(os.CLONE_NEWNS | os.CLONE_NEWUTS | os.CLONE_NEWIPC | CLONE_NEWCGROUP)
    socket.sethostname(job["hostname"])
    mount("proc", "/proc")  # mount(8) looks itself up there.
    os.chdir(folder / "root")

    mount("tmpfs", "run", "mode=755")
    write(KERNEL / "state.json", json.dumps(job["state"]))
    write(KERNEL / "log", "")
    mount_dev()
    mount_proc(job["state"])
    mount_sys((folder / "product_uuid").read_text(), hierarchies, job["state"]["certificates"])
    # CoreOS has /run after /sys. runc takes the first cgroup mounts it finds, and a driver container has some in /run.
    run("mount", "-n", "--move", "run", "mnt")
    run("mount", "-n", "--move", "mnt", "run")
    # Overlays cannot be the upper layer of containers' overlays.
    for name, path in job["storage"].items():
        bind(folder / name, path, "rw")
    bind(folder / "kubelet", "var/lib/kubelet", "rw")
    bind(Path(job["images"], images.ARCHIVE), f"var/lib/lab/{images.ARCHIVE}")
    if job["usr_layer"]:
        mount("overlay", "usr", f"ro,lowerdir={job['usr_layer']}:usr")
    elif job["usr_is_read_only"]:
        bind("usr", "usr")

    run("pivot_root", ".", "mnt")
    os.chdir("/")
    os.environ.clear()
    os.environ["PATH"] = "/usr/sbin:/usr/bin"
    run("umount", "-n", "--lazy", "/mnt")
    run("mount", "-n", "--make-rshared", "/")
    run("/usr/libexec/lab/power-on")
    isolation.filter_system_calls(job["state"]["majors"].values())
    command = ["setpriv", f"--bounding-set={isolation.DROPPED}", "/lib/systemd/systemd"]
    os.execvpe(command[0], command, {**os.environ, "container": "lab"})


if __name__ == "__main__":
    os.unshare(os.CLONE_NEWPID)
    if init := os.fork():
        sys.exit(os.waitstatus_to_exitcode(os.waitpid(init, 0)[1]))
    become_init(json.loads(sys.argv[1]))
