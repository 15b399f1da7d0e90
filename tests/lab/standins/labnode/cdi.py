"""CDI specs: making them as NVIDIA's nvcdi library does, reading them, and applying them to an OCI spec."""

import json
import os
import stat
from pathlib import Path

from labnode import discovery, drm, mig, nvml

SPEC_DIRS = ["/etc/cdi", "/var/run/cdi"]
CONTROL_NODES = ("/dev/nvidia-modeset", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/nvidiactl")


class Error(Exception):
    pass


def _device_node(path, dev_root, on_host):
    status = os.stat(dev_root + path)
    optional = {"hostPath": on_host and on_host + path, "minor": os.minor(status.st_rdev), "gid": status.st_gid}
    return {
        "path": path,
        "major": os.major(status.st_rdev),
        "fileMode": stat.S_IMODE(status.st_mode),
        "permissions": "rwm",
        **{key: value for key, value in optional.items() if value},
    }


def _device_edits(nodes, features):
    """A container joins the group of each node that is not open to all."""
    groups = sorted({node["gid"] for node in nodes if "gid" in node and node["fileMode"] & 0o6 != 0o6})
    with_groups = groups and "no-additional-gids-for-device-nodes" not in features
    return {"deviceNodes": nodes, **({"additionalGids": groups} if with_groups else {})}


def generate(
    kind,
    *,
    names,
    hook,
    root="/",
    host_root="/",
    dev_root=None,
    host_dev_root=None,
    ldconfig=None,
    features=(),
    log=lambda level, message: None,
):
    """`root` is where this process sees the driver and `host_root` where the runtime does. So for device nodes.

    `names` gives the names of one GPU or MIG instance from its index and its record.
    """
    try:
        version, gpus = nvml.init(root)
    except nvml.Error as error:
        raise Error(f"failed to initialize NVML: {error}") from None
    dev_root = dev_root or (root if Path(root, "dev").is_dir() else "/")
    on_host = (host_dev_root or host_root).rstrip("/")

    def nodes(*paths):
        return [_device_node(path, dev_root, on_host) for path in paths if Path(dev_root + path).is_char_device()]

    driver = discovery.Driver(root, version, log)
    if not any(path.name.startswith(("libcuda.so.", "libnvidia-ml.so.")) for path in driver.libraries):
        raise Error(f"failed to create discoverer for common entities: libcuda.so.{version}: not found")
    command = [Path(hook).name, *(["hook"] if Path(hook).name == "nvidia-ctk" else [])]
    options = ["ro", "nosuid", "nodev", "rbind", "rprivate"]
    edits = {
        "env": [f"NVIDIA_CTK_LIBCUDA_DIR={':'.join(driver.homes)}", "NVIDIA_VISIBLE_DEVICES=void"],
        "deviceNodes": nodes(*CONTROL_NODES),
        "hooks": [
            {"hookName": "createContainer", "path": hook, "args": command + words, "env": ["NVIDIA_CTK_DEBUG=false"]}
            for words in driver.hooks(ldconfig)
        ],
        "mounts": [
            {"hostPath": f"{host_root.rstrip('/')}{path}", "containerPath": str(inside), "options": options}
            for path, inside in driver.mounts().items()
        ],
    }
    by_name = {}
    for index, gpu in mig.devices(gpus):
        paths = [*mig.device_nodes(gpu), *([] if "profile" in gpu else drm.nodes_of(gpu))]
        for name in names(index, gpu):
            by_name.setdefault(name, []).extend(nodes(*paths))
    devices = [{"name": name, "containerEdits": _device_edits(found, features)} for name, found in by_name.items()]
    with_groups = any("additionalGids" in device["containerEdits"] for device in devices)
    return {
        "cdiVersion": "0.7.0" if with_groups else "0.5.0",
        "kind": kind,
        "devices": devices,
        "containerEdits": edits,
    }


def every_name(index, gpu):
    return [str(index), gpu["uuid"], "all"]


def save(spec, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".tmp")
    partial.write_text(dumps(spec, path.suffix[1:]))
    partial.replace(path)


def dumps(spec, form):
    if form == "json":
        return json.dumps(spec)
    import yaml

    return yaml.safe_dump(json.loads(json.dumps(spec)), explicit_start=True, sort_keys=False)


def read_all(folders):
    import yaml

    paths = [path for folder in folders for path in sorted(Path(folder).glob("*")) if path.suffix in (".json", ".yaml")]
    return [yaml.safe_load(path.read_text()) for path in paths]


def index(specs):
    return {f"{spec['kind']}={device['name']}": (spec, device) for spec in specs for device in spec["devices"]}


def inject(oci, specs, names):
    known = index(specs)
    if missing := [name for name in names if name not in known]:
        raise Error(f"failed to inject CDI devices: unresolvable CDI devices {', '.join(missing)}")
    shared = {known[name][0]["kind"]: known[name][0] for name in names}
    for source in [*shared.values(), *(known[name][1] for name in names)]:
        _apply(oci, source["containerEdits"])


def _apply(oci, edits):
    linux = oci["linux"]
    for variable in edits.get("env", []):
        prefix = variable.partition("=")[0] + "="
        oci["process"]["env"] = [*(old for old in oci["process"]["env"] if not old.startswith(prefix)), variable]
    for node in edits.get("deviceNodes", []):
        numbers = {"type": "c", "major": node["major"], "minor": node.get("minor", 0)}
        others = [device for device in linux.get("devices", []) if device["path"] != node["path"]]
        access = {"fileMode": node.get("fileMode", 0o666), "gid": node.get("gid", 0)}
        linux["devices"] = [*others, {"path": node["path"], **access, **numbers}]
        linux.setdefault("resources", {}).setdefault("devices", []).append({"allow": True, "access": "rwm", **numbers})
    for group in edits.get("additionalGids", []):
        oci["process"].setdefault("user", {}).setdefault("additionalGids", []).append(group)
    for mount in edits.get("mounts", []):
        oci["mounts"].append(
            {"source": mount["hostPath"], "destination": mount["containerPath"], "options": mount["options"]}
        )
    for hook in edits.get("hooks", []):
        oci.setdefault("hooks", {}).setdefault(hook["hookName"], []).append(
            {key: hook[key] for key in ("path", "args", "env") if key in hook}
        )
