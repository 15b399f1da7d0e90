"""Finding, loading and unloading modules, which in the lab are text files of key=value lines."""

import lzma
import re
import subprocess
from pathlib import Path

from labnode import drm, kernel, mock_nvml, signature

# The kernel's own modules, which have no file.
IN_TREE = {"nouveau", "drm", "drm_kms_helper", "ipmi_msghandler", "ipmi_devintf", "overlay", "br_netfilter"}
BUILT_IN = {"i2c_core"}
NEEDS = {"nvidia_uvm": ["nvidia"], "nvidia_modeset": ["nvidia"], "nvidia_drm": ["nvidia_modeset"]}


class Refused(Exception):
    """The kernel did not take the module; the text is that of the errno."""


class CommandFailed(Refused):
    def __init__(self, detail):
        super().__init__("Invalid argument")
        self.detail = detail


def canonical(name):
    return Path(name).name.split(".ko")[0].replace("-", "_")


def find(name, release):
    folder = Path("/lib/modules", release)
    index = folder / "modules.dep"
    for line in index.read_text().splitlines() if index.exists() else []:
        path = line.partition(":")[0]
        if canonical(path) == canonical(name):
            return folder / path
    return None


def own_name(name):
    """Debian renames the files, but not the modules in them."""
    return re.sub(r"^nvidia_current(_open)?", "nvidia", canonical(name))


def install_command(name):
    """The words of the first rule `install NAME COMMAND`, which modprobe runs in place of loading the module."""
    rules = (words for words in config_lines("modprobe.d") if words[0] == "install" and len(words) > 2)
    return next((words[2:] for words in rules if canonical(words[1]) == own_name(name)), [])


def find_loadable(name, release):
    """As modprobe does, by way of a rule `install NAME ... modprobe -i FILE` if there is one."""
    words = install_command(name)
    if words and words[0].endswith("_modprobe_helper"):  # Flatcar's, which runs depmod in an overlay first.
        paths = Path("/lib/modules", release).rglob("*.ko*")
        return next((path for path in paths if canonical(path) == canonical(name)), None)
    return find(words[words.index("-i") + 1] if "-i" in words[:-1] else name, release)


def replacing_command(name):
    """An install command that loads nothing, such as /bin/false. One that calls modprobe is taken to load NAME."""
    command = " ".join(install_command(name))
    return command if "modprobe" not in command else ""


def _content(path):
    return lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()


def fields(path):
    data = _content(path)
    text = signature.split(data)[0].decode(errors="replace")
    return dict(line.split("=", 1) for line in text.splitlines() if "=" in line) | signature.fields(data)


def config_lines(kind):
    """The lines of modprobe.d or modules-load.d as lists of words; a file in /etc hides its namesake in /usr."""
    files = {path.name: path for top in ("/usr/lib", "/run", "/etc") for path in Path(top, kind).glob("*.conf")}
    texts = (files[name].read_text() for name in sorted(files) if files[name].exists())
    lines = (line.split() for text in texts for line in text.splitlines())
    return [words for words in lines if words and words[0][0] not in "#;"]


def listed_on_cmdline(state, key, name):
    values = (word.partition("=")[2] for word in state["cmdline"].split() if word.startswith(key + "="))
    return any(canonical(item) == name for value in values for item in value.split(","))


def blacklisted(state, name):
    in_files = any(words[0] == "blacklist" and canonical(words[-1]) == name for words in config_lines("modprobe.d"))
    return in_files or listed_on_cmdline(state, "modprobe.blacklist", name)


def load(state, name, *, read_config=True, path=None):
    if name in state["modules"] or name in BUILT_IN:
        return
    if read_config and (command := replacing_command(name)):
        if status := subprocess.run(command, shell=True, check=False).returncode:
            raise CommandFailed(f"Error running install command '{command}' for module {name}: retcode {status}")
        return
    if listed_on_cmdline(state, "module_blacklist", name):
        raise Refused("Operation not permitted")
    module = {"license": "GPL"} if name in IN_TREE else _checked(state, name, path)
    for needed in NEEDS.get(name, []):
        load(state, needed)
    if name == "nouveau":
        _probe_nouveau(state, read_config)
    elif name == "nvidia":
        _probe_nvidia(state, module)
    elif name in NEEDS and module["version"] != kernel.driver_version(state):
        raise Refused("Invalid argument")
    if name == "nvidia_drm":
        drm.add_nodes(state)
    state["modules"][name] = {**module, "needs": NEEDS.get(name, []), "options": _options(name, read_config)}


def _options(name, read_config):
    found = dict(kernel.PARAMETERS.get(name, {}))
    lines = (words for words in config_lines("modprobe.d") if found and read_config and words[0] == "options")
    for key, _, value in (word.partition("=") for words in lines if canonical(words[1]) == name for word in words[2:]):
        if key in found:
            found[key] = value.strip('"')
        else:
            kernel.log(f"{name}: unknown parameter '{key}' ignored")
    return found


def unload(state, name):
    del state["modules"][name]
    if name == "nvidia_drm":
        drm.remove_nodes(state)
    for gpu in kernel.gpus(state, name):
        del gpu["driver"]


def _checked(state, name, path):
    path = path or find_loadable(name, state["release"])
    if not path or not path.exists():
        raise Refused("Unknown symbol in module, or unknown parameter (see dmesg)")
    if state["certificates"] and (reason := signature.objection(_content(path), state["certificates"])):
        kernel.log(f"Loading of {reason} is rejected")
        raise Refused("Key was rejected by service")
    module = fields(path)
    magic = module.get("vermagic", "")
    if magic.split()[:1] != [state["release"]]:
        kernel.log(f"{name}: version magic '{magic}' should be '{state['release']} SMP mod_unload'")
        raise Refused("Exec format error")
    refused = Path("/etc/lab/refused-driver")
    if refused.exists() and refused.read_text().strip() == module.get("version"):
        kernel.log(f"{name}: disagrees about version of symbol module_layout")
        raise Refused("Exec format error")
    return module


def _probe_nouveau(state, read_config):
    options = [words for words in config_lines("modprobe.d") if read_config and words[:2] == ["options", "nouveau"]]
    if "nouveau.modeset=0" in state["cmdline"].split() or any("modeset=0" in words for words in options):
        return
    for gpu in kernel.gpus(state):
        gpu.setdefault("driver", "nouveau")


def _objection(gpu, module):
    where = f"NVRM: The NVIDIA GPU {gpu['address']} (PCI ID: 10de:{gpu['device']})"
    if gpu["last_branch"] and kernel.branch(module["version"]) > gpu["last_branch"]:
        return [
            f"NVRM: The NVIDIA {gpu['name']} GPU installed in this system is",
            f"NVRM:  supported through the NVIDIA {gpu['last_branch']}.xx Legacy drivers. Please",
            "NVRM:  visit http://www.nvidia.com/object/unix.html for more",
            f"NVRM:  information.  The {module['version']} NVIDIA driver will ignore",
            "NVRM:  this GPU.  Continuing probe...",
        ]
    if gpu["vgpu"] and "grid" not in module:
        return [
            where,
            "NVRM: installed in this system is not supported by the",
            f"NVRM: NVIDIA {module['version']} driver release.",
        ]
    if module["license"] != "NVIDIA" and not gpu["has_gsp"]:
        return [
            where,
            "NVRM: installed in this system is not supported by open",
            "NVRM: nvidia.ko because it does not include the required GPU",
            "NVRM: System Processor (GSP).",
        ]
    return []


def _probe_nvidia(state, module):
    cards = kernel.gpus(state)
    taken = [gpu for gpu in cards if "driver" in gpu]
    if taken:
        kernel.log(f"NVRM: The NVIDIA probe routine was not called for {len(taken)} device(s).")
    for gpu in cards:
        if objection := _objection(gpu, module):
            kernel.log(*objection)
        else:
            gpu.setdefault("driver", "nvidia")
    # The open module binds without its firmware, and then cannot start the GPU.
    firmware = module.get("firmware") if module["license"] != "NVIDIA" else None
    lacking = bool(firmware) and not Path("/lib/firmware", firmware).exists()
    for gpu in kernel.gpus(state, "nvidia"):
        gpu["failed"] = lacking
        if lacking:
            kernel.log(f"nvidia {gpu['address']}: Direct firmware load for {firmware} failed with error -2")
    if not kernel.gpus(state, "nvidia"):
        kernel.log("NVRM: No NVIDIA devices probed." if taken else "NVRM: No NVIDIA GPU found.")
        raise Refused("No such device")
    mock_nvml.configure(state, module["version"])
    kernel.log(f"NVRM: loading NVIDIA UNIX x86_64 Kernel Module  {module['version']}")
