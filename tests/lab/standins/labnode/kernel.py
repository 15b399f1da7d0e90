"""The emulated kernel's state, and its views in /proc and /sys, which are bind mounts of files under STATE.

A guest has a real kernel, from which the same state is read.
"""

import fcntl
import json
import os
import shutil
import struct
import time
from contextlib import contextmanager
from pathlib import Path

from labnode import real_kernel

STATE = Path("/run/lab/kernel")
IS_REAL = not STATE.exists()
# A file for each GPU whose compute mode was set, by its UUID.
COMPUTE_MODES = STATE / "compute-modes"
# Some of the parameters of NVIDIA's modules, with their defaults.
PARAMETERS = {
    "nvidia": {"NVreg_EnableGpuFirmware": "18", "NVreg_RestrictProfilingToAdminUsers": "1", "NVreg_RegistryDwords": ""},
    "nvidia_uvm": {"uvm_disable_hmm": "N"},
}
NVIDIA_MAJOR = 195
CAPABILITY_MINORS = {"mig/config": 1, "mig/monitor": 2}


def read():
    return real_kernel.read() if IS_REAL else json.loads((STATE / "state.json").read_text())


@contextmanager
def change():
    if IS_REAL:
        yield read()
        return
    with open(STATE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        state = read()
        try:
            yield state
        finally:
            _show_modules(state)
            _show_devices(state)
            _show_pci(state)
            _show_driver(state)
            (STATE / "state.new").write_text(json.dumps(state))
            (STATE / "state.new").replace(STATE / "state.json")


def log(*lines):
    with open(STATE / "log", "a") as file:
        file.writelines(f"[{time.monotonic():12.6f}] {line}\n" for line in lines)


def branch(version):
    return int(version.split(".")[0])


def driver_version(state):
    return state["modules"].get("nvidia", {}).get("version")


def gpus(state, driver=None):
    return [device for device in state["pci"] if "uuid" in device and driver in (None, device.get("driver"))]


def switches(state):
    return [device for device in state["pci"] if (device["vendor"], device["class"]) == ("10de", "068000")]


def users(state, name):
    return [other for other, module in state["modules"].items() if name in module["needs"]]


def use_count(state, name):
    held = name == "nvidia" and (persistence_daemon_runs() or bool(state["daemons"]))
    # A VGA card has a console. NVIDIA's own driver manager unloads nouveau from the others.
    held |= name == "nouveau" and any(gpu["class"] == "030000" for gpu in gpus(state, "nouveau"))
    return len(users(state, name)) + held


def persistence_daemon_runs():
    try:
        return os.path.exists("/proc/" + str(int(Path("/run/nvidia-persistenced/nvidia-persistenced.pid").read_text())))
    except (OSError, ValueError):
        return False


def _write(path, text):
    """Write in place: a bind mount would keep showing a file that was replaced."""
    path = STATE / path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _show_modules(state):
    lines = []
    for stale in (STATE / "sys/module").glob("*"):
        if stale.name not in (*state["modules"], "module", "firmware_class"):
            shutil.rmtree(stale)
    for name, module in reversed(state["modules"].items()):
        count = use_count(state, name)
        used_by = "".join(f"{user}," for user in users(state, name)) or "-"
        taint = {"NVIDIA": " (POE)", "Dual MIT/GPL": " (OE)"}.get(module["license"], "")
        lines.append(f"{name} 1048576 {count} {used_by} Live 0x0000000000000000{taint}\n")
        _write(f"sys/module/{name}/initstate", "live\n")
        _write(f"sys/module/{name}/refcnt", f"{count}\n")
        for key, value in module.get("options", {}).items() if name == "nvidia_uvm" else ():
            _write(f"sys/module/{name}/parameters/{key}", "Y\n" if value in "1Yy" else "N\n")
        if "version" in module:
            _write(f"sys/module/{name}/version", module["version"] + "\n")
    _write("proc/modules", "".join(lines))


def _show_devices(state):
    rows = [(1, "mem"), (5, "/dev/tty"), (5, "/dev/ptmx"), (10, "misc"), (136, "pts")]
    if version := driver_version(state):
        names = ["nvidia-frontend"] if branch(version) < 545 else ["nvidia", "nvidiactl"]
        if "nvidia_modeset" in state["modules"] and branch(version) >= 545:
            names.insert(1, "nvidia-modeset")
        rows += [(NVIDIA_MAJOR, name) for name in names]
        dynamic = ["nvidia-nvswitch", "nvidia-nvlink", "nvidia-caps"]
        dynamic += ["nvidia-uvm"] if "nvidia_uvm" in state["modules"] else []
        rows += sorted((state["majors"][name], name) for name in dynamic)
    listing = "".join(f"{major:3} {name}\n" for major, name in rows)
    _write("proc/devices", f"Character devices:\n{listing}\nBlock devices:\n253 virtblk\n259 blkext\n")


def _config_space(device):
    """A header with a capability list of power management and MSI. A vGPU also has a vendor's capability."""
    space = bytearray(256)
    vendor, model, kind = (int(device[key], 16) for key in ("vendor", "device", "class"))
    struct.pack_into("<HHHHI", space, 0, vendor, model, 0x0007, 0x0010, kind << 8 | 0xA1)
    space[0x34] = 0x60
    space[0x60:0x63] = b"\x01\x68\x03"
    space[0x68:0x6B] = b"\x05\x00\x80"
    if device.get("vgpu"):
        # Record 0 has the version and branch of the hypervisor's driver.
        record = struct.pack("BB10s10s", 0, 22, b"550.90.05", b"r550_00")
        capability = struct.pack("BBB2s", 0x09, 0, 5 + len(record), b"VF") + record
        space[0x69] = 0xC8
        space[0xC8 : 0xC8 + len(capability)] = capability
    return space


def _show_pci(state):
    for device in state["pci"]:
        folder = STATE / "sys/bus/pci/devices" / device["address"]
        if not (folder / "vendor").exists():
            for key in ("vendor", "device", "class"):
                _write(folder / key, f"0x{device[key]}\n")
            _write(folder / "numa_node", "-1\n")
            _write(folder / "resource", (" ".join([f"0x{0:016x}"] * 3) + "\n") * 13)
            (folder / "config").write_bytes(_config_space(device))
        (folder / "driver").unlink(missing_ok=True)
        if driver := device.get("driver"):
            (STATE / "sys/bus/pci/drivers" / driver).mkdir(parents=True, exist_ok=True)
            (folder / "driver").symlink_to(f"../../drivers/{driver}")


def _show_driver(state):
    folder = STATE / "proc/driver/nvidia"
    version = driver_version(state)
    if not version:
        shutil.rmtree(folder, ignore_errors=True)
        shutil.rmtree(COMPUTE_MODES, ignore_errors=True)
        shutil.rmtree(folder.with_name("nvidia-nvswitch"), ignore_errors=True)
        return
    for switch in switches(state):
        _write(f"proc/driver/nvidia-nvswitch/devices/{switch['address']}/information", "")
    if state["modules"]["nvidia"]["license"] == "NVIDIA":
        title = f"x86_64 Kernel Module  {version} "
    else:
        title = f"Open Kernel Module for x86_64  {version}  Release Build  (root@localhost) "
    _write(folder / "version", f"NVRM version: NVIDIA UNIX {title} Tue Apr  8 12:41:17 UTC 2025\nGCC version:  gcc\n")
    firmware, profiling, dwords = state["modules"]["nvidia"].get("options", PARAMETERS["nvidia"]).values()
    numbers = f"RmProfilingAdminOnly: {int(profiling, 0)}\nEnableGpuFirmware: {int(firmware, 0)}\n"
    _write(folder / "params", f'{numbers}RegistryDwords: "{dwords}"\n')
    for gpu in gpus(state, "nvidia"):
        _write(
            folder / "gpus" / gpu["address"] / "information",
            f"Model: \t\t {gpu['name']}\nIRQ:   \t\t 11\nGPU UUID: \t {gpu['uuid']}\nBus Type: \t PCIe\n"
            f"Bus Location: \t {gpu['address']}\nDevice Minor: \t {gpu['minor']}\nGPU Excluded:\t No\n",
        )
    capabilities = dict(CAPABILITY_MINORS)
    for instance in (instance for gpu in gpus(state, "nvidia") for instance in gpu.get("instances", [])):
        names = (f"gpu{instance['minor']}/mig/gi{instance['id']}/{name}" for name in ("access", "ci0/access"))
        capabilities.update(zip(names, instance["capabilities"], strict=True))
    for name, minor in capabilities.items():
        mode = 0o400 if name == "mig/config" else 0o444
        _write(
            folder / "capabilities" / name, f"DeviceFileMinor: {minor}\nDeviceFileMode: {mode}\nDeviceFileModify: 1\n"
        )
