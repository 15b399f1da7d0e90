"""The container toolkit's version and config file."""

import json
import os
import sys

import tomllib

from labnode import real

CONFIG = "/etc/nvidia-container-runtime/config.toml"
MOUNT_ROOT = "/var/run/nvidia-container-devices/"
DEFAULTS = {
    "accept-nvidia-visible-devices-as-volume-mounts": False,
    "accept-nvidia-visible-devices-envvar-when-unprivileged": True,
    "disable-require": False,
    "supported-driver-capabilities": "compat32,compute,display,graphics,ngx,utility,video",
    "nvidia-container-cli.environment": [],
    "nvidia-container-cli.ldconfig": "@/sbin/ldconfig",
    "nvidia-container-cli.load-kmods": True,
    "nvidia-container-cli.no-cgroups": False,
    "nvidia-container-cli.root": "",
    "nvidia-container-runtime.debug": "/dev/null",
    "nvidia-container-runtime.log-level": "info",
    "nvidia-container-runtime.mode": "auto",
    "nvidia-container-runtime.runtimes": ["runc", "crun"],
    "nvidia-container-runtime.modes.cdi.annotation-prefixes": ["cdi.k8s.io/"],
    "nvidia-container-runtime.modes.cdi.default-kind": "nvidia.com/gpu",
    "nvidia-container-runtime.modes.cdi.spec-dirs": ["/etc/cdi", "/var/run/cdi"],
    "nvidia-container-runtime.modes.legacy.cuda-compat-mode": "ldconfig",
    "nvidia-container-runtime-hook.path": "nvidia-container-runtime-hook",
    "nvidia-container-runtime-hook.skip-mode-detection": False,
    "nvidia-ctk.path": "nvidia-ctk",
    "features.allow-ldconfig-from-container": False,
    "features.no-additional-gids-for-device-nodes": False,
}
# A written file shows these as comments while they have their default.
COMMENTED = {
    "accept-nvidia-visible-devices-as-volume-mounts",
    "accept-nvidia-visible-devices-envvar-when-unprivileged",
    "nvidia-container-cli.no-cgroups",
    "nvidia-container-cli.root",
    "nvidia-container-runtime.debug",
}


class Error(Exception):
    pass


def link_dynamically():
    """Fail as the dynamic loader does, if the switch says that this toolkit was built for a newer glibc.

    Where the lab has the real toolkit, that runs in place of the one from a package.
    """
    if os.path.exists("/etc/lab/toolkit-needs-glibc"):
        sys.exit(f"{sys.argv[0]}: /lib64/libc.so.6: version `GLIBC_2.27' not found (required by {sys.argv[0]})")
    if "LAB_TOOLKIT_VERSION" not in os.environ:
        real.hand_over()


def version():
    if installed_by_container := os.environ.get("LAB_TOOLKIT_VERSION"):
        return installed_by_container
    with open("/usr/share/nvidia-container-toolkit/version") as file:
        return file.read().strip()


def older_than(*release):
    return tuple(map(int, version().split(".")[:2])) < release


def config_path():
    return os.environ.get("NVIDIA_CTK_CONFIG_FILE_PATH") or CONFIG


def _flatten(table, prefix=""):
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def read(path):
    """The file's settings by dotted name, or None when there is no file."""
    try:
        with open(path, "rb") as file:
            return dict(_flatten(tomllib.load(file)))
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise Error(str(error)) from None


def load():
    config = {**DEFAULTS, **(read(config_path()) or {})}
    for key, default in DEFAULTS.items():
        if type(config[key]) is not type(default):
            raise Error(f"failed to unmarshal config: Can't convert {config[key]} to {type(default).__name__}")
    ldconfig = config["nvidia-container-cli.ldconfig"]
    if not ldconfig.startswith("@") and not config["features.allow-ldconfig-from-container"]:
        raise Error(
            f"nvidia-container-cli.ldconfig value \"{ldconfig}\" is not host-relative (does not start with a '@')"
        )
    return config


def host_ldconfig(setting):
    """PATH.real if that exists, else PATH. Toolkits before 1.15 take the setting as it is."""
    if older_than(1, 15):
        return setting.removeprefix("@")
    path = setting.removeprefix("@").removesuffix(".real")
    return path + ".real" if os.path.exists(path + ".real") else path


def requested_devices(oci, config, mode):
    if mode == "cdi":
        prefixes = tuple(config["nvidia-container-runtime.modes.cdi.annotation-prefixes"])
        if values := [value for key, value in oci.get("annotations", {}).items() if key.startswith(prefixes)]:
            return ",".join(values).split(",")
    if config["accept-nvidia-visible-devices-as-volume-mounts"]:
        targets = [mount["destination"] for mount in oci["mounts"] if mount.get("source") == "/dev/null"]
        if names := [target.removeprefix(MOUNT_ROOT) for target in targets if target.startswith(MOUNT_ROOT)]:
            return names
    value = dict(variable.partition("=")[::2] for variable in oci["process"]["env"]).get("NVIDIA_VISIBLE_DEVICES")
    privileged = "CAP_SYS_ADMIN" in oci["process"].get("capabilities", {}).get("bounding", [])
    trusted = privileged or config["accept-nvidia-visible-devices-envvar-when-unprivileged"]
    return value.split(",") if trusted and value and value != "void" else []


def dumps(settings, keep=()):
    tables = {"": []}
    for name, value in sorted(settings.items()):
        table, _, key = name.rpartition(".")
        comment = "#" if name in COMMENTED and name not in keep and value == DEFAULTS[name] else ""
        tables.setdefault(table, []).append(f"{comment}{key} = {json.dumps(value)}\n")
    return "".join((f"\n[{table}]\n" if table else "") + "".join(lines) for table, lines in tables.items())
