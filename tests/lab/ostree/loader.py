"""The guest's boot loader. Debian's GRUB cannot read the entries that ostree writes."""

import re

from lab.shell import run

_ENTRIES = "/boot/loader/entries"


def boot_options(folder, disk):
    """QEMU's options for the entry with the highest version, whose files are copied into `folder`."""

    def ask(request):
        return run("debugfs", "-c", "-R", request, disk, cwd=folder)

    texts = (ask(f"cat {_ENTRIES}/{name}") for name in re.findall(r"[\w.-]+\.conf", ask(f"ls -p {_ENTRIES}")))
    entries = (dict(line.split(" ", 1) for line in text.splitlines()) for text in texts)
    first = max(entries, key=lambda entry: int(entry["version"]))
    for key in ("linux", "initrd"):
        ask(f"dump /boot{first[key]} {key}")
    return ["-kernel", "linux", "-initrd", "initrd", "-append", first["options"]]
