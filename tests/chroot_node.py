"""A node's files without a lab. Each command runs in a chroot, and reads repositories from the mirror's files."""

import json
import shutil
import subprocess

from lab import distro, prepare
from lab.distro.rpms import write_files
from lab.layout import STANDINS

ENTER = """\
mount -t overlay node -o "lowerdir=$BASE,upperdir=root,workdir=work" merged
cd merged
[ -z "$LAYER" ] || mount -t overlay usr -o "ro,lowerdir=$LAYER:usr" usr
mount -t proc proc proc
mount --bind ../osrelease proc/sys/kernel/osrelease
mount --bind ../sys sys
mount --rbind /dev dev
mount -t tmpfs run run
mkdir -p mirror
mount --bind -o ro "$MIRROR" mirror
exec chroot . sh -c "$1"
"""


def prepared():
    """The last two arguments for a Node."""
    folders = prepare.prepare()
    return f"{folders['layers'] / 'make'}:{folders['base']}", folders["mirror"] / "hosts"


class Node:
    def __init__(self, folder, platform, base, mirror):
        self.folder, self.root, self.base, self.mirror = folder, folder / "root", base, mirror
        for name in ("root", "work", "merged", "sys"):
            (folder / name).mkdir()
        distro.install_platform(self.root, platform, mirror)
        shutil.copytree(STANDINS / "labnode", self.root / "usr/libexec/lab/labnode")
        for path in self.root.glob("etc/yum.repos.d/*"):
            path.write_text(path.read_text().replace("https://", "file:///mirror/"))
        write_files(self.root, {"/usr/bin/systemctl": "#!/bin/sh\n"})
        self.reboot()

    def reboot(self):
        self.boot = distro.prepare_boot(self.root)
        (self.folder / "osrelease").write_text(self.boot.kernel + "\n")

    def add_repo(self, name, url, key, checks="gpgcheck=1"):
        text = f"[{name}]\nname={name}\nbaseurl=file:///mirror/{url}\ngpgkey=file:///mirror/{key}\n{checks}\n"
        write_files(self.root, {f"/etc/yum.repos.d/{name}.repo": text})

    def add_gpu(self, device):
        write_files(self.folder / "sys/bus/pci/devices/0000:00:05.0", {"vendor": "0x10de\n", "device": f"0x{device}\n"})

    def execute(self, command, stderr=subprocess.PIPE):
        layer = self.boot.usr_layer.relative_to(self.root) if self.boot.usr_layer else ""
        return subprocess.run(
            ["unshare", "--mount", "--net", "--pid", "--fork", "sh", "-ec", ENTER, "sh", command],
            cwd=self.folder,
            env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "BASE": self.base, "MIRROR": self.mirror, "LAYER": layer},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            timeout=120,
            check=False,
        )

    def run(self, command, status=0):
        result = self.execute(command, subprocess.STDOUT)
        assert result.returncode == status, result.stdout
        return result.stdout

    def deployments(self):
        return json.loads(self.run("rpm-ostree status --json"))["deployments"]
