"""Stand-in for DKMS 3.0, with its real tree under /var/lib/dkms. Whatever the source, it builds NVIDIA's modules."""

import contextlib
import io
import os
import re
import shutil
import sys
from pathlib import Path

from . import cli, kmod

ERROR_PREFIX = "Error! "
_OPTIONS = "module|m= v= kernelver|k= arch|a= j= quiet|q version|V force all verbose rpm_safe_upgrade no-depmod"
_TREES = {"dkmstree": Path("/var/lib/dkms"), "sourcetree": Path("/usr/src")}
_ARCH = "x86_64"


class Module:
    def __init__(self, name, version):
        self.name, self.version = name, version
        self.top = _TREES["dkmstree"] / name / version
        self.added = (self.top / "source").is_symlink()

    def __str__(self):
        return f"{self.name}/{self.version}"

    def broken(self):
        if self.added:
            return not (self.top / "source").is_dir()
        return self.top.is_dir() and (_TREES["sourcetree"] / f"{self.name}-{self.version}").is_dir()

    def kernels(self):
        return sorted(path.parents[1].name for path in self.top.glob(f"*/{_ARCH}/module"))

    def built(self, kernel):
        return self.top / kernel / _ARCH / "module"

    def active_link(self, kernel):
        return _TREES["dkmstree"] / self.name / f"kernel-{kernel}-{_ARCH}"

    def installed(self, kernel):
        link = self.active_link(kernel)
        return link.is_symlink() and link.readlink().parts[0] == self.version


def main(argv):
    options = cli.parse(argv, f"{_OPTIONS} dkmstree= sourcetree=", " Unknown option: {}")
    _TREES.update({name: Path(options.last(name)) for name in _TREES if name in options})
    if "version" in options:
        print("dkms-3.0.13")
        return
    action, target, *_ = [*options.words, "", ""]
    name, _, version = options.last("module", target).partition("/")
    version = options.last("v", version)
    kernel = options.last("kernelver", cli.running_kernel()).partition("/")[0]
    if action == "status":
        _status(name, version, kernel if "kernelver" in options else None)
        return
    if action in ("uninstall", "unbuild", "match", "mktarball", "ldtarball"):
        raise cli.not_modelled(f"dkms {action}")
    if action not in ("add", "build", "install", "autoinstall", "remove"):
        raise cli.Error(f'Unknown action specified: "{action}"')
    if os.geteuid():
        raise cli.Error("You must be root to use this command.")
    if action != "autoinstall" and not (name and version):
        raise cli.Error("Arguments <module> and <module-version> are not specified.")
    if action in ("build", "install", "remove") and Module(name, version).broken():
        raise cli.Error(f"{name}/{version} is broken!\nIts source, or the link to it, is missing.", 4)
    with contextlib.redirect_stdout(io.StringIO() if "quiet" in options else sys.stdout):
        if action == "autoinstall":
            _autoinstall(kernel)
        elif action == "add":
            _add(Module(name, version))
        elif action == "remove":
            _remove(Module(name, version), None if "all" in options else kernel)
        else:
            (_build if action == "build" else _install)(Module(name, version), kernel, "force" in options)


def _modules():
    found = [Module(*path.parts[-3:-1]) for path in _TREES["dkmstree"].glob("*/*/source")]
    return sorted(found, key=lambda module: (module.name, [int(n) for n in re.findall(r"\d+", module.version)]))


def _status(name, version, only_kernel):
    for module in _modules():
        if name not in ("", module.name) or version not in ("", module.version):
            continue
        if module.broken():
            print(f"{module}: broken")
            continue
        kernels = [kernel for kernel in module.kernels() if only_kernel in (None, kernel)]
        for kernel in kernels:
            print(f"{module}, {kernel}, {_ARCH}: {'installed' if module.installed(kernel) else 'built'}")
        if not kernels:
            print(f"{module}: added")


def _add(module):
    label = f"{module.name}-{module.version}"
    source = _TREES["sourcetree"] / label
    if module.added:
        raise cli.Error(
            f"DKMS tree already contains: {label}\nYou cannot add the same module/version combo more than once.", 3
        )
    if not source.is_dir():
        raise cli.Error(f"Could not find module source directory.\nDirectory: {source} does not exist.", 2)
    print(f"Creating symlink {module.top}/source -> {source}")
    module.top.mkdir(parents=True, exist_ok=True)
    (module.top / "source").symlink_to(source)
    module.added = True


def _build(module, kernel, force=False):
    if not module.added:
        _add(module)
    if module.built(kernel).is_dir() and not force:
        print(
            f"Module {module} already built for kernel {kernel} ({_ARCH}), skip. "
            "You may override by specifying --force."
        )
        return
    if not kmod.has_headers(kernel):
        raise cli.Error(
            f"Your kernel headers for kernel {kernel} cannot be found at /lib/modules/{kernel}/build or "
            f"/lib/modules/{kernel}/source.\nPlease install the linux-headers-{kernel} package or use the "
            "--kernelsourcedir option to tell DKMS where it's located."
        )
    missing = [f"/bin/sh: {tool}: command not found\n" for tool in ("make", "gcc") if not shutil.which(tool)]
    failure = "".join(missing) or (kmod.COMPILER_ERROR if kmod.build_fails() else "")
    log = module.top / "build/make.log" if failure else module.built(kernel).with_name("log") / "make.log"
    shutil.rmtree(module.top / "build", ignore_errors=True)
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_text(f"DKMS make.log for {module.name}-{module.version} for kernel {kernel} ({_ARCH})\n{failure}")
    if failure:
        raise cli.Error(
            f"Bad return status for module build on kernel: {kernel} ({_ARCH})\nConsult {log} for more information.", 10
        )
    shutil.rmtree(module.built(kernel), ignore_errors=True)
    is_open = 'LAB_FLAVOR="open"' in (module.top / "source/dkms.conf").read_text()
    names = {"suffix": ".ko", "prefix": module.name} if _on_debian() else {}
    kmod.build_nvidia(module.built(kernel), kernel, module.version, open_flavor=is_open, **names)


def _on_debian():
    return cli.platform()["os"] in ("debian", "ubuntu")


def _destination(kernel):
    return Path("/lib/modules", kernel, "updates/dkms" if _on_debian() else "extra")


def _install(module, kernel, force=False):
    if module.installed(kernel) and not force:
        print(
            f"Module {module} already installed on kernel {kernel} ({_ARCH}), skip. "
            "You may override by specifying --force."
        )
        return
    if not module.built(kernel).is_dir():
        _build(module, kernel)
    top = Path("/lib/modules", kernel)
    shutil.copytree(module.built(kernel), _destination(kernel), dirs_exist_ok=True)
    module.active_link(kernel).unlink(missing_ok=True)
    module.active_link(kernel).symlink_to(f"{module.version}/{kernel}/{_ARCH}")
    kmod.write_dependencies(top)


def _autoinstall(kernel):
    for module in {module.name: module for module in _modules() if not module.broken()}.values():
        if module.installed(kernel):
            continue
        try:
            _install(module, kernel)
        except cli.Error as error:
            print(f"{ERROR_PREFIX}{error}", file=sys.stderr)
            print(f"dkms autoinstall on {kernel}/{_ARCH} failed for {module.name}({error.status})")
            raise cli.Error(
                "One or more modules failed to install during autoinstall.\n"
                "Refer to previous errors for more information.",
                11,
            ) from None
        print(f"dkms autoinstall on {kernel}/{_ARCH} succeeded for {module.name}")


def _remove(module, only_kernel):
    if not module.added:
        raise cli.Error(f"The module/version combo: {module.name}-{module.version} is not located in the DKMS tree.", 3)
    for kernel in module.kernels():
        if only_kernel not in (None, kernel):
            continue
        if module.installed(kernel):
            for path in module.built(kernel).iterdir():
                (_destination(kernel) / path.name).unlink(missing_ok=True)
            module.active_link(kernel).unlink()
            kmod.write_dependencies(Path("/lib/modules", kernel))
        shutil.rmtree(module.top / kernel)
    if not module.kernels():
        shutil.rmtree(module.top)
