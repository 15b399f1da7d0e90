"""Building the driver with DKMS. An RPM's scriptlet does not fail the transaction when the build fails.

A build takes minutes, so an upgrade does it beforehand in a tree of our own. In DKMS's tree, the new version would be
installed by the next boot, under the old libraries.
"""

from __future__ import annotations

import glob
import os
import re
import shutil
from contextlib import contextmanager
from typing import Any, Iterable, Iterator, Mapping

from . import _build_log, _kernel_module, _rpm_download
from ._disk import sync_system
from ._errors import NodeError
from ._paths import APT_DIR, PREBUILT_DIR
from ._system import RUN_DIR, make_directory, read_text, run, tail, write_atomic
from ._versions import DKMS_DEBS, version_key

_TREE, _MODULES = "/var/lib/dkms", "/lib/modules"
_DRIVER = re.compile(r"nvidia(-current)?(-open)?(-drm|-modeset|-peermem|-uvm)?")
_PACKAGE = re.compile(DKMS_DEBS)
_OWN_TREE, _OWN_SOURCES = f"{PREBUILT_DIR}/dkms", f"{PREBUILT_DIR}/usr/src"
_ENFORCE = "/sys/fs/selinux/enforce"
_SWITCH, _SWITCH_TARGET = "/etc/dkms/no-autoinstall", f"{RUN_DIR}/no-autoinstall"


def _is_built(version: str, kernel: str) -> bool:
    module = _kernel_module.installed(kernel)
    return module is not None and module["version"] == version


def _drop_emptied(tree: str, version: str) -> None:
    """DKMS syncs nothing. After a power cut it would take a build of empty files for done, and install them."""
    for module in glob.glob(f"{tree}/nvidia*/{version}/*/*/module/nvidia*.ko*"):
        if os.path.exists(module) and not os.path.getsize(module):
            shutil.rmtree(os.path.dirname(os.path.dirname(module)))


def _name(sources: str, version: str) -> str:
    """Each distribution and flavor has its own, like nvidia-open, nvidia-srv or nvidia-current."""
    found = sorted(glob.glob(f"{sources}/nvidia*-{version}/dkms.conf"))
    return os.path.basename(os.path.dirname(found[0]))[: -len(version) - 1] if found else "nvidia"


def _build(action: list[str], tree: str, sources: str, version: str, kernel: str, timeout: int) -> NodeError:
    """Returns the error to raise if no module has come of it, since DKMS's status does not always tell."""
    name = _name(sources, version)
    trees = [] if tree == _TREE else ["--dkmstree", tree, "--sourcetree", sources]
    result = run(["dkms", *action, "-m", name, "-v", version, "-k", kernel, *trees], timeout=timeout, check=False)
    log = f"{tree}/{name}/{version}/build/make.log"
    return NodeError(
        f"DKMS did not build driver {version} for kernel {kernel}:\n{tail(result.err or result.out, 5)}\n"
        f"From {log}:\n{_build_log.errors(read_text(log) or '(it is missing)')}\n"
        "If this driver does not compile for this kernel, set gpu_driver_version to another one."
    )


def _unpack_rpm(package: str, version: str, key: str, timeout: int) -> None:
    configs = (read_text("/etc/yum.conf") or "") + (read_text("/etc/dnf/dnf.conf") or "")
    setting = re.search(r"^cachedir\s*=\s*([^$\n]+)", configs, re.MULTILINE)
    caches = [setting[1].strip()] if setting else ["/var/cache/yum", "/var/cache/dnf"]
    found = [path for cache in caches for path in glob.glob(f"{cache}/**/{package}-{version}-*.rpm", recursive=True)]
    for path in found[:1]:
        # yum checks a signature only when it installs.
        _rpm_download.verify(path, path, key)
        # rpm checks each file against the signed header. On EL7, a good signature need not cover the payload.
        only_files = ["--nodeps", "--noscripts", "--notriggers", "--nosignature"]
        run(["rpm", "--install", "--root", PREBUILT_DIR, *only_files, path], timeout=timeout)


def _unpack_debs(package: str, version: str, timeout: int) -> None:
    """apt has checked them. Ubuntu has the source in a package of its own."""
    for name in {package, package.replace("nvidia-dkms-", "nvidia-kernel-source-")}:
        for path in sorted(glob.glob(f"{APT_DIR}/archives/{name}_{version}-*.deb"), key=version_key)[-1:]:
            run(["dpkg-deb", "--extract", path, PREBUILT_DIR], timeout=timeout)


def prebuild(package: str, version: str, kernel: str, key: str | None, timeout: int) -> dict[str, Any]:
    """Build the module from the package manager's cache.

    If the source is not there, the package's script builds as it always does.
    """
    modules = f"{_OWN_TREE}/nvidia*/{version}/{kernel}/*/module/nvidia*.ko*"
    _drop_emptied(_OWN_TREE, version)
    if glob.glob(modules):
        return {"changed": False}
    # A build that an interrupted run has handed over is about to lose its source.
    tidy_up()
    make_directory(_OWN_TREE)
    if key:
        _unpack_rpm(package, version, key, timeout)
    else:
        _unpack_debs(package, version, timeout)
    if not os.path.isdir(_OWN_SOURCES):
        return {"changed": False}
    error = _build(["build"], _OWN_TREE, _OWN_SOURCES, version, kernel, timeout)
    if not glob.glob(modules):
        raise error
    sync_system()
    return {"changed": True}


def hand_over(version: str) -> dict[str, Any]:
    """Just before the packages, whose scriptlet then finds the module built."""
    name = _name(_OWN_SOURCES, version)
    ours, theirs = f"{_OWN_TREE}/{name}/{version}", f"{_TREE}/{name}/{version}"
    changed = os.path.isdir(ours) and not os.path.exists(theirs)
    if changed:
        make_directory(os.path.dirname(theirs))
        shutil.move(ours, theirs)
    return {"changed": changed}


def _handed_over() -> list[str]:
    links = filter(os.path.islink, glob.glob(f"{_TREE}/nvidia*/*/source"))
    return [link for link in links if os.readlink(link).startswith(PREBUILT_DIR)]


@contextmanager
def keeping_our_build(always: bool = False) -> Iterator[None]:
    """The script of a .deb throws away any build that it finds, unless DKMS is switched off.

    The switch is a link into /run, so that after a crash it does not keep anyone's modules from new kernels.
    """
    if (always or (_handed_over() and os.path.isdir(APT_DIR))) and not os.path.exists(_SWITCH):
        _switch_on()
        write_atomic(_SWITCH_TARGET, b"")
        os.symlink(_SWITCH_TARGET, _SWITCH)
    try:
        yield
    finally:
        _switch_on()


def _switch_on() -> None:
    if os.path.islink(_SWITCH) and os.readlink(_SWITCH) == _SWITCH_TARGET:
        os.unlink(_SWITCH)


def tidy_up() -> None:
    """A module that was handed over gets the package's source, or goes if the package did not come."""
    _switch_on()
    for link in _handed_over():
        packaged = os.readlink(link)[len(PREBUILT_DIR) :]
        os.unlink(link)
        if os.path.isdir(packaged):
            os.symlink(packaged, link)
        else:
            shutil.rmtree(os.path.dirname(link))
    shutil.rmtree(PREBUILT_DIR, ignore_errors=True)


def _installed_modules() -> dict[str, list[str]]:
    """The driver's, by kernel, where DKMS puts them on Debian and Ubuntu."""
    folders = {folder.split("/")[-3]: folder for folder in glob.glob(f"{_MODULES}/*/updates/dkms")}
    return {
        kernel: [f"{folder}/{name}" for name in os.listdir(folder) if _DRIVER.fullmatch(_stem(name))]
        for kernel, folder in folders.items()
    }


def _delete(modules: list[str], kernel: str) -> None:
    for path in modules:
        os.unlink(path)
    if modules:
        run(["depmod", "-a", kernel])


def unable_to_replace(packages: Iterable[str]) -> list[str]:
    """Those of these packages whose scripts would fail on the modules that are installed.

    DKMS deletes only the modules that modinfo finds equal to its own copies, and Debian's SELinux policy keeps modinfo
    from reading those. The old modules thus stay, and DKMS then refuses to install over them.
    """
    is_blind = (read_text(_ENFORCE) or "").strip() == "1" and any(_installed_modules().values())
    return list(filter(_PACKAGE.fullmatch, packages)) if is_blind else []


def replace(version: str, kernel: str, timeout: int) -> None:
    """Delete the old modules and install the new ones, in place of those scripts.

    DKMS would archive any module that is left, and bring it back as the original.
    """
    had = {each: modules for each, modules in _installed_modules().items() if modules}
    for each, modules in had.items():
        _delete(modules, each)
    # Those scripts build for the newest kernel too, which the next boot takes.
    newest = max([kernel, *(each for each in had if os.path.isdir(f"{_MODULES}/{each}/build"))], key=version_key)
    for each in dict.fromkeys([kernel, newest]):
        install(version, each, timeout)


def remove_leftovers(packages: Iterable[str], installed: Mapping[str, str]) -> None:
    """Delete the modules that DKMS has left of `packages`, which would load at the next boot."""
    if not any(map(_PACKAGE.fullmatch, packages)):
        return
    # Their builds may be in a tree that the administrator has moved.
    staying = {version for name, version in installed.items() if _PACKAGE.fullmatch(name)}
    for kernel, modules in _installed_modules().items():
        built = {_stem(path) for path in glob.glob(f"{_TREE}/*/*/{glob.escape(kernel)}/*/module/*")}
        _delete([path for path in modules if _stem(path) not in built and _version_of(path) not in staying], kernel)


def _version_of(path: str) -> str | None:
    return _kernel_module.version_of(_kernel_module.describe(path))


def _stem(path: str) -> str:
    return os.path.basename(path).partition(".ko")[0]


def install(version: str, kernel: str, timeout: int) -> dict[str, Any]:
    tidy_up()
    if _is_built(version, kernel):
        return {"changed": False}
    _drop_emptied(_TREE, version)
    # Where the module's name has changed, the old package's removal takes the new files, and DKMS does not notice.
    error = _build(["install", "--force"], _TREE, "/usr/src", version, kernel, timeout)
    if not _is_built(version, kernel):
        raise error
    return {"changed": True}
