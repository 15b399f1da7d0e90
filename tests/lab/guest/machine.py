"""One guest: its own layer on the common disk, the files that make it this node, and QEMU."""

import shutil
import subprocess
import uuid

from lab import identity, images, network
from lab.distro.bookworm import MIRROR
from lab.guest import disk, mirror, qemu
from lab.guest.root import SUITE
from lab.layout import SOURCE, STANDINS
from lab.magnum import heat
from lab.shell import LabError, install, link, run, write

_KEY = "/usr/share/keyrings/lab.asc"
_SOURCES = f"Types: deb\nURIs: http://{MIRROR}\nSuites: {SUITE}\nComponents: main\nSigned-By: {_KEY}\n"
_DISKS = ("disk.qcow2", "identity.raw")
_EXTRA = "extra.raw"


def console(layout, name):
    return layout.logs / f"{name}-console.log"


def plug_in(layout, name, tree):
    """From its next boot on, the guest has /dev/vdc with these files."""
    run("mke2fs", "-q", "-t", "ext4", "-d", tree, layout.node(name) / _EXTRA, "4G")


class Guest:
    def __init__(self, layout, node, parts):
        self._node, self._folder, self._console = node, layout.node(node.name), console(layout, node.name)
        self._qemu, self._port, self._uuid = parts["qemu"], network.add_tap(node), uuid.uuid4()
        self._write_identity(layout, parts)
        base = ("-b", parts["guest_disk"] / disk.NAME, "-F", "raw")
        run(*qemu.program(self._qemu, "qemu-img"), "create", "-f", "qcow2", *base, self._folder / _DISKS[0])
        link(self._folder / "console", self._console)

    def _write_identity(self, layout, parts):
        """A tar file, which lab-identity.service unpacks at the first boot."""
        node, tree = self._node, self._folder / "identity"
        identity.write_system(tree, layout, node, parts["mirror"] / "hosts")
        identity.write_kubernetes(tree, layout, node)
        # Not in the unit, which systemd has loaded by the time that these files are unpacked.
        with open(tree / "etc/sysconfig/kubelet", "a") as file:
            file.write(f"LAB_FLAGS=--housekeeping-interval=2m {heat.LABELS if node.magnum else ''}\n")
        write(tree / "etc/lab/network", "\n".join(network.own_settings(node)) + "\n")
        write(tree / "etc/apt/sources.list.d/debian.sources", _SOURCES)
        write(tree / _KEY[1:], (parts["mirror"] / mirror.KEY).read_text())
        install(STANDINS / "labnode", tree / "usr/libexec/lab/labnode")
        install(SOURCE / "guest/power-cut", tree / "usr/libexec/lab/power-cut")
        link(tree / "var/lib/lab" / images.ARCHIVE, parts["standin_images"] / images.ARCHIVE)
        # sshd takes a user's keys from a file of root's, if the user can read it.
        (tree / "home" / node.user / ".ssh/authorized_keys").chmod(0o644)
        run("tar", "--dereference", "-C", tree, "-cf", self._folder / _DISKS[1], ".")
        shutil.rmtree(tree)

    def start(self):
        print(f"{self._node.name}: booting", flush=True)
        card = ["-netdev", f"tap,id=lab,script=no,downscript=no,ifname={self._port}"]
        card += ["-device", f"virtio-net-pci,netdev=lab,romfile=,mac=52:54:00:77:00:{self._node.number:02x}"]
        gpu = ("-smbios", "type=11,value=lab-gpu") if self._node.gpus else ()
        disks = [name for name in (*_DISKS, _EXTRA) if (self._folder / name).exists()]
        command = [*qemu.command(self._qemu, "console", *disks), *card, "-uuid", str(self._uuid), *gpu]
        return subprocess.Popen(command, cwd=self._folder)

    def cut_power(self, process):
        """What the guest has not written to its disk is lost with its memory."""
        process.kill()

    def boots_again(self, status):
        if status:
            raise LabError(f"QEMU ended with status {status} for {self._node.name}")
        return b"reboot: Power down" not in self._console.read_bytes()[-200:]
