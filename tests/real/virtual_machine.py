"""Debian's own kernel under QEMU, with no GPU, no disk and no network."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from lab.shell import run, write
from real.archive import KERNEL, unpacked

_INIT = """\
#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/usr/bin:/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
insmod /drm.ko
sh /script 2>&1
dmesg
poweroff -f
"""
_TRIED = ("nvidia.ko", "nvidia-smi", "libnvidia-ml.so*")
_LIBC = ("libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1")
_LIBRARIES, _LOADER = "lib/x86_64-linux-gnu", "ld-linux-x86-64.so.2"


class VirtualMachine:
    def __init__(self):
        self._parts = unpacked("machine", f"linux-image-{KERNEL}", "busybox-static", "libc6", "ovmf")
        # Debian publishes this pair for tests, with its passphrase. The certificate is in the firmware's db.
        self.enrolled_key = self._parts / "usr/share/ovmf/PkKek-1-snakeoil.key"
        self.enrolled_certificate = self.enrolled_key.with_suffix(".pem")
        self.passphrase = "snakeoil"

    def _write_initramfs(self, path, tree, script):
        root = path.with_name("root")
        for file in (file for pattern in _TRIED for file in tree.rglob(pattern)):
            (root / file.relative_to(tree)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, root / file.relative_to(tree), follow_symlinks=False)
        for name in ("bin", "dev", "proc", "sys", "lib64", _LIBRARIES):
            (root / name).mkdir(parents=True)
        shutil.copy(self._parts / "bin/busybox", root / "bin")
        shutil.copy(self._parts / f"lib/modules/{KERNEL}/kernel/drivers/gpu/drm/drm.ko", root)
        shutil.copy(self._parts / _LIBRARIES / _LOADER, root / "lib64")
        for name in _LIBC:
            shutil.copy(self._parts / _LIBRARIES / name, root / _LIBRARIES)
        write(root / "init", _INIT, 0o755)
        write(root / "script", script)
        run("sh", "-c", 'find . | bin/busybox cpio -o -H newc >"$0"', path, cwd=root)

    def _firmware(self):
        names = ("OVMF_CODE_4M.fd", "OVMF_VARS_4M.snakeoil.fd")
        drives = (f"if=pflash,format=raw,snapshot=on,file={self._parts / 'usr/share/OVMF' / name}" for name in names)
        return [word for drive in drives for word in ("-drive", drive)]

    def boot(self, tree, script, *kernel_arguments, uefi=False):
        """Runs the script with the module and nvidia-smi of `tree`. Returns its output, and then the kernel's log."""
        with tempfile.TemporaryDirectory() as folder:
            initramfs = Path(folder, "initramfs")
            self._write_initramfs(initramfs, tree, script)
            return run(
                *("qemu-system-x86_64", "-accel", "tcg", "-machine", "q35", "-m", 1024, "-nic", "none"),
                *("-display", "none", "-serial", "stdio", "-no-reboot", *(self._firmware() if uefi else [])),
                *("-kernel", self._parts / f"boot/vmlinuz-{KERNEL}", "-initrd", initramfs),
                *("-append", " ".join(["console=ttyS0", "quiet", "loglevel=1", "panic=-1", *kernel_arguments])),
                stdin=subprocess.DEVNULL,
                errors="replace",
                timeout=600,
            )
