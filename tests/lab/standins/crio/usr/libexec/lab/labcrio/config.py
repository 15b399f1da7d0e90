"""CRI-O's configuration: reading, validating and printing it as pkg/config does in each release."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

import tomllib

VERSION = Path("/usr/libexec/lab/crio-version").read_text().strip()
MINOR = int(VERSION.split(".")[1])
RUNNING = Path("/run/lab/crio/config.json")
BUILT_IN = "crun" if MINOR >= 31 else "runc"
HANDLER = {"runtime_path": "", "runtime_type": "", "runtime_root": ""}


class Error(Exception):
    pass


def log(level, message):
    print(f'time="{time.strftime("%Y-%m-%d %H:%M:%SZ")}" level={level} msg={json.dumps(message)}', file=sys.stderr)


def defaults():
    runtime = {
        "default_runtime": BUILT_IN,
        "selinux": True,
        "hooks_dir": ["/usr/share/containers/oci/hooks.d"],
        **({"cdi_spec_dirs": ["/etc/cdi", "/var/run/cdi"]} if MINOR >= 24 else {}),
        "runtimes": {BUILT_IN: HANDLER | {"runtime_type": "oci", "runtime_root": f"/run/{BUILT_IN}"}},
    }
    return {"api": {"listen": "/var/run/crio/crio.sock"}, "runtime": runtime}


def _announce(message):
    """From 1.31 every command logs which files it reads."""
    if MINOR >= 31:
        log("info", message)


def _update(config, path):
    _announce(f"Updating config from drop-in file: {path}")
    try:
        tables = tomllib.loads(path.read_text()).get("crio", {})
    except OSError as error:
        raise Error(f"open {path}: {error.strerror.lower()}") from None
    except ValueError as error:
        raise Error(f"unable to decode configuration {path}: {error}") from None
    runtime = tables.pop("runtime", {})
    for key, default in defaults()["runtime"].items():
        if type(runtime.get(key, default)) is not type(default):
            raise Error(f"unable to decode configuration {path}: toml: incompatible types for {key}")
    # A handler's table replaces an earlier one of its name, and is not merged with it.
    handlers = config["runtime"]["runtimes"]
    handlers |= {name: HANDLER | table for name, table in runtime.pop("runtimes", {}).items()}
    if MINOR in (22, 23) and runtime.get("default_runtime", "runc") != "runc":
        handlers.pop("runc", None)
    for key, value in {**tables, "runtime": runtime}.items():
        config[key] = config.get(key, {}) | value if isinstance(value, dict) else value


def load(file, folder):
    """`file` is None for the default one, which need not exist."""
    config, main = defaults(), Path(file or "/etc/crio/crio.conf")
    if file != "":
        _announce(f"Updating config from single file: {main}")
    if file or (file is None and main.exists()):
        _update(config, main)
    elif file is None:
        _announce(f"Updating config from drop-in file: {main}")
        _announce(f'Skipping not-existing config file "{main}"')
    _announce(f"Updating config from path: {folder or ''}")
    for path in sorted(Path(folder).rglob("*")) if folder else []:
        if not path.is_dir():
            _update(config, path)
    return config


def _check_handler(name, handler):
    path = handler["runtime_path"] = handler["runtime_path"] or shutil.which(name)
    if not path:
        raise Error(f'"{name}" not found in $PATH: exec: "{name}": executable file not found in $PATH')
    if not os.path.exists(path):
        cause = f"stat {path}: no such file or directory"
        raise Error(f"invalid runtime_path for runtime '{name}': {cause if MINOR > 23 else json.dumps(cause)}")
    if handler["runtime_type"] not in ("", "oci", "vm", *(["pod"] if MINOR > 23 else [])):
        raise Error(f'invalid `runtime_type` "{handler["runtime_type"]}" for runtime "{name}"')


def _check_handlers(runtime):
    for name, handler in list(runtime["runtimes"].items()):
        try:
            _check_handler(name, handler)
        except Error as error:
            if MINOR == 16 or name == runtime["default_runtime"]:
                raise Error(f"runtime validation: {error}") from None
            old = f"'{name} is being ignored due to: {json.dumps(str(error))}"
            log("warning", f'Runtime handler "{name}" is being ignored due to: {error}' if MINOR > 23 else old)
            del runtime["runtimes"][name]


def _usable_hooks_dir(path):
    if MINOR == 16 and not os.path.isdir(path):
        cause = f"stat {path}: no such file or directory"
        raise Error(f"invalid hooks_dir: {cause}: {cause}")
    try:
        os.makedirs(path, exist_ok=True)
    except OSError:
        return False
    return True


def validate(config, *, on_execution):
    """Only a start looks at the file system, so `crio config` accepts a runtime_path that is not there."""
    runtime = config["runtime"]
    try:
        if not runtime["default_runtime"]:
            runtime["default_runtime"] = BUILT_IN
            runtime["runtimes"] = defaults()["runtime"]["runtimes"] | runtime["runtimes"]
        if (name := runtime["default_runtime"]) not in runtime["runtimes"]:
            missing = f"table [crio.runtime.runtimes.{name}] was found" if MINOR > 22 else "was found for it"
            raise Error(f'default_runtime set to "{name}", but no runtime entry {missing}')
        if on_execution:
            _check_handlers(runtime)
            runtime["hooks_dir"] = list(filter(_usable_hooks_dir, runtime["hooks_dir"]))
    except Error as error:
        raise Error(f"{'runtime' if MINOR == 16 else 'validating runtime'} config: {error}") from None


def dumps(table, unchanged=None, name="crio"):
    """What equals `unchanged` is left out in 1.22 and 1.23, and a comment later."""
    text = f"[{name}]\n" if name != "crio.runtime.runtimes" else ""
    for key, value in sorted(table.items(), key=lambda item: isinstance(item[1], dict)):
        default = (unchanged or {}).get(key)
        if isinstance(value, dict):
            whole = key == "runtimes"
            lines = dumps(value, None if whole else default, f"{name}.{json.dumps(key) if '.' in key else key}")
        else:
            whole, lines = True, f"{json.dumps(key) if '.' in key else key} = {json.dumps(value)}\n"
        if whole and value == default:
            lines = "".join(f"# {line}\n" for line in lines.splitlines()) if MINOR > 23 else ""
        text += lines
    return text
