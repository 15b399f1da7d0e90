"""SELinux types and booleans as the tools' stand-ins record them, and what they let a container open."""

import json
import os
import re
from pathlib import Path

# Lines of "PATH TYPE". A file that is not listed has the type that it was created with.
LABELS = Path("/run/lab/selinux-labels")
# The policy's booleans with their values at boot, and with their present ones.
BOOLEANS = Path("/var/lib/lab/selinux-booleans"), Path("/run/lab/selinux-booleans")
# In the environment of a container that runs as container_t.
CONFINED = "LAB_SELINUX_TYPE=container_t"
# In such a container, the device nodes that it may not open.
DENIED = Path("/dev/.selinux-denied")
DRIVER_ROOT = "/run/nvidia/driver"


def _labels():
    return dict(line.rsplit(" ", 1) for line in LABELS.read_text().splitlines()) if LABELS.exists() else {}


def relabel(paths, choose, recursive):
    """Give each path the type `choose(path)`, and return those that do not exist."""
    labels = _labels()
    for top in map(Path, filter(os.path.exists, paths)):
        for path in [top, *(top.rglob("*") if recursive else [])]:
            labels[str(path.absolute())] = choose(str(path.absolute()))
    LABELS.write_text("".join(f"{path} {kind}\n" for path, kind in sorted(labels.items()) if kind))
    return [path for path in paths if not os.path.exists(path)]


def forget(path):
    """A file that is made anew does not have the type of the one before it."""
    if path in _labels():
        relabel([path], lambda _: None, recursive=False)


def forget_under(top):
    kept = (f"{path} {kind}\n" for path, kind in _labels().items() if not path.startswith(f"{top}/"))
    LABELS.write_text("".join(kept))


def booleans():
    return next((json.loads(path.read_text()) for path in reversed(BOOLEANS) if path.exists()), {})


def set_booleans(changes, permanent):
    at_boot, present = BOOLEANS
    present.write_text(json.dumps(booleans() | changes))
    if permanent:
        at_boot.write_text(json.dumps(json.loads(at_boot.read_text()) | changes))


def type_of(path):
    """Of a device node. Those of a driver container are the node's own, unless it has labelled a /dev of its own."""
    if f"{DRIVER_ROOT}/dev" not in _labels():
        path = path.removeprefix(DRIVER_ROOT)
    created_as = "xserver_misc_device_t" if re.fullmatch(r"/dev/nvidia(\d|ctl|-uvm)", path) else "device_t"
    return _labels().get(path, created_as)


def default_type(path):
    """What restorecon gives a device node of NVIDIA's, and None for any other file."""
    if not Path(path).is_char_device():
        return None
    return (
        "xserver_misc_device_t" if path.startswith("/dev/nvidia") else "var_run_t" if path.startswith("/run/") else None
    )


def may_open(path):
    """Whether container_t may open this device node of the host."""
    kind, values = type_of(path), booleans()
    if kind == "xserver_misc_device_t" and values.get("container_use_xserver_devices"):
        return True
    return kind == "container_file_t" or (kind.endswith("device_t") and values.get("container_use_devices", False))


def confined():
    return os.environ.get("LAB_SELINUX_TYPE") == "container_t"


def denied():
    return DENIED.read_text().split() if DENIED.exists() else []
