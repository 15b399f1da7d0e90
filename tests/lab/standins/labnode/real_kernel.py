"""The state of labnode.kernel in a guest, from what its real modules show in /proc and /sys."""

from pathlib import Path

# The one GPU that guest/hardware/ has, as lab.nodes describes it.
T4 = {"name": "Tesla T4", "memory_mib": 15360, "family": "turing", "compute": [7, 5], "has_mig": False, "vgpu": False}


def _pci():
    for folder in sorted(Path("/sys/bus/pci/devices").iterdir()):
        ids = {key: (folder / key).read_text().strip()[2:] for key in ("vendor", "device", "class")}
        if ids["vendor"] != "10de":
            continue
        gpu = {"address": folder.name, "minor": 0, "uuid": "", **ids, **T4}
        if (folder / "driver").is_symlink():
            gpu["driver"] = (folder / "driver").readlink().name
        if gpu.get("driver") == "nvidia":
            information = Path("/proc/driver/nvidia/gpus", folder.name, "information").read_text()
            gpu["uuid"] = information.partition("GPU UUID:")[2].split()[0]
        yield gpu


def read():
    rows = (line.split() for line in Path("/proc/devices").read_text().splitlines())
    versions = Path("/sys/module").glob("nvidia*/version")
    return {
        "pci": list(_pci()),
        "majors": {row[1]: int(row[0]) for row in rows if row and row[-1].startswith("nvidia")},
        "modules": {path.parent.name: {"version": path.read_text().strip()} for path in versions},
        "daemons": {},
    }
